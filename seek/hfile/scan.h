/* The inside of a seek. Its stages are a file each: choose.c finds the blocks, sift.c drops some
 * by the bloom filter, batch.c fetches the rest, and seek.c turns them into records. */
#pragma once

#include "base/arena_array.h"
#include "seek/hfile/block.h"
#include "seek/hfile/seek.h"

/* A block that may hold selected keys: an index block during the descent, then a data block. */
struct choice {
    struct range range;     /* From the HFile's start. */
    struct bytes low, high; /* The least and greatest key that the index allows in it. `high.ptr`
                               is NULL if there is no greatest. */
    struct block *decoded;  /* Between a batch and its use it holds this, from the cache, */
    struct slice stored;    /* or this, from a read. */
};

struct choices {
    ARRAY_OF(struct choice);
};

/* One file's share of a seek. */
struct scan {
    struct hfile_window window;
    const struct selector *selector;
    struct hfile *file;

    struct choices chosen;
    bool takes_all;    /* Every block is chosen, without a look at the index's keys. */
    bool checks_order; /* Needed once a block is left out: the answer then rests on the order. */

    /* Positions in `chosen`: blocks before `used` are done with, those before `loaded` have been
     * fetched, and the cache has been asked for those before `recalled`. */
    size_t used, loaded, recalled;
    uint64_t unloaded_size; /* Stored bytes from `loaded` on. */
    uint64_t batch_size;    /* Bytes that its last batch holds. */
    bool is_active;         /* Its records are being taken. */

    struct block *block; /* The block that records come from, */
    size_t cell;         /* and the next cell to look at. */
    size_t selected_end; /* Cells before this are known to be selected, and by no exact key. */
    struct selector_walk walk;
    struct slice stored; /* What seek_next_block() gave last. */
};

struct seek {
    struct store *store;
    enum seek_order order;
    bool keeps_blocks; /* It offers the data blocks that it decodes to the cache. */
    struct arena arena;
    struct {
        ARRAY_OF(struct block *);
    } index_blocks; /* Kept for the keys in `low` and `high`. */
    size_t count;
    struct scan scans[];
};

static inline struct want want_choice(const struct scan *scan, const struct choice *choice,
                                      enum purpose why) {
    return want_within(scan->window, choice->range, why);
}

/* Leaves each scan's data blocks in `chosen`. */
bool choose_blocks(struct seek *seek, struct err *err);

/* Whether a block keeps to the order and the bounds that choosing it relied on. */
bool check_order(const struct scan *scan, const struct choice *choice, const struct rows *rows,
                 struct err *err);

/* Drops the chosen blocks that the bloom filter rules out, where asking it costs no read. */
bool sift_blocks(struct seek *seek, struct scan *scan, struct err *err);

/* Fetches the next blocks of a scan that has used all it had, and in the same round those of
 * other such scans. With `may_recall` a block may arrive decoded. */
bool load_batch(struct seek *seek, struct scan *scan, bool may_recall, struct err *err);

/* Appends the reads that the blocks in [first, end) would cost, if `decoded` does not hold them. */
bool plan_reads(struct seek *seek, const struct scan *scan, size_t first, size_t end,
                struct ranges *reads, struct err *err);

/* Asks the cache for the blocks before `end`, each once. */
void recall_blocks(struct seek *seek, struct scan *scan, size_t end);
