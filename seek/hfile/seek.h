/* Finds selected records in any number of HFiles. It works breadth-first: each round (tails, root
 * indexes, an index level, a batch of data) is one store_read() for all files together.
 *
 * A seek belongs to one request and one thread at a time. After a failure, only free it. */
#pragma once

#include "base/step.h"
#include "seek/hfile/hfile.h"
#include "seek/selector.h"

struct seek_target {
    struct hfile_window window;
    const struct selector *selector; /* Sealed. Borrowed until the seek is freed. */
};

/* These differ only in a file that its writer did not sort by bytes. */
enum seek_order {
    IN_FILE_ORDER,
    IN_KEY_ORDER,     /* Ascending, for a merge. Refuses a file where that cannot be had. */
    IN_CHECKED_ORDER, /* File order. Refuses any block that a search for its keys would refuse. */
};

struct record {
    struct bytes key;
    struct bytes value;
    size_t key_index; /* Its position among the selector's exact keys, or NOT_A_KEY. */
};

struct seek;

/* Opens the files, descends their indexes and tells the store which data blocks were chosen; it
 * reads none of those yet. Copies `targets`, which the functions below count from 0. */
struct seek *seek_new(struct store *store, const struct seek_target *targets, size_t count,
                      enum seek_order order, struct err *err);
void seek_free(struct seek *seek); /* Accepts NULL. */

/* Lives as long as the seek. NULL for an optional object that is absent, which has no records. */
struct hfile *seek_file(const struct seek *seek, size_t target);

/* STEP_MORE gives one file's next record, valid until the next call for that same file; equal keys
 * come in file order. STEP_END gives none, and repeats. Files may be taken in any order or side by
 * side: when one runs dry, a batch of bounded size is read for it and for the others. */
enum step seek_next(struct seek *seek, size_t target, struct record *record, struct err *err);

/* For callers that want blocks, not records. Ranges are offsets in the object. */

/* Appends the chosen data blocks and, unless `reads` is NULL, the reads that taking their records
 * would make now. */
bool seek_plan(struct seek *seek, size_t target, struct ranges *blocks, struct ranges *reads,
               struct err *err);

/* Like seek_next(), and not to be mixed with it: the next chosen block as it is stored, with its
 * checksums verified. */
enum step seek_next_block(struct seek *seek, size_t target, struct range *range,
                          struct bytes *stored, struct err *err);
