/* Hudi's bloom filter, which an HFile keeps as Base64 text in a meta block. */
#pragma once

#include "base/shared.h"
#include "base/text.h"

/* A decoded filter. Immutable. */
struct bloom {
    struct shared shared;
    uint32_t hash_count;
    uint32_t bit_count; /* In each row. */
    size_t row_count;   /* 0 for a filter that we cannot use, which rules nothing out. */
    uint8_t bits[];     /* The rows, end to end. */
};

/* `type` is the file info's bloomFilterTypeCode. A filter is only ever a shortcut, so one that is
 * malformed or of an unknown kind is no error. */
struct bloom *bloom_decode(struct bytes type, struct bytes base64, struct budget *budget,
                           struct err *err);

bool bloom_may_hold(const struct bloom *bloom, struct bytes key);

/* Builds a filter as Hudi 1.1 does for metadata files. Start it zeroed. */
#define BLOOM_BUILDER_TYPE "DYNAMIC_V0"
struct bloom_builder {
    struct text bits; /* Check it for failure, and free it. */
    uint64_t key_count;
};

void bloom_builder_add(struct bloom_builder *builder, struct bytes key);
void bloom_builder_write(struct bloom_builder *builder, struct text *base64);

/* MurmurHash2 as Hadoop has it, with a tail that differs from the original's. */
uint32_t bloom_hash(struct bytes key, uint32_t seed);
