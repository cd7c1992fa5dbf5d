/* The few files whose names do not tell whether they are live, and the bodies of instants that do.
 * A table without such files costs no read here. */
#pragma once

#include "lake/hudi/commit.h"

/* Prepares the files of `count` partitions for slices_select(). It sorts each list, removes what a
 * retried task or an undone write left behind, and marks the logs that are late. */
bool doubts_settle(struct table *table, bool of_metadata, const struct bytes *partitions,
                   struct table_files *files, size_t count, struct err *err);
