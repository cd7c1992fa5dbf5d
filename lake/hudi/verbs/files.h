/* A table's partitions, and its file slices, less those that a filter rules out. What they borrow
 * and what they give lasts as long as the table, unless stated. */
#pragma once

#include "base/step.h"
#include "lake/hudi/history.h"
#include "lake/hudi/prune/pruner.h"

struct files_request {
    const struct where *filter; /* May be NULL. */
    struct names partitions;    /* Sorted. None stands for all. */
    struct bytes as_of, since;  /* Instant times, or empty. */
    bool ignores_stats;
};

struct partition_list {
    struct names names;
    struct pruner pruner;
};

/* Heeds only the request's filter and `ignores_stats`. */
bool partitions_find(struct partition_list *list, struct catalog *catalog,
                     const struct files_request *request, struct err *err);

/* Holds the slices of one batch of partitions at a time. Start it zeroed. */
struct files_cursor {
    struct catalog *catalog;
    struct commit_history history;
    struct pruner pruner;
    struct partition_batches batches;
    struct file_slices slices; /* Of the batch. */
    size_t next;
    struct arena batch_arena;
};

/* Reads the first batch, so that most refusals come before any slice. Close it after a failure. */
bool files_open(struct files_cursor *cursor, struct catalog *catalog,
                const struct files_request *request, struct err *err);

/* STEP_MORE gives a slice that is valid until the next call, or NULL if the turn went into reading.
 */
enum step files_next(struct files_cursor *cursor, const struct file_slice **slice, struct err *err);

/* For callers that take `slices` whole, in place of files_next(): replaces it with the next batch.
 */
enum step files_next_batch(struct files_cursor *cursor, struct err *err);

void files_close(struct files_cursor *cursor);
