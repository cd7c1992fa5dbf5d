/* Fetches the statistics of some columns for many partitions or files, all in one lookup. */
#pragma once

#include "base/text.h"
#include "lake/hudi/columns.h"
#include "lake/where/where.h"

/* Start it zeroed but for the table and the arena's budget. Ask, run, and then read `results`. */
struct stats_lookup {
    struct table *table;
    struct {
        ARRAY_OF(struct stats_request);
    } requests;
    struct column_stats *results; /* In the order asked, as far as they can be trusted. */
    struct text key;
    struct arena arena;
};

/* `file` is empty for a partition's statistics. Borrows the column. */
bool stats_lookup_ask(struct stats_lookup *lookup, const struct column *column,
                      struct bytes partition, struct bytes file, struct err *err);

/* A damaged index is no error: it leaves every result unknown. */
bool stats_lookup_run(struct stats_lookup *lookup, const struct table_index *index,
                      struct err *err);
void stats_lookup_free(struct stats_lookup *lookup);

/* Sorts partitions as the keys of one column's statistics are. */
bool stats_sort_partitions(struct names *partitions, struct budget *budget, struct err *err);
