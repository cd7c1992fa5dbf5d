/* The values of partition columns, read from a partition's path. */
#pragma once

#include "lake/hudi/columns.h"
#include "lake/where/where.h"

/* Whether paths hold this column's value in a form that we can read back. */
bool column_is_in_path(const struct table_config *config, const struct column *column);

/* Describes the column's value in this partition as statistics, in as many parts as it may have
 * values: none if the path does not tell. They point into the path or into `arena`.
 * `may_lack_slashes` allows for a value whose last or doubled slashes the folder does not show. */
enum { MAX_PATH_VALUES = 8 };
size_t path_values(const struct table_config *config, const struct column *column,
                   struct bytes partition, bool may_lack_slashes, struct arena *arena,
                   struct column_stats out[static MAX_PATH_VALUES]);
