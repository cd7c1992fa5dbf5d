/* Merges one file group of an index into one group of a projection. */
#pragma once

#include "lake/hudi/table.h"
#include "lake/projection/build.h"

bool index_group_write(struct build *build, struct table *table, const struct table_index *index,
                       const struct file_slice *slice, struct err *err);
