/* The file slices that hold record keys. It finds the keys' file groups, and then those groups'
 * slices, a batch of partitions at a time. A batch is in key order, and absent keys come with the
 * last. */
#pragma once

#include "base/step.h"
#include "lake/hudi/catalog.h"
#include "lake/hudi/index/locations.h"

/* All of it is borrowed until the cursor is closed. */
struct locate_request {
    const struct table_index *index; /* The record index. */
    const struct selector *keys;     /* Sealed, and without ranges. */
    struct names partitions;         /* Sorted. None stands for all. */
    bool wants_missing;
};

struct located_key {
    size_t key;                     /* Its position among the request's. */
    const struct file_slice *slice; /* NULL for an absent key. */
};

/* Start it zeroed. */
struct locate_cursor {
    struct catalog *catalog;
    struct locate_request request;
    struct key_tally tally;
    struct locations locations;
    size_t next_location;
    struct partition_batches batches;
    struct {
        ARRAY_OF(struct located_key);
    } rows; /* Of the batch. */
    size_t next_row;
    struct arena batch_arena;
};

/* Adds the record keys that the secondary index on `column` has for `values`, and seals `keys`. It
 * rewrites the values as the index spells them. */
bool locate_keys_by_value(struct table *table, struct bytes column, struct names *values,
                          struct selector *keys, struct err *err);

/* Call catalog_expect_slices() before the first read. Close the cursor after a failure too. */
bool locate_open(struct locate_cursor *cursor, struct catalog *catalog,
                 const struct locate_request *request, struct err *err);

/* STEP_MORE gives a row that is valid until the next call, or NULL if the turn went into reading.
 */
enum step locate_next(struct locate_cursor *cursor, const struct located_key **row,
                      struct err *err);

void locate_close(struct locate_cursor *cursor);
