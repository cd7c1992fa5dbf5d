#include "seek/hfile/envelope.h"

#include <isa-l/crc.h>

#include "base/escape.h"
#include "base/units.h"
#include "seek/hfile/format.h"

enum { BYTES_PER_CHECKSUM = 16384, CHECKSUM_SIZE = 4 };

static uint32_t checksum(enum checksum_type type, struct bytes piece) {
    if (type == CHECKSUM_CRC32)
        return crc32_gzip_refl(0, piece.ptr, piece.len);
    return ~crc32_iscsi((uint8_t *)piece.ptr, (int)piece.len, UINT32_MAX);
}

static bool verify(unsigned type, uint32_t piece_size, struct bytes covered, struct bytes checksums,
                   struct err *err) {
    if (type == CHECKSUM_NONE)
        return true;
    if (type > CHECKSUM_CRC32C || piece_size == 0)
        return err_set(err, ERR_CORRUPT, "its header names no valid checksum");
    struct cursor expected = cursor_over(checksums);
    for (; covered.len > 0; covered = bytes_skip(covered, piece_size))
        if (cursor_be32(&expected) != checksum(type, bytes_head(covered, piece_size)))
            return err_set(err, ERR_CORRUPT, "its checksum does not match");
    return cursor_done(&expected) || err_set(err, ERR_CORRUPT, "its checksums do not fit its size");
}

static bool refuse_magic(struct bytes found, const char *magic, struct err *err) {
    if (bytes_is(found, MAGIC_ENCODED_DATA))
        return err_set(err, ERR_UNSUPPORTED,
                       "data block encodings are not supported: write the file without one");
    return err_set(err, ERR_CORRUPT, "it starts with %s, not %s", quoted(found).text, magic);
}

static bool check_limit(size_t plain_size, struct err *err) {
    return plain_size <= MAX_BLOCK_SIZE ||
           err_set(err, ERR_LIMIT, "it holds %zu bytes, over the limit of %s for a decoded block",
                   plain_size, human_size(MAX_BLOCK_SIZE).text);
}

bool envelope_open(struct wrapping wrapping, struct bytes stored, const char *magic,
                   struct envelope *envelope, struct err *err) {
    struct cursor c = cursor_over(stored);
    struct bytes found = cursor_take(&c, MAGIC_SIZE);
    if (!c.overrun && !bytes_is(found, magic))
        return refuse_magic(found, magic, err);
    uint64_t on_disk = cursor_be32(&c);
    size_t plain_size = cursor_be32(&c);
    cursor_be64(&c); /* The previous block's offset, which some writers get wrong. */

    size_t header_size = wrapping.has_checksums ? HEADER_SIZE : HEADER_SIZE_V2_0;
    unsigned type = wrapping.has_checksums ? cursor_u8(&c) : CHECKSUM_NONE;
    uint32_t piece_size = wrapping.has_checksums ? cursor_be32(&c) : 0;
    uint64_t data_end = wrapping.has_checksums ? cursor_be32(&c) : header_size + on_disk;
    struct bytes payload = cursor_take(&c, data_end - header_size);
    struct bytes checksums = cursor_take(&c, header_size + on_disk - data_end);
    if (c.overrun)
        return err_set(err, ERR_CORRUPT, "the sizes in its header do not fit its place");

    *envelope = (struct envelope){bytes_head(stored, header_size + on_disk), payload, plain_size};
    return verify(type, piece_size, bytes_head(stored, data_end), checksums, err) &&
           check_limit(plain_size, err);
}

bool envelope_open_exactly(struct wrapping wrapping, struct bytes stored, const char *magic,
                           struct envelope *envelope, struct err *err) {
    if (!envelope_open(wrapping, stored, magic, envelope, err))
        return false;
    return envelope->whole.len == stored.len ||
           err_set(err, ERR_CORRUPT, "it is %zu bytes long, but the index says %zu",
                   envelope->whole.len, stored.len);
}

bool envelope_write(struct text *out, enum codec codec, const char *magic, uint64_t previous,
                    struct bytes plain, struct err *err) {
    static const uint8_t blank_header[HEADER_SIZE];
    size_t start = out->len;
    text_put(out, bytes_of(blank_header, HEADER_SIZE));
    if (!check_limit(plain.len, err))
        return err_wrap(err, "cannot write a block");
    if (!codec_encode(codec, plain, out, err))
        return false;

    /* Only now are the sizes known, so go back for the header. */
    size_t data_end = out->len - start;
    size_t pieces = (data_end + BYTES_PER_CHECKSUM - 1) / BYTES_PER_CHECKSUM;
    out->len = start;
    text_puts(out, magic);
    text_be32(out, (uint32_t)(data_end - HEADER_SIZE + pieces * CHECKSUM_SIZE));
    text_be32(out, (uint32_t)plain.len);
    text_be64(out, previous);
    text_putc(out, CHECKSUM_CRC32C);
    text_be32(out, BYTES_PER_CHECKSUM);
    text_be32(out, (uint32_t)data_end);
    out->len = start + data_end;

    for (size_t at = 0; at < data_end; at += BYTES_PER_CHECKSUM) {
        struct bytes piece =
            bytes_of(out->ptr + start + at, min_u64(BYTES_PER_CHECKSUM, data_end - at));
        text_be32(out, checksum(CHECKSUM_CRC32C, piece));
    }
    return text_ok(out, err);
}
