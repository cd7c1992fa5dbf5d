#include "seek/codec/compressor.h"

#include <bzlib.h>
#include <isa-l/igzip_lib.h>
#include <lz4.h>
#include <snappy-c.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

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

const struct compressor copy_compressor = {copy, copy};
const struct compressor gzip_compressor = {gzip_encode, gzip_decode};
const struct compressor zstd_compressor = {zstd_encode, zstd_decode};
const struct compressor snappy_compressor = {snappy_encode, snappy_decode};
const struct compressor lz4_compressor = {lz4_encode, lz4_decode};
const struct compressor bzip2_compressor = {bzip2_encode, bzip2_decode};
