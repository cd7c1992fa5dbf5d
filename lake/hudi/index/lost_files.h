/* Files of an index that its commits name and storage lacks. A listing alone cannot show that a log
 * is gone, and the records before it would pass for current. */
#pragma once

#include "lake/hudi/table.h"

/* Appends those that the current slices need, as paths from the base path, in the table's arena. */
bool lost_files_find(struct table *table, const struct table_index *index, struct names *out,
                     struct err *err);

/* ERR_CORRUPT if there are any. Once an index has passed, this is free for its snapshot. */
bool lost_files_check(struct table *table, const struct table_index *index, struct err *err);

/* Has what the check needs fetched along with the table's next read. */
bool lost_files_expect(struct table *table, const struct table_index *index, struct err *err);
