/* With schema on read, a column has an id and may change its name. Statistics and indexes go by the
 * name that it had when a file was written, so a name that has been used twice misleads them. */
#pragma once

#include "lake/hudi/columns.h"

/* Fills in `has_changed` and `named_since`. The history is read once for each snapshot. If it
 * cannot be understood, every column counts as changed just now. */
bool schema_history_describe(struct table *table, struct column *columns, size_t count,
                             struct err *err);
