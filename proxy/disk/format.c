#include "proxy/disk/format.h"

#include <isa-l/crc64.h>

#include "base/cursor.h"
#include "base/encode.h"

#define MARKER_START "keyhole-cache "

static struct bytes id_bytes(const struct disk_id *id) {
    return bytes_of(id->raw, sizeof id->raw);
}

static uint64_t add_to_checksum(uint64_t so_far, struct bytes content) {
    return content.len ? crc64_ecma_refl(so_far, content.ptr, content.len) : so_far;
}

void marker_write(struct text *out, struct disk_id salt) {
    char digits[2 * sizeof salt.raw + 1];
    hex_encode(digits, id_bytes(&salt));
    text_printf(out, MARKER_START "%d %s\n", DISK_FORMAT, digits);
}

static bool parse_id(struct bytes digits, struct disk_id *id) {
    if (digits.len != 2 * sizeof id->raw)
        return false;
    for (size_t i = 0; i < sizeof id->raw; i++) {
        int high = hex_digit_value(digits.ptr[2 * i]), low = hex_digit_value(digits.ptr[2 * i + 1]);
        if (high < 0 || low < 0)
            return false;
        id->raw[i] = (uint8_t)(high << 4 | low);
    }
    return true;
}

enum marker_kind marker_read(struct bytes file, struct disk_id *salt) {
    struct bytes line = bytes_trim(bytes_split(&file, '\n'));
    uint64_t version;
    if (!bytes_strip(&line, BYTES(MARKER_START)) ||
        !bytes_to_u64(bytes_split(&line, ' '), &version))
        return MARKER_UNREADABLE;
    if (version > DISK_FORMAT)
        return MARKER_NEWER;
    return version == DISK_FORMAT && parse_id(line, salt) ? MARKER_CURRENT : MARKER_UNREADABLE;
}

static void put_counted(struct text *out, struct bytes value) {
    text_varint(out, value.len);
    text_put(out, value);
}

void description_write(struct text *out, struct disk_id name,
                       const struct description *description) {
    assert(out->len == 0);
    text_put(out, id_bytes(&description->id));
    text_be64(out, description->size);
    text_be64(out, description->confirmed_at);
    text_varint(out, description->has_estimated_time);
    for (size_t i = 0; i < description->headers.count; i++) {
        put_counted(out, description->headers.items[i].name);
        put_counted(out, description->headers.items[i].value);
    }
    text_be64(out, add_to_checksum(add_to_checksum(0, id_bytes(&name)), text_bytes(out)));
}

bool description_read(struct bytes file, struct disk_id name, struct description *description,
                      struct arena *arena) {
    if (file.len < sizeof(uint64_t))
        return false;
    struct bytes content = bytes_head(file, file.len - sizeof(uint64_t));
    struct cursor end = cursor_over(bytes_skip(file, content.len)), cursor = cursor_over(content);
    if (cursor_be64(&end) != add_to_checksum(add_to_checksum(0, id_bytes(&name)), content))
        return false;
    *description = (struct description){0};
    cursor_copy(&cursor, description->id.raw, sizeof description->id.raw);
    description->size = cursor_be64(&cursor);
    description->confirmed_at = cursor_be64(&cursor);
    description->has_estimated_time = cursor_varint(&cursor) != 0;
    while (!cursor.overrun && cursor.rest.len) {
        struct bytes header = cursor_take(&cursor, cursor_varint(&cursor));
        params_add(&description->headers, arena, header,
                   cursor_take(&cursor, cursor_varint(&cursor)));
    }
    return cursor_done(&cursor) && description->size <= INT64_MAX && !arena->failed;
}

uint64_t piece_checksum(struct disk_id id, uint64_t offset, struct bytes content) {
    return add_to_checksum(add_to_checksum(offset, id_bytes(&id)), content);
}

void piece_entry_write(struct text *out, struct stored_piece piece) {
    text_be32(out, (uint32_t)(piece.range.start % CHUNK_SIZE));
    text_be32(out, (uint32_t)range_size(piece.range));
    text_be64(out, piece.checksum);
}

static int by_start(const void *a, const void *b) {
    return compare_u64(((const struct stored_piece *)a)->range.start,
                       ((const struct stored_piece *)b)->range.start);
}

static void sort_and_drop_overlaps(struct stored_pieces *pieces, size_t first) {
    if (pieces->count - first < 2)
        return;
    qsort(pieces->items + first, pieces->count - first, sizeof *pieces->items, by_start);
    size_t kept = first + 1;
    for (size_t i = kept; i < pieces->count; i++)
        if (pieces->items[i].range.start >= pieces->items[kept - 1].range.end)
            pieces->items[kept++] = pieces->items[i];
    pieces->count = kept;
}

bool piece_entries_read(struct bytes list, struct range chunk, struct range wanted,
                        struct stored_pieces *pieces) {
    size_t first = pieces->count;
    for (struct cursor cursor = cursor_over(list); cursor.rest.len >= ENTRY_SIZE;) {
        struct stored_piece piece = {.range.start = chunk.start + cursor_be32(&cursor)};
        piece.range.end = piece.range.start + cursor_be32(&cursor);
        piece.checksum = cursor_be64(&cursor);
        if (range_size(piece.range) <= PIECE_SIZE && range_covers(chunk, piece.range) &&
            range_size(range_overlap(piece.range, wanted)) && !array_push(pieces, piece))
            return false;
    }
    sort_and_drop_overlaps(pieces, first);
    return true;
}
