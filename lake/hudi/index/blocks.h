/* Which log blocks of a slice apply, and in what order. */
#pragma once

#include "lake/hudi/index/log_file.h"
#include "lake/hudi/index/route.h"

struct applied_block {
    const struct log_block *block; /* An HFile or deletes. */
    const struct table_file *log;
    struct object *object;
};

struct applied_blocks {
    ARRAY_OF(struct applied_block); /* Oldest first. */
    bool cancels_commit; /* A rollback block cancels an instant that both timelines have. */
};

/* Walks the logs of all `slices` together, and fills in one list for each, in `arena`. A torn block
 * that may hold committed data is ERR_CORRUPT. */
bool blocks_find(struct table *table, const struct table_index *index,
                 const struct file_slice *const *slices, size_t count, struct arena *arena,
                 struct applied_blocks *out, struct err *err);

/* For a request that will read the files index, after running `first` unless that is NULL. If the
 * table is cold, this walks the logs and fetches the base files' tails for both in the same rounds,
 * together with whatever else is expected. */
bool blocks_prefetch(struct table *table, const struct index_query *first, struct err *err);
