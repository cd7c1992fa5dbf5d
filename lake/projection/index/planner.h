/* Chooses, for each group of a query, the cheapest projection that can stand in for its files. */
#pragma once

#include "lake/hudi/index/route.h"
#include "lake/projection/manifest.h"

/* A projection's part in reading one group. */
struct cover {
    const char *folder; /* Of the projection's files. */
    struct manifest *manifest;
    const struct projected_group *group;
    const struct selector *keys;      /* The records that the query wants. */
    const struct selector *sort_keys; /* Where to look for them, in an order by fields. Or NULL. */
    struct file_slice newer;          /* The logs that go on top of it. */
};

/* Sets `covers[i]` for each group of the query that has one, in `arena`. It notes in the table's
 * usage why a projection that fits could not be taken. */
bool planner_cover(struct table *table, const struct index_query *query, struct arena *arena,
                   const struct cover **covers, struct err *err);
