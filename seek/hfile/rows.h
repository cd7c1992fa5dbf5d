/* A decompressed block with a table of its keys, which makes it searchable. Data blocks and index
 * blocks share it, since cells and index entries hold the same kind of key. */
#pragma once

#include "base/range.h"
#include "seek/hfile/envelope.h"
#include "seek/hfile/format.h"

struct row_entry {
    uint32_t key_offset;
    uint32_t head; /* Four bytes of the row after those common to all, so that a search stays in
                      this table and out of the much larger payload. */
};

/* Start it zeroed. Its memory is charged to the shared value that holds it, the `owner` below. */
struct rows {
    uint8_t *payload;
    size_t payload_size;
    ARRAY_OF(struct row_entry);
    struct range *children; /* Of an index: where each entry points, from the HFile's start. */
    size_t common;          /* How many leading bytes all rows share, if they are sorted. */
    bool sorted;            /* By bytes. Searching needs it. */
    bool sorted_as_java;    /* Not by bytes, but by compare_as_java(). */
};

bool rows_inflate(struct rows *rows, struct shared *owner, enum codec codec,
                  const struct envelope *envelope, struct err *err);

/* Makes room for `count` more rows, and with `children` for as many of those. */
bool rows_reserve(struct rows *rows, struct shared *owner, size_t count, bool children,
                  struct err *err);

/* Adds a key that lies in the payload and holds a whole row. There must be room. */
static inline void rows_add(struct rows *rows, struct bytes key) {
    rows->items[rows->count++] = (struct row_entry){(uint32_t)(key.ptr - rows->payload), 0};
}

void rows_seal(struct rows *rows); /* After the last row. */
void rows_sort(struct rows *rows); /* Of cells. Equal rows keep their order. */
void rows_free(struct rows *rows);

static inline struct bytes rows_payload(const struct rows *rows) {
    return bytes_of(rows->payload, rows->payload_size);
}

static inline struct bytes row_at(const struct rows *rows, size_t index) {
    const uint8_t *key = rows->payload + rows->items[index].key_offset;
    return bytes_of(key + ROW_LENGTH_SIZE, (size_t)(key[0] << 8 | key[1]));
}

/* The first index from `low` on whose row is not less than `row`, or `count`. */
size_t rows_search(const struct rows *rows, size_t low, struct bytes row);
