#include "seek/codec/unpack.h"

#include <stdlib.h>

#include <isa-l/igzip_lib.h>
#include <zstd.h>

enum { OUTPUT_SIZE = 128 * KIB, LARGEST_INPUT = 1 * GIB };

struct gzip {
    struct inflate_state state;
    struct isal_gzip_header header;
    bool in_body;
};

struct unpacker {
    chunk_sink *sink;
    void *context;
    struct gzip *gzip; /* At most one of these is set. */
    ZSTD_DCtx *zstd;
    uint8_t *output;
    bool in_frame;
    bool filled_output; /* More may then be waiting inside the decoder. */
};

struct unpacker *unpacker_new(struct bytes start, chunk_sink *sink, void *context,
                              struct err *err) {
    bool is_gzip = bytes_starts_with(start, BYTES("\x1f\x8b"));
    bool is_zstd = bytes_starts_with(start, BYTES("\x28\xb5\x2f\xfd")) ||
                   bytes_starts_with(start, BYTES("\x50\x2a\x4d\x18")); /* As pzstd begins. */
    struct unpacker *unpacker = malloc(sizeof *unpacker);
    if (unpacker) {
        *unpacker = (struct unpacker){.sink = sink, .context = context};
        if (!is_gzip && !is_zstd)
            return unpacker;
        unpacker->gzip = is_gzip ? calloc(1, sizeof *unpacker->gzip) : NULL;
        unpacker->zstd = is_zstd ? ZSTD_createDCtx() : NULL;
        unpacker->output = malloc(OUTPUT_SIZE);
        if (unpacker->output && (unpacker->gzip || unpacker->zstd))
            return unpacker;
    }
    unpacker_free(unpacker);
    (void)err_no_memory(err);
    return NULL;
}

void unpacker_free(struct unpacker *unpacker) {
    if (!unpacker)
        return;
    free(unpacker->gzip);
    ZSTD_freeDCtx(unpacker->zstd);
    free(unpacker->output);
    free(unpacker);
}

/* Each step takes some of `*input` and says how much output it made. */
static bool step_gzip(struct unpacker *unpacker, struct bytes *input, size_t *made,
                      struct err *err) {
    struct gzip *gzip = unpacker->gzip;
    struct inflate_state *state = &gzip->state;
    if (!unpacker->in_frame) {
        isal_inflate_init(state);
        isal_gzip_header_init(&gzip->header);
        state->crc_flag = ISAL_GZIP_NO_HDR_VER;
        gzip->in_body = false;
    }
    uint32_t offered = (uint32_t)min_u64(input->len, LARGEST_INPUT);
    state->next_in = (uint8_t *)input->ptr;
    state->avail_in = offered;
    state->next_out = unpacker->output;
    state->avail_out = OUTPUT_SIZE;
    int result = gzip->in_body ? isal_inflate(state) : isal_read_gzip_header(state, &gzip->header);
    gzip->in_body |= result == ISAL_DECOMP_OK;
    unpacker->in_frame = state->block_state != ISAL_BLOCK_FINISH;
    *input = bytes_skip(*input, offered - state->avail_in);
    *made = OUTPUT_SIZE - state->avail_out;
    return result == ISAL_DECOMP_OK || result == ISAL_END_INPUT ||
           err_set(err, ERR_CORRUPT, "its gzip data is damaged");
}

static bool step_zstd(struct unpacker *unpacker, struct bytes *input, size_t *made,
                      struct err *err) {
    ZSTD_inBuffer in = {input->ptr, input->len, 0};
    ZSTD_outBuffer out = {unpacker->output, OUTPUT_SIZE, 0};
    size_t result = ZSTD_decompressStream(unpacker->zstd, &out, &in);
    unpacker->in_frame = result != 0;
    *input = bytes_skip(*input, in.pos);
    *made = out.pos;
    return !ZSTD_isError(result) ||
           err_set(err, ERR_CORRUPT, "its zstd data cannot be read: %s", ZSTD_getErrorName(result));
}

bool unpacker_has_work(const struct unpacker *unpacker, struct bytes input) {
    return input.len > 0 || (unpacker->filled_output && unpacker->in_frame);
}

bool unpacker_step(struct unpacker *unpacker, struct bytes *input, struct bytes *output,
                   struct err *err) {
    if (!unpacker->output) {
        *output = bytes_head(*input, OUTPUT_SIZE);
        *input = bytes_skip(*input, OUTPUT_SIZE);
        return true;
    }
    size_t made = 0;
    bool ok = (unpacker->gzip ? step_gzip : step_zstd)(unpacker, input, &made, err);
    unpacker->filled_output = made == OUTPUT_SIZE;
    *output = bytes_of(unpacker->output, made);
    return ok;
}

bool unpacker_feed(struct unpacker *unpacker, struct bytes chunk, struct err *err) {
    for (struct bytes output; unpacker_has_work(unpacker, chunk);)
        if (!unpacker_step(unpacker, &chunk, &output, err) ||
            !unpacker->sink(unpacker->context, output, err))
            return false;
    return true;
}

bool unpacker_is_whole(const struct unpacker *unpacker) {
    return !unpacker->in_frame;
}
