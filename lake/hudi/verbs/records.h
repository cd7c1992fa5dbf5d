/* The merged records of any index of the metadata table. */
#pragma once

#include "lake/hudi/index/merge.h"
#include "lake/where/where.h"

/* All of it is borrowed until the cursor is closed. */
struct records_request {
    const struct table_index *index;
    const struct selector *selector; /* Sealed. */
    const struct where *filter;      /* May be NULL. */
    struct names partitions; /* Sorted. Which of a partitioned record index to read; none is all. */
};

/* Start it zeroed. */
struct records_cursor {
    struct records_request request;
    struct key_tally tally;
    size_t last_key; /* Its position in the tally. */
    struct index_query groups;
    struct merge *merge;
    struct merged_record record;
};

/* Adds the keys that a filter allows, which is often all, and seals the selector. */
bool records_select_by_filter(struct selector *selector, const struct where *filter,
                              struct err *err);

/* Close the cursor after a failure too. */
bool records_open(struct records_cursor *cursor, struct table *table,
                  const struct records_request *request, struct err *err);

/* STEP_MORE gives a record that is valid until the next call, or NULL if the filter dropped one. */
enum step records_next(struct records_cursor *cursor, const struct merged_record **record,
                       struct err *err);

void records_close(struct records_cursor *cursor);
