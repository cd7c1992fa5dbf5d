#include "proxy/front/encoder.h"

#include <zstd.h>

/* A smaller answer fits one packet as it is. */
enum { SMALLEST_ENCODED = 1024, LEVEL = 1 };

/* q=0, q=0.0 and so on. */
static bool is_refusal(struct bytes weight) {
    if (!bytes_strip(&weight, BYTES("q=")) && !bytes_strip(&weight, BYTES("Q=")))
        return false;
    while (bytes_strip(&weight, BYTES("0")) || bytes_strip(&weight, BYTES(".")))
        continue;
    return weight.len == 0;
}

/* `*` is not taken as consent: few clients that send it can decode zstd. */
bool accepts_zstd(const char *accept_encoding) {
    for (struct bytes rest = bytes_str(accept_encoding); rest.len;) {
        struct bytes weight = bytes_split(&rest, ',');
        if (bytes_is_nocase(bytes_trim(bytes_split(&weight, ';')), "zstd"))
            return !is_refusal(bytes_trim(weight));
    }
    return false;
}

static bool compress(ZSTD_CCtx *context, struct bytes plain, bool is_last, struct text *out) {
    ZSTD_inBuffer input = {plain.ptr, plain.len, 0};
    for (size_t pending = 1; pending > 0;) {
        size_t size = min_u64(ZSTD_compressBound(plain.len), ZSTD_CStreamOutSize());
        ZSTD_outBuffer output = {text_room(out, size), size, 0};
        if (!output.dst)
            return false;
        pending =
            ZSTD_compressStream2(context, &output, &input, is_last ? ZSTD_e_end : ZSTD_e_flush);
        if (ZSTD_isError(pending))
            return false;
        out->len += output.pos;
    }
    return true;
}

/* Replaces `*part` with its encoding, unless that fails or is longer than `longest`. */
static bool encode(struct encoder *encoder, struct text *part, bool is_last, size_t longest) {
    struct text encoded = {.budget = part->budget};
    bool ok =
        compress(encoder->context, text_bytes(part), is_last, &encoded) && encoded.len <= longest;
    text_free(ok ? part : &encoded);
    if (ok)
        *part = encoded;
    return ok;
}

void encoder_begin(struct encoder *encoder, struct text *part, bool is_last) {
    encoder->context = part->len >= SMALLEST_ENCODED ? ZSTD_createCCtx() : NULL;
    if (!encoder->context)
        return;
    ZSTD_CCtx_setParameter(encoder->context, ZSTD_c_compressionLevel, LEVEL);
    if (!encode(encoder, part, is_last, part->len - part->len / 10))
        encoder_free(encoder);
}

bool encoder_continue(struct encoder *encoder, struct text *part, bool is_last, struct err *err) {
    return !encoder->context || encode(encoder, part, is_last, SIZE_MAX) || err_over_budget(err);
}

void encoder_free(struct encoder *encoder) {
    ZSTD_freeCCtx(encoder->context);
    encoder->context = NULL;
}
