#include "seek/codec/codec.h"

#include <bzlib.h>
#include <inttypes.h>
#include <isa-l/igzip_lib.h>
#include <lz4.h>
#include <snappy-c.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/bytes.h"
#include "base/cursor.h"
#include "base/escape.h"

enum outcome { OUTCOME_DONE, OUTCOME_FAILED, OUTCOME_NO_MEMORY };

/* Transforms all of `in`. `*size` is the room at `out`, and then how much of it was used.
 * Both sizes are below 2 GiB. */
typedef enum outcome transform(struct bytes in, uint8_t *out, size_t *size);

/* A compression library behind one signature, without any framing. */
struct compressor {
    transform *encode;
    transform *decode;
};

static enum outcome done_if(bool ok) {
    return ok ? OUTCOME_DONE : OUTCOME_FAILED;
}

static enum outcome copy(struct bytes in, uint8_t *out, size_t *size) {
    if (in.len > *size)
        return OUTCOME_FAILED;
    if (in.len > 0)
        memcpy(out, in.ptr, in.len);
    *size = in.len;
    return OUTCOME_DONE;
}

/* ISA-L deflates faster, but at levels 1 and 2 its output now and then depends on the stream's
 * address, and at 3 it is far larger. Our files and virtual objects must be the same every time. */
static enum outcome gzip_encode(struct bytes in, uint8_t *out, size_t *size) {
    enum { LEVEL = 2, GZIP_WINDOW = 16 + MAX_WBITS, MEMORY_LEVEL = 8 };
    z_stream stream = {
        .next_in = (uint8_t *)in.ptr,
        .avail_in = (uInt)in.len,
        .next_out = out,
        .avail_out = (uInt)*size,
    };
    if (deflateInit2(&stream, LEVEL, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL, Z_DEFAULT_STRATEGY))
        return OUTCOME_NO_MEMORY;
    bool ok = deflate(&stream, Z_FINISH) == Z_STREAM_END;
    *size = stream.total_out;
    deflateEnd(&stream);
    return done_if(ok);
}

static enum outcome gzip_decode(struct bytes in, uint8_t *out, size_t *size) {
    struct inflate_state *state = malloc(sizeof *state);
    if (!state)
        return OUTCOME_NO_MEMORY;
    isal_inflate_init(state);
    state->crc_flag = ISAL_GZIP;
    state->next_in = (uint8_t *)in.ptr;
    state->avail_in = (uint32_t)in.len;
    state->next_out = out;
    state->avail_out = (uint32_t)*size;
    bool ok = isal_inflate_stateless(state) == ISAL_DECOMP_OK;
    *size -= state->avail_out;
    free(state);
    return done_if(ok);
}

static enum outcome zstd_outcome(size_t result) {
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return OUTCOME_NO_MEMORY;
    return done_if(!ZSTD_isError(result));
}

static enum outcome zstd_encode(struct bytes in, uint8_t *out, size_t *size) {
    *size = ZSTD_compress(out, *size, in.ptr, in.len, ZSTD_CLEVEL_DEFAULT);
    return zstd_outcome(*size);
}

static enum outcome zstd_decode(struct bytes in, uint8_t *out, size_t *size) {
    *size = ZSTD_decompress(out, *size, in.ptr, in.len);
    return zstd_outcome(*size);
}

static enum outcome snappy_encode(struct bytes in, uint8_t *out, size_t *size) {
    return done_if(snappy_compress((const char *)in.ptr, in.len, (char *)out, size) == SNAPPY_OK);
}

static enum outcome snappy_decode(struct bytes in, uint8_t *out, size_t *size) {
    return done_if(snappy_uncompress((const char *)in.ptr, in.len, (char *)out, size) == SNAPPY_OK);
}

static enum outcome lz4_encode(struct bytes in, uint8_t *out, size_t *size) {
    int result = LZ4_compress_default((const char *)in.ptr, (char *)out, (int)in.len, (int)*size);
    *size = (size_t)result;
    return done_if(result > 0);
}

static enum outcome lz4_decode(struct bytes in, uint8_t *out, size_t *size) {
    int result = LZ4_decompress_safe((const char *)in.ptr, (char *)out, (int)in.len, (int)*size);
    *size = (size_t)result;
    return done_if(result >= 0);
}

static enum outcome bzip2_outcome(int result) {
    return result == BZ_MEM_ERROR ? OUTCOME_NO_MEMORY : done_if(result == BZ_OK);
}

static enum outcome bzip2_encode(struct bytes in, uint8_t *out, size_t *size) {
    enum { HADOOP_LEVEL = 9 };
    unsigned used = (unsigned)*size;
    int result = BZ2_bzBuffToBuffCompress((char *)out, &used, (char *)in.ptr, (unsigned)in.len,
                                          HADOOP_LEVEL, 0, 0);
    *size = used;
    return bzip2_outcome(result);
}

static enum outcome bzip2_decode(struct bytes in, uint8_t *out, size_t *size) {
    unsigned used = (unsigned)*size;
    int result =
        BZ2_bzBuffToBuffDecompress((char *)out, &used, (char *)in.ptr, (unsigned)in.len, 0, 0);
    *size = used;
    return bzip2_outcome(result);
}

static const struct compressor copy_compressor = {copy, copy};
static const struct compressor gzip_compressor = {gzip_encode, gzip_decode};
static const struct compressor zstd_compressor = {zstd_encode, zstd_decode};
static const struct compressor snappy_compressor = {snappy_encode, snappy_decode};
static const struct compressor lz4_compressor = {lz4_encode, lz4_decode};
static const struct compressor bzip2_compressor = {bzip2_encode, bzip2_decode};

static const struct {
    const char *name;
    const struct compressor *compressor; /* NULL if we refuse the codec. */
    size_t chunk_size; /* If Hadoop frames it: the plain bytes that it puts in one chunk. */
} codecs[] = {
    [CODEC_LZO] = {"LZO", NULL, 0},
    [CODEC_GZ] = {"GZ", &gzip_compressor, 0},
    [CODEC_NONE] = {"NONE", &copy_compressor, 0},
    [CODEC_SNAPPY] = {"SNAPPY", &snappy_compressor, 218422},
    [CODEC_LZ4] = {"LZ4", &lz4_compressor, 261100},
    [CODEC_BZIP2] = {"BZIP2", &bzip2_compressor, 0},
    [CODEC_ZSTD] = {"ZSTD", &zstd_compressor, 0},
    [CODEC_LZMA] = {"LZMA", NULL, 0},
    [CODEC_BROTLI] = {"BROTLI", NULL, 0},
};

#define SUPPORTED "GZ, NONE, ZSTD, SNAPPY, LZ4 or BZIP2"

bool codec_from_id(uint64_t id, enum codec *codec, struct err *err) {
    if (id >= COUNT_OF(codecs))
        return err_set(err, ERR_UNSUPPORTED,
                       "compression codec %" PRIu64 " is unknown: write the file with " SUPPORTED,
                       id);
    if (!codecs[id].compressor)
        return err_set(err, ERR_UNSUPPORTED,
                       "%s compression is not supported: write the file with " SUPPORTED,
                       codecs[id].name);
    *codec = (enum codec)id;
    return true;
}

bool codec_from_name(struct bytes name, enum codec *codec, struct err *err) {
    if (bytes_is_nocase(name, "gzip"))
        name = BYTES("GZ");
    for (size_t id = 0; id < COUNT_OF(codecs); id++) {
        if (codecs[id].compressor && bytes_is_nocase(name, codecs[id].name)) {
            *codec = (enum codec)id;
            return true;
        }
    }
    return err_set(err, ERR_INVALID, "%s is not a supported codec: use " SUPPORTED,
                   quoted(name).text);
}

const char *codec_name(enum codec codec) {
    return codecs[codec].name;
}

/* Hadoop's framing is groups of a plain size and then chunks, each with its stored size. */
static enum outcome decode_frames(const struct compressor *compressor, struct bytes stored,
                                  uint8_t *plain, size_t *size) {
    struct cursor c = cursor_over(stored);
    size_t filled = 0;
    while (c.rest.len > 0) {
        size_t group_end = filled + cursor_be32(&c);
        if (c.overrun || group_end > *size)
            return OUTCOME_FAILED;
        while (filled < group_end) {
            struct bytes chunk = cursor_take(&c, cursor_be32(&c));
            size_t chunk_size = group_end - filled;
            enum outcome outcome =
                c.overrun ? OUTCOME_FAILED : compressor->decode(chunk, plain + filled, &chunk_size);
            if (outcome != OUTCOME_DONE)
                return outcome;
            filled += chunk_size;
        }
    }
    *size = filled;
    return OUTCOME_DONE;
}

static bool is_framed(enum codec codec, struct bytes stored) {
    if (codec != CODEC_ZSTD)
        return codecs[codec].chunk_size > 0;
    /* Hadoop writes bare zstd and HBase frames it. As a group's size, the magic would be 683 MB. */
    struct cursor c = cursor_over(stored);
    return cursor_le32(&c) != ZSTD_MAGICNUMBER;
}

bool codec_decode(enum codec codec, struct bytes stored, uint8_t *plain, size_t plain_size,
                  struct err *err) {
    if (stored.len == 0 && plain_size == 0)
        return true;
    const struct compressor *compressor = codecs[codec].compressor;
    size_t size = plain_size;
    enum outcome outcome = is_framed(codec, stored)
                               ? decode_frames(compressor, stored, plain, &size)
                               : compressor->decode(stored, plain, &size);
    if (outcome == OUTCOME_NO_MEMORY)
        return err_no_memory(err);
    if (outcome != OUTCOME_DONE || size != plain_size)
        return err_set(err, ERR_CORRUPT, "its %s payload does not decode to the stated %zu bytes",
                       codec_name(codec), plain_size);
    return true;
}

static bool encode_piece(enum codec codec, struct bytes plain, bool with_size, struct text *out,
                         struct err *err) {
    size_t size_length = with_size ? sizeof(uint32_t) : 0;
    size_t size = plain.len + plain.len / 5 + KIB; /* More than any codec's worst case. */
    uint8_t *room = text_room(out, size_length + size);
    if (!room)
        return text_ok(out, err);
    enum outcome outcome = codecs[codec].compressor->encode(plain, room + size_length, &size);
    if (outcome == OUTCOME_NO_MEMORY)
        return err_no_memory(err);
    if (outcome != OUTCOME_DONE)
        return err_set(err, ERR_SYSTEM, "the %s library failed to compress", codec_name(codec));
    if (with_size)
        text_be32(out, (uint32_t)size);
    out->len += size;
    return true;
}

bool codec_encode(enum codec codec, struct bytes plain, struct text *out, struct err *err) {
    size_t chunk_size = codecs[codec].chunk_size;
    if (chunk_size == 0)
        return encode_piece(codec, plain.ptr ? plain : BYTES(""), false, out, err);
    text_be32(out, (uint32_t)plain.len);
    for (; plain.len > 0; plain = bytes_skip(plain, chunk_size))
        if (!encode_piece(codec, bytes_head(plain, chunk_size), true, out, err))
            return false;
    return text_ok(out, err);
}
