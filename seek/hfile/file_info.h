/* The named values in an HFile's info block, in either of its two layouts. */
#pragma once

#include "base/cursor.h"
#include "base/text.h"

struct info_walk {
    struct cursor cursor; /* `overrun` says that the block is malformed. */
    bool is_protobuf;
    uint32_t left; /* Entries, in the older layout. */
};

struct info_walk info_walk_start(struct bytes payload);

/* False at the end. The views point into the payload. */
bool info_walk_next(struct info_walk *walk, struct bytes *name, struct bytes *value);

struct info_facts {
    uint64_t cell_count, key_bytes, value_bytes;
    struct bytes first_row, last_row;
    const char *bloom_type; /* NULL without a filter. */
    struct bytes schema;    /* Empty for none. */
};

/* Appends the payload that HBase and Hudi would write, but dated 0 so that it never varies. */
void info_write(const struct info_facts *facts, struct text *out);
