/* The file slices that may hold record keys, found without a record index. Buckets, key ranges and
 * bloom filters rule slices out; whatever is unknown or damaged rules out nothing. */
#pragma once

#include "lake/hudi/verbs/files.h"
#include "lake/hudi/verbs/locate.h"

/* All of it is borrowed until the cursor is closed. */
struct candidates_request {
    struct files_request files;  /* The slices to choose from. */
    const struct selector *keys; /* Sealed, and without ranges. */
    uint32_t buckets;            /* Of a simple bucket index on the record key, or 0. */
    bool wants_missing;
};

/* Start it zeroed. */
struct candidates_cursor {
    struct candidates_request request;
    struct files_cursor files;
    struct key_tally tally;          /* The keys that have a candidate. */
    struct key_buckets *key_buckets; /* For each key. NULL without buckets. */
    struct slice_keys *slices;       /* For each slice of the batch. */
    size_t next_slice, next_key;
    bool is_past_slices; /* Only absent keys are left. */
    struct located_key row;
    struct arena batch_arena;
};

/* Close the cursor after a failure too. */
bool candidates_open(struct candidates_cursor *cursor, struct catalog *catalog,
                     const struct candidates_request *request, struct err *err);

/* As locate_next(). Rows come slice by slice, each slice's in key order, and absent keys last. */
enum step candidates_next(struct candidates_cursor *cursor, const struct located_key **row,
                          struct err *err);

void candidates_close(struct candidates_cursor *cursor);
