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
        struct shared *decoded = store_recall(store, &source, FORM_DATA_BLOCK);
        if (!decoded)
            return false;
        shared_release(decoded);
    }
    return true;
}

/* The text of a filter that is damaged or too full to help is left empty. */
static bool inflate_filter(struct store *store, const struct hfile *file, struct bytes stored,
                           struct text *base64, struct err *err) {
    struct err damage = {0};
    struct envelope envelope;
    if (!store_allow_work(store, stored.len, err))
        return false;
    if (!envelope_open_exactly(file->trailer.wrapping, stored, MAGIC_META, &envelope, &damage) ||
        envelope.plain_size * BITS_PER_BASE64_DIGIT / USEFUL_BITS_PER_KEY <
            file->trailer.cell_count)
        return true;
    if (!store_allow_work(store, 2 * envelope.plain_size, err))
        return false;
    uint8_t *room = text_room(base64, envelope.plain_size);
    if (room && codec_decode(file->trailer.wrapping.codec, envelope.payload, room,
                             envelope.plain_size, &damage))
        base64->len = envelope.plain_size;
    return text_ok(base64, err);
}

static struct bloom *read_filter(struct store *store, const struct hfile *file, struct want *source,
                                 struct err *err) {
    if (!store_read(store, source, 1, err))
        return NULL;
    struct bytes type;
    hfile_info(file, INFO_BLOOM_TYPE, &type);
    struct text base64 = {.budget = store->budget};
    struct bloom *bloom = NULL;
    if (inflate_filter(store, file, source->got.bytes, &base64, err))
        bloom = bloom_decode(type, text_bytes(&base64), store->budget, err);
    if (bloom)
        store_keep(store, source, FORM_BLOOM, &bloom->shared);
    text_free(&base64);
    slice_release(&source->got);
    return bloom;
}

/* Leaves `*bloom` NULL if the filter would have to be fetched. */
static bool filter_at_hand(struct store *store, const struct scan *scan, struct bloom **bloom,
                           struct err *err) {
    struct want source = want_within(scan->window, scan->file->bloom, PURPOSE_INDEX);
    *bloom = (struct bloom *)store_recall(store, &source, FORM_BLOOM);
    if (*bloom)
        return true;
    struct ranges reads = {0};
    bool ok = store_plan(store, &source, 1, &reads, err);
    if (ok && reads.count == 0)
        ok = (*bloom = read_filter(store, scan->file, &source, err)) != NULL;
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
    scan->skips_blocks |= kept < chosen->count;
    chosen->count = kept;
}

bool sift_blocks(struct seek *seek, struct scan *scan, struct err *err) {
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
