/* A bootstrap makes a table of existing Parquet files without copying them. Until a file group is
 * rewritten, its base file holds only Hudi's own columns, and a source file the rest. */
#pragma once

#include "lake/hudi/table.h"

/* Sets `bootstrap_file`, in `arena`, in each slice that has such a base file. The slices are
 * ordered by partition. It is ERR_CORRUPT if the bootstrap index lacks one. */
bool bootstrap_find_sources(struct table *table, struct file_slice *slices, size_t count,
                            struct arena *arena, struct err *err);
