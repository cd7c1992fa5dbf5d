/* The blocks of log files, found with a few ranged reads. */
#pragma once

#include "lake/hudi/table.h"

enum log_block_kind {
    BLOCK_HFILE,
    BLOCK_DELETES,
    BLOCK_ROLLBACK,
    BLOCK_FOREIGN, /* Sound, but of a kind that a metadata table should not have. */
    BLOCK_TORN,
};

struct log_block {
    enum log_block_kind kind;
    struct bytes instant;   /* Empty only in a torn block, if its header is lost too. */
    struct bytes target;    /* The instant that a rollback cancels. */
    struct bytes compacted; /* The instants that it stands in for, with commas between. */
    struct range content;
};

/* Immutable and shared. */
struct log_file {
    struct shared shared;
    struct {
        ARRAY_OF(struct log_block);
    } blocks;
    struct arena arena;
};

/* Walks all the objects, whose sizes are known, side by side, and gives a reference to each in
 * `files`. On failure all are NULL. The ends of embedded HFiles stay at hand in the store. */
bool log_files_read(struct table *table, struct object *const *objects, size_t count,
                    struct log_file **files, struct err *err);
void log_files_release(struct log_file **files, size_t count);

/* The same for one file that is taken out of its table. NULL on failure. */
struct log_file *log_file_read(struct store *store, struct object *object, struct err *err);

/* Reads the first bytes of an object, which also tells its size, to see whether it is a log. */
bool log_file_recognize(struct store *store, struct object *object, bool *is_log, struct err *err);

/* The keys that a delete block removes. Immutable and shared. */
struct deletes {
    struct shared shared;
    struct names keys; /* Sorted. */
    struct arena arena;
};

/* Copies what it needs of the block's content. */
struct deletes *deletes_parse(struct bytes content, struct budget *budget, struct err *err);

static inline void deletes_release(struct deletes *deletes) {
    shared_release(deletes ? &deletes->shared : NULL);
}
