/* The rows of a dataset that a query selects: from its best projection and the files appended
 * since, or from its files alone. One thread at a time.
 *
 * A projection never fails a query. If it cannot be read, the files take over from the same row. */
#pragma once

#include "lake/projection/csv/planner.h"
#include "lake/projection/workspace.h"

/* All of it is borrowed. */
struct row_query {
    const struct where *filter;  /* Or NULL. */
    const struct names *columns; /* NULL for all. */

    struct names on;          /* The columns that decide a row's bucket. */
    unsigned buckets, bucket; /* No buckets: all rows. */
    bool is_sorted;           /* By `on`. What is not stored in that order is sorted first, */
    const struct scratch_ops *scratch; /* through these files if it is much. */
};

struct row_reader;

/* Checks the query against the columns, and reads nothing yet. Borrows its arguments. */
struct row_reader *row_reader_new(struct projected_dataset *source, const struct row_query *query,
                                  struct err *err);
void row_reader_free(struct row_reader *reader); /* Accepts NULL. */

/* The query's columns, as positions among the dataset's. */
const size_t *row_reader_columns(const struct row_reader *reader, size_t *count);

/* STEP_MORE sets `*row` to the values by the dataset's positions, valid until the next call, or to
 * NULL after a stretch of work that gave no row. Only the query's columns are meant to be read. */
enum step row_reader_next(struct row_reader *reader, const struct value **row, struct err *err);
