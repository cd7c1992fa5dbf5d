/* Fetches chosen data blocks in batches, so that a plan of any size runs in bounded memory. */
#include <assert.h>

#include "seek/hfile/scan.h"

#define LARGEST_BATCH (32 * MIB)
#define SMALLEST_BATCH (64 * KIB)

/* A batch takes at most this part of the budget. A lone file's may grow by STRETCH so as not to
 * cut one merged read in two. */
enum { BUDGET_SHARE = 16, STRETCH = 4 };

/* The wants of one round, each with the chosen block that gets its bytes. */
struct block_batch {
    struct arena arena;
    struct {
        ARRAY_OF(struct want);
    } wants;
    struct {
        ARRAY_OF(struct choice *);
    } choices;
};

static bool add_wants(struct block_batch *batch, const struct scan *scan, size_t first, size_t end,
                      struct err *err) {
    for (size_t i = first; i < end; i++) {
        struct choice *choice = &scan->chosen.items[i];
        if (!choice->decoded &&
            !(arena_push(&batch->arena, &batch->wants, want_choice(scan, choice, PURPOSE_DATA)) &&
              arena_push(&batch->arena, &batch->choices, choice)))
            return arena_ok(&batch->arena, err);
    }
    return true;
}

bool plan_reads(struct seek *seek, const struct scan *scan, size_t first, size_t end,
                struct ranges *reads, struct err *err) {
    struct block_batch batch = {.arena.budget = seek->store->budget};
    bool ok = add_wants(&batch, scan, first, end, err) &&
              store_plan(seek->store, batch.wants.items, batch.wants.count, reads, err);
    arena_free(&batch.arena);
    return ok;
}

void find_cached_blocks(struct seek *seek, struct scan *scan, size_t end) {
    for (; scan->cache_checked < end; scan->cache_checked++) {
        struct choice *choice = &scan->chosen.items[scan->cache_checked];
        struct want source = want_choice(scan, choice, PURPOSE_DATA);
        choice->decoded = (struct block *)store_get_decoded(seek->store, &source, FORM_DATA_BLOCK);
    }
}

/* The end of the longest run of unloaded blocks that fits `size` stored bytes. The run has at
 * least one block, however large. */
static size_t end_after(const struct scan *scan, uint64_t size) {
    size_t end = scan->loaded + 1;
    for (uint64_t sum = range_size(scan->chosen.items[scan->loaded].range);
         end < scan->chosen.count; end++)
        if ((sum += range_size(scan->chosen.items[end].range)) > size)
            break;
    return end;
}

/* Moves `*end` to a boundary between the reads that the store would make, the last one within
 * `allowance` bytes, holes included. Batches then make the same reads as one plan would. */
static bool cut_between_reads(struct seek *seek, struct scan *scan, uint64_t allowance, size_t *end,
                              struct err *err) {
    size_t horizon = seek->count == 1 ? end_after(scan, STRETCH * allowance) : *end;
    struct ranges reads = {0};
    if (!plan_reads(seek, scan, scan->loaded, horizon, &reads, err)) {
        array_free(&reads);
        return false;
    }
    const struct choice *choices = scan->chosen.items;
    uint64_t base = scan->window.offset, cut = base + choices[*end - 1].range.end;
    scan->batch_size = 0;
    for (size_t i = 0; i < reads.count && reads.items[i].start < cut; i++) {
        struct range read = reads.items[i];
        bool fits = i == 0 || scan->batch_size + range_size(read) <= allowance;
        cut = fits ? max_u64(cut, read.end) : read.start;
        scan->batch_size += fits ? range_size(read) : 0;
    }
    array_free(&reads);
    for (*end = scan->loaded + 1; *end < horizon && base + choices[*end].range.start < cut;)
        ++*end;
    return true;
}

static bool add_share(struct seek *seek, struct block_batch *batch, struct scan *scan,
                      uint64_t allowance, bool use_cache, struct err *err) {
    const struct choice *choices = scan->chosen.items;
    size_t first = scan->loaded, end = end_after(scan, allowance);
    if (use_cache)
        find_cached_blocks(seek, scan, end);
    scan->batch_size = choices[scan->chosen.count - 1].range.end - choices[first].range.start;
    bool surely_fits = scan->batch_size <= allowance || first + 1 == scan->chosen.count;
    if (!surely_fits && !cut_between_reads(seek, scan, allowance, &end, err))
        return false;
    if (use_cache)
        find_cached_blocks(seek, scan, end);
    for (; scan->loaded < end; scan->loaded++)
        scan->unloaded_size -= range_size(choices[scan->loaded].range);
    return add_wants(batch, scan, first, end, err);
}

/* How much has been fetched and how much is left, over all files of a seek. */
struct fetch_progress {
    uint64_t limit;    /* For one batch. */
    uint64_t held;     /* By batches that are not used up. */
    uint64_t unloaded; /* Still to fetch. */
    size_t active;
};

static struct fetch_progress measure_progress(const struct seek *seek) {
    const struct budget *budget = seek->store->budget;
    uint64_t limit = budget ? min_u64(budget->limit / BUDGET_SHARE, LARGEST_BATCH) : LARGEST_BATCH;
    struct fetch_progress progress = {.limit =
                                          max_u64(budget_portion(budget, limit), SMALLEST_BATCH)};
    for (const struct scan *scan = seek->scans; scan < seek->scans + seek->count; scan++) {
        progress.held += scan->used < scan->loaded ? scan->batch_size : 0;
        progress.unloaded += scan->unloaded_size;
        progress.active += scan->is_active;
    }
    return progress;
}

/* How many bytes of the next batch go to this file. A share in proportion to what it has left makes
 * the files of a merge need their next batch at the same time, and so in one round. If the caller
 * turns out to read only a few files, those divide the whole batch between them. */
static uint64_t allowance_of(const struct seek *seek, const struct scan *scan,
                             const struct fetch_progress *progress) {
    double proportion = (double)scan->unloaded_size / (double)progress->unloaded;
    size_t sharers = scan->is_active && scan->loaded > 0 ? progress->active : seek->count;
    return max_u64((uint64_t)(proportion * (double)progress->limit) + 1,
                   progress->limit / max_u64(sharers, 1));
}

static bool fill_batch(struct seek *seek, struct block_batch *batch, struct scan *first,
                       bool use_cache, struct err *err) {
    struct fetch_progress progress = measure_progress(seek);
    for (size_t i = 0; i < seek->count; i++) {
        struct scan *scan = &seek->scans[((size_t)(first - seek->scans) + i) % seek->count];
        if (scan->used < scan->loaded || scan->loaded == scan->chosen.count)
            continue;
        if (!add_share(seek, batch, scan, allowance_of(seek, scan, &progress), use_cache, err))
            return false;
        progress.held += scan->batch_size;
        /* Other files are fetched ahead only if the first one needs a read anyway. */
        if (batch->wants.count == 0 || progress.held > 2 * progress.limit)
            break;
    }
    return true;
}

bool load_batch(struct seek *seek, struct scan *scan, bool use_cache, struct err *err) {
    assert(scan->used == scan->loaded && scan->loaded < scan->chosen.count);
    struct block_batch batch = {.arena.budget = seek->store->budget};
    bool ok = fill_batch(seek, &batch, scan, use_cache, err) &&
              store_read(seek->store, batch.wants.items, batch.wants.count, err);
    for (size_t i = 0; ok && i < batch.wants.count; i++)
        batch.choices.items[i]->stored = batch.wants.items[i].got;
    arena_free(&batch.arena);
    return ok;
}
