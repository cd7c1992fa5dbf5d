/* What completed instants did, from their bodies. */
#pragma once

#include "lake/hudi/table.h"

/* A file or a file group in a partition. */
struct change {
    struct bytes partition;
    struct bytes name;
    uint64_t size;
};

struct changes {
    ARRAY_OF(struct change); /* By partition, then name. */
};

/* Immutable and shared. */
struct commit {
    struct shared shared;
    struct changes written;       /* Files. */
    struct changes new_logs;      /* Logs with no block from before it, or before what it undid. */
    struct changes deleted;       /* Files, by a clean, a rollback or a restore. */
    struct changes replaced;      /* File groups. */
    struct names dropped;         /* Partitions that a clean removed. Sorted. */
    struct names undone;          /* Instants that were rolled back. Sorted. */
    struct bytes oldest_retained; /* A clean kept the table readable from then on. May be empty. */
    struct bytes schema;          /* Of the table. May be empty. */
    bool may_duplicate_keys;      /* It inserted without looking for the keys elsewhere. */
    bool has_external_files;
    bool has_stray_slashes; /* See partition_folder(). The changes have the folders' names. */
    struct arena arena;
};

struct completed {
    const struct instant *instant;
    struct commit *commit;
};

/* Start it zeroed, add instants of one timeline, then read them together. */
struct commits {
    ARRAY_OF(struct completed);
    bool of_metadata; /* They are the metadata table's, not the data table's. */
};

bool commits_add(struct commits *commits, struct table *table, const struct instant *instant,
                 struct err *err);

/* Adds the data table's completed rollbacks and restores. */
bool commits_add_undoings(struct commits *commits, struct table *table, struct err *err);

/* Has the bodies that are not cached fetched along with the table's next read. */
bool commits_expect(struct commits *commits, struct table *table, struct err *err);

/* Reads those that have not been read. */
bool commits_read(struct commits *commits, struct table *table, struct err *err);
void commits_release(struct commits *commits);

/* Once they are read: the body of one instant or NULL, and whether any of them undid `time`. */
const struct commit *commits_find(const struct commits *commits, struct bytes time);
bool commits_undo(const struct commits *commits, struct bytes time);

/* The part of `changes` that is in one partition. */
struct changes changes_in(const struct changes *changes, struct bytes partition);
bool changes_contain(const struct changes *changes, struct bytes partition, struct bytes name);

/* These append copies: of the partitions that have changes, and of one partition's files. */
bool changes_add_partitions(const struct changes *changes, struct arena *arena, struct names *out,
                            struct err *err);
bool changes_add_files(const struct changes *changes, struct bytes partition, bool as_gone,
                       struct arena *arena, struct table_files *out, struct err *err);
