/* A small table that has something for each kind of query, for tests that damage it or starve it.
 */
#pragma once

#include "tests/unit/support/table_fixture.h"

#define SAMPLE_ENTRIES(...) ((const struct entry[]){__VA_ARGS__, {NULL, {0}}})

/* Commits 10, 20 and 30, of which only 10 has records: the partitions city=a (groups f and g) and
 * city=b (h), the keys k1 to k3, and statistics of `fare`. `version` is 6, 8 or 9. */
struct table_fixture *sample_table(unsigned version);

/* Adds what takes further reads to understand: a renamed column, a bootstrapped base file, a
 * retried task, an external file and a partition whose name ends in a slash. The table is of
 * version 9. */
void sample_table_complicate(struct table_fixture *table);

/* The key in column_stats of `fare` in group f. */
const char *sample_stats_key(struct table_fixture *table);

/* Queries that succeed on it, and then NULL. */
extern const char *const sample_queries[];
