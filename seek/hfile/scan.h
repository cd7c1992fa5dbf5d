/* The inside of a seek. Its stages are a file each: choose.c finds the blocks, bloom_pruning.c
 * drops some of them, batch.c fetches the rest, and seek.c turns them into records. */
#pragma once

#include "base/arena_array.h"
#include "seek/hfile/block.h"
#include "seek/hfile/seek.h"

/* A block that may hold selected keys: an index block during the descent, then a data block. */
struct choice {
    struct range range;     /* From the HFile's start. */
    struct bytes low, high; /* The least and greatest key that the index allows in it. `high.ptr`
                               is NULL if there is no greatest. */
    /* Once the block is fetched, and until it is used, one of these two is set. */
    struct block *decoded; /* It came from the cache. */
    struct slice stored;   /* It came from a read. */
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
     * fetched, and the cache has been asked for those before `cache_checked`. */
    size_t used, loaded, cache_checked;
    uint64_t unloaded_size; /* Stored bytes from `loaded` on. */
    uint64_t batch_size;    /* Bytes that its last batch holds. */
    bool is_active;         /* Its records are being taken. */

    struct block *block; /* The block that records come from. */
    size_t cell;         /* The next cell of `block` to look at. */
    size_t selected_end; /* Cells before this lie in a selected range, so they need no test. */
    struct selector_walk walk;
    struct slice stored; /* What seek_next_block() gave last. */
};

struct seek {
    struct store *store;
    enum seek_order order;
    bool caches_blocks; /* It offers the data blocks that it decodes to the cache. */
    struct arena arena;
    struct {
        ARRAY_OF(struct block *);
    } index_blocks; /* Held because each choice's `low` and `high` point into them. */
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
bool prune_by_bloom(struct seek *seek, struct scan *scan, struct err *err);

/* Fetches the next blocks of a scan that has used all it had, and in the same round those of
 * other such scans. With `use_cache` a block may arrive decoded. */
bool load_batch(struct seek *seek, struct scan *scan, bool use_cache, struct err *err);

/* Appends the reads that the blocks in [first, end) would cost, if `decoded` does not hold them. */
bool plan_reads(struct seek *seek, const struct scan *scan, size_t first, size_t end,
                struct ranges *reads, struct err *err);

/* Asks the cache for the blocks before `end`, each once. */
void find_cached_blocks(struct seek *seek, struct scan *scan, size_t end);
