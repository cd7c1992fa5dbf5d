/* One consistent view of a table: its configuration, both timelines and the slices of its indexes.
 * Requests on any thread share it, so once it is built only its atomic members change. */
#pragma once

#include "lake/hudi/config.h"
#include "lake/hudi/file_slice.h"
#include "lake/hudi/pin.h"

#define FILES_INDEX "files"
#define COLUMN_STATS_INDEX "column_stats"
#define PARTITION_STATS_INDEX "partition_stats"
#define RECORD_INDEX "record_index"
#define SECONDARY_INDEX_PREFIX "secondary_index_"

/* A partition of the metadata table. */
struct table_index {
    struct bytes name;
    const char *folder;                        /* Relative to the base path, with a final slash. */
    const struct index_definition *definition; /* May be NULL. */
    struct file_slices groups; /* By file id, with the ETags and sizes of the listing. */
    struct bytes
        created; /* The time of the empty logs that it began with, if they are still there. */
    atomic_bool is_whole; /* lost_files_check() has found nothing. */
};

struct snapshot {
    struct shared shared;
    _Atomic uint64_t checked_at;      /* The arrival of the last request that found it current. */
    atomic_bool spoiled;              /* One of its files has changed or gone. */
    uint64_t fingerprint;             /* Of the timelines' listings. */
    char commits[COMMITS_DIGITS + 1]; /* See pin_name_commits(). */
    struct bytes properties;
    struct table_config config;
    struct timeline data;
    struct timeline metadata;
    struct table_index *indexes; /* One for each of config.indexes. */

    /* Completed instants of `data` that the metadata table lacks, oldest first. */
    struct names unsynced;          /* Commits. */
    struct names unsynced_removals; /* Cleans, rollbacks and restores. */
    struct names unlogged;          /* Commits whose log is missing from the files index. */

    /* The time of a pending restore or rollback that has left the indexes ahead of the table, or
     * empty. Hudi undoes the table first, and may never get to the metadata table. */
    struct bytes unfinished_undoing;
    struct arena arena;
};

/* NULL if the table has no such index. */
const struct table_index *snapshot_index(const struct snapshot *snapshot, struct bytes name);

/* Whether the metadata table's log blocks of this instant count. The metadata table commits
 * first, so it may hold blocks of a write that the data table has not completed. */
bool snapshot_applies(const struct snapshot *snapshot, struct bytes time);

/* The time of the last restore that reached the metadata table, or empty. A restore erases instants
 * and even some logs there, but then Hudi corrects the files index from a listing of storage. */
struct bytes snapshot_relisted_at(const struct snapshot *snapshot);

/* Fills in what the metadata table lacks, from the rest. */
bool snapshot_find_lag(struct snapshot *snapshot, struct err *err);
