/* Questions about the past: the slices at an instant, and those that changed after one. */
#pragma once

#include "lake/hudi/commit.h"

struct commit_history {
    struct table *table;
    struct bytes as_of; /* Empty if it was not asked for, or if no commit is later. */
    struct bytes since; /* Empty if it was not asked for. */
    struct bytes since_completed;
    struct commits witnesses;    /* They name the files that the table had at `as_of`. */
    struct commits appends;      /* Version 6 delta commits after `since`. */
    struct commits later_writes; /* Version 6 instants that wrote logs after `as_of`. */
};

/* Whether the table has a commit after `time`. */
bool history_goes_on_after(const struct snapshot *snapshot, struct bytes time);

/* Either time may be empty. Close it after a failure too; a zeroed one may be closed. */
bool history_open(struct commit_history *history, struct table *table, struct bytes as_of,
                  struct bytes since, struct err *err);
void history_close(struct commit_history *history);

/* These add what may have been cleaned since `as_of`, so that its absence is noticed. The second
 * also takes out the version 6 logs that were begun later. */
bool history_add_partitions(const struct commit_history *history, struct arena *arena,
                            struct names *partitions, struct err *err);
bool history_add_files(const struct commit_history *history, const struct names *partitions,
                       struct arena *arena, struct table_files *files, struct err *err);

/* Refuses slices that need a cleaned file, and drops those that have not changed after `since`. */
bool history_filter(const struct commit_history *history, struct file_slices *slices,
                    struct err *err);
