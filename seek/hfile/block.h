/* Decodes the blocks of an opened HFile. Every length and offset is checked here, once, so what
 * comes out can be used without further checks. Errors do not say which block they are about. */
#pragma once

#include "seek/hfile/bloom.h"
#include "seek/hfile/file.h"

/* Immutable. Never empty. */
struct block {
    struct shared shared;
    struct rows rows;
};

/* Each takes one whole stored block. The store is charged for the work and for the memory. */
struct block *block_decode_data(struct store *store, const struct hfile *file, struct bytes stored,
                                struct err *err);
struct block *block_decode_index(struct store *store, const struct hfile *file, struct bytes stored,
                                 bool is_leaf, struct err *err);
struct bloom *block_decode_bloom(struct store *store, const struct hfile *file, struct bytes stored,
                                 struct err *err);

/* Parses the inflated payload of `file->root`. */
bool block_parse_root(struct hfile *file, struct err *err);

/* A copy of a data block with its cells in key order. */
struct block *block_sorted_copy(struct store *store, const struct block *block, struct err *err);

static inline void block_release(struct block *block) {
    shared_release(block ? &block->shared : NULL);
}

static inline struct bytes block_value(const struct block *block, size_t cell) {
    const uint8_t *key = block->rows.payload + block->rows.items[cell].key_offset;
    struct cursor header = cursor_over(bytes_of(key - CELL_HEADER_SIZE, CELL_HEADER_SIZE));
    uint32_t key_size = cursor_be32(&header);
    return bytes_of(key + key_size, cursor_be32(&header));
}
