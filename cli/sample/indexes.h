/* The indexes of a generated table. */
#pragma once

#include "cli/progress.h"
#include "cli/sample/index_writer.h"

struct table_plan {
    const char *folder;
    struct model model;
    struct hfile_options layout;
    bool stats; /* Write column_stats and partition_stats. */
};

/* How many records commit 0 writes, about. */
uint64_t indexes_record_count(const struct table_plan *plan);

/* Writes a change commit's log files or, for commit 0, the base files, and adds them to `writes`.
 * `progress` counts records. */
bool indexes_write(const struct table_plan *plan, unsigned commit, struct writes *writes,
                   struct progress *progress, struct err *err);
