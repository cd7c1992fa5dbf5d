/* A table's partitions and files as the `files` index has them. */
#pragma once

#include "lake/hudi/table.h"

/* Appends copies. `*found` says whether the index has a list of partitions at all. */
bool files_index_partitions(struct table *table, struct arena *arena, struct names *out,
                            bool *found, struct err *err);

/* Puts each partition's files in its own entry of `out`, which starts empty. `partitions` is
 * sorted. */
bool files_index_files(struct table *table, const struct names *partitions, struct arena *arena,
                       struct table_files *out, struct err *err);
