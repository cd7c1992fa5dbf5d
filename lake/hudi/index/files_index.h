/* A table's partitions and files as the `files` index has them. */
#pragma once

#include "lake/hudi/table.h"

/* Appends the partitions' folders, perhaps more than once. The names in the index that differ from
 * their folder's (see partition_folder()) go to `other_names`, in the table's arena. `*found` says
 * whether the index has a list of partitions at all. */
bool files_index_partitions(struct table *table, struct arena *arena, struct names *out,
                            struct names *other_names, bool *found, struct err *err);

/* Puts each partition's files in its own entry of `out`, which starts empty. `partitions` is
 * sorted. `other_names` is NULL if the list of partitions has not been read.
 * Partitions that the index has, or may have, under another name than their folder's go to
 * `misnamed`, sorted. Hudi cuts a letter off their files' names for each stray slash (apache/hudi
 * 10754), so only storage can tell those. */
bool files_index_files(struct table *table, const struct names *partitions,
                       const struct names *other_names, struct arena *arena,
                       struct table_files *out, struct names *misnamed, struct err *err);
