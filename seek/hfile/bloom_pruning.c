/* Uses the bloom filter where it can only save: when the filter is at hand and a chosen block is
 * not. Fetching it would cost a call, and often more bytes than a block, on a guess that keys are
 * absent. */
#include "seek/hfile/bloom.h"
#include "seek/hfile/scan.h"

/* With fewer bits for each key, Hudi's 30 hashes pass most absent keys. */
enum { USEFUL_BITS_PER_KEY = 12, BITS_PER_BASE64_DIGIT = 6, WORK_PER_KEY = 256 };

/* The decoded blocks are only looked for: asking as PURPOSE_INDEX keeps that off the meter. */
static bool all_are_cached(struct store *store, const struct scan *scan) {
    for (size_t i = 0; i < scan->chosen.count; i++) {
        struct want source = want_choice(scan, &scan->chosen.items[i], PURPOSE_INDEX);
        struct shared *decoded = store_get_decoded(store, &source, FORM_DATA_BLOCK);
        if (!decoded)
            return false;
        shared_release(decoded);
    }
    return true;
}

/* A filter that is damaged or too full is passed over; the answer does not need it. */
static bool is_worth_decoding(const struct hfile *file, struct bytes stored) {
    struct err ignored = {0};
    struct envelope envelope;
    return envelope_open_exactly(file->trailer.wrapping, stored, MAGIC_META, &envelope, &ignored) &&
           envelope.plain_size * BITS_PER_BASE64_DIGIT / USEFUL_BITS_PER_KEY >=
               file->trailer.cell_count;
}

static bool read_filter(struct store *store, const struct hfile *file, struct want *source,
                        struct bloom **bloom, struct err *err) {
    if (!store_allow_work(store, range_size(source->range), err) ||
        !store_read(store, source, 1, err))
        return false;
    bool ok = !is_worth_decoding(file, source->got.bytes) ||
              (*bloom = block_decode_bloom(store, file, source->got.bytes, err)) != NULL;
    if (*bloom)
        store_put_decoded(store, source, FORM_BLOOM, &(*bloom)->shared);
    slice_release(&source->got);
    if (!ok && err->kind == ERR_CORRUPT) {
        err_clear(err);
        return true;
    }
    return ok;
}

/* Leaves `*bloom` NULL if the filter would have to be fetched, or is of no use. */
static bool filter_at_hand(struct store *store, const struct scan *scan, struct bloom **bloom,
                           struct err *err) {
    struct want source = want_within(scan->window, scan->file->bloom, PURPOSE_INDEX);
    *bloom = (struct bloom *)store_get_decoded(store, &source, FORM_BLOOM);
    if (*bloom)
        return true;
    struct ranges reads = {0};
    bool ok = store_plan(store, &source, 1, &reads, err);
    if (ok && reads.count == 0)
        ok = read_filter(store, scan->file, &source, bloom, err);
    array_free(&reads);
    return ok;
}

static bool may_hold_a_key(const struct bloom *bloom, const struct selector *selector,
                           const struct choice *choice, struct selector_walk *walk) {
    struct bytes next;
    selector_step(selector, walk, choice->low, &next);
    for (size_t i = walk->key; i < selector->keys.count; i++) {
        struct bytes key = selector->keys.items[i];
        if (choice->high.ptr && bytes_compare(key, choice->high) > 0)
            break;
        if (bloom_may_hold(bloom, key))
            return true;
    }
    return false;
}

static void drop_ruled_out(struct scan *scan, const struct bloom *bloom) {
    struct choices *chosen = &scan->chosen;
    struct selector_walk walk = {0};
    size_t kept = 0;
    for (size_t i = 0; i < chosen->count; i++)
        if (may_hold_a_key(bloom, scan->selector, &chosen->items[i], &walk))
            chosen->items[kept++] = chosen->items[i];
    scan->checks_order |= kept < chosen->count;
    chosen->count = kept;
}

bool prune_by_bloom(struct seek *seek, struct scan *scan, struct err *err) {
    struct store *store = seek->store;
    if (scan->chosen.count == 0 || range_size(scan->file->bloom) == 0 || scan->takes_all ||
        scan->selector->ranges.count > 0 || all_are_cached(store, scan))
        return true;
    struct ranges reads = {0};
    struct bloom *bloom = NULL;
    bool ok = plan_reads(seek, scan, 0, scan->chosen.count, &reads, err) &&
              (reads.count == 0 || filter_at_hand(store, scan, &bloom, err));
    array_free(&reads);
    if (!bloom)
        return ok;
    ok = store_allow_work(store, WORK_PER_KEY * scan->selector->keys.count, err);
    if (ok)
        drop_ruled_out(scan, bloom);
    shared_release(&bloom->shared);
    return ok;
}
