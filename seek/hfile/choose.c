/* From keys to data blocks. An index entry stands for the keys from its own up to and including
 * the next entry's: a run of equal keys may start in the block before its separator. So selection
 * can take a block too many, but never one too few. */
#include "seek/hfile/java_order.h"
#include "seek/hfile/scan.h"

/* Work, in bytes of inflating, that is about equal to choosing one block. */
enum { WORK_PER_CHOICE = 64 };

static bool is_within(const struct choice *choice, const struct rows *rows,
                      int (*compare)(struct bytes, struct bytes)) {
    return compare(choice->low, row_at(rows, 0)) <= 0 &&
           (!choice->high.ptr || compare(row_at(rows, rows->count - 1), choice->high) <= 0);
}

bool check_order(const struct scan *scan, const struct choice *choice, const struct rows *rows,
                 struct err *err) {
    if (rows->sorted && is_within(choice, rows, bytes_compare))
        return true;
    /* Java's order is safe too: must_take_all() bypasses the index for any key that it moves. */
    if (scan->file->trailer.is_native && !rows->children &&
        (rows->sorted || rows->sorted_as_java) && is_within(choice, rows, compare_as_java))
        return true;
    return err_set(err, ERR_UNSUPPORTED,
                   "its keys are out of order, so a search could miss some: read the whole file "
                   "with an empty prefix, or write it again with its keys sorted as bytes");
}

static bool orders_disagree(struct bytes a, struct bytes b) {
    return (bytes_compare(a, b) < 0) != (compare_as_java(a, b) < 0);
}

/* Whether a selected key would be in another block had the writer sorted as Java does. */
static bool java_order_matters(const struct hfile *file, const struct selector *selector) {
    const struct rows *root = &file->root;
    for (size_t i = 0; i < selector->keys.count; i++) {
        struct bytes key = selector->keys.items[i];
        size_t after = rows_search(root, 0, key);
        if ((after > 0 && orders_disagree(key, row_at(root, after - 1))) ||
            orders_disagree(key, after < root->count ? row_at(root, after) : file->last_row))
            return true;
    }
    for (size_t i = 0; i < selector->ranges.count; i++)
        if (may_sort_differently_in_java(selector->ranges.items[i].from) ||
            may_sort_differently_in_java(selector->ranges.items[i].to))
            return true;
    return false;
}

static bool must_take_all(const struct hfile *file, const struct selector *selector) {
    const struct key_range *ranges = selector->ranges.items;
    bool selects_all = selector->ranges.count > 0 && ranges[0].from.len == 0 && ranges[0].endless;
    return selects_all || !file->index_is_sorted ||
           (file->index_may_be_java && java_order_matters(file, selector));
}

/* The first entry from `entry` on that may hold a selected key, or `count`. */
static size_t next_entry(const struct scan *scan, const struct rows *index, struct bytes high,
                         struct selector_walk *walk, size_t entry) {
    if (scan->takes_all || entry == index->count)
        return entry;
    struct bytes next;
    enum selected selected = selector_step(scan->selector, walk, row_at(index, entry), &next);
    if (selected == SELECTED_HERE)
        return entry;
    if (selected == SELECTED_NEVER || (high.ptr && bytes_compare(next, high) > 0))
        return index->count;
    return rows_search(index, entry + 1, next) - 1;
}

/* Appends to the scan's choices from an index block that holds no key above `high`. */
static bool choose_from(struct seek *seek, struct scan *scan, const struct rows *index,
                        struct bytes high, struct err *err) {
    struct choices *chosen = &scan->chosen;
    size_t before = chosen->count;
    struct selector_walk walk = {0};
    for (size_t entry = 0; (entry = next_entry(scan, index, high, &walk, entry)) < index->count;
         entry++) {
        struct choice choice = {
            .range = index->children[entry],
            .low = row_at(index, entry),
            .high = entry + 1 < index->count ? row_at(index, entry + 1) : high,
        };
        if (chosen->count > 0 && chosen->items[chosen->count - 1].range.end > choice.range.start)
            return err_set(err, ERR_CORRUPT, "it points back to an earlier index block's children");
        if (!store_allow_work(seek->store, WORK_PER_CHOICE, err))
            return false;
        if (!arena_push(&seek->arena, chosen, choice))
            return arena_ok(&seek->arena, err);
    }
    scan->checks_order |= chosen->count - before < index->count;
    return true;
}

static bool choose_from_root(struct seek *seek, struct scan *scan, struct err *err) {
    const struct hfile *file = scan->file;
    if (!file || selector_is_empty(scan->selector))
        return true;
    if (seek->order == IN_KEY_ORDER && !file->root.sorted)
        return err_set(err, ERR_UNSUPPORTED,
                       "its blocks are out of order, so it cannot be read in key order: write it "
                       "again with its keys sorted as bytes");
    scan->takes_all = must_take_all(file, scan->selector);
    return choose_from(seek, scan, &file->root, file->last_row, err);
}

/* Whether, `level` steps below the root, the scan's choices are still index blocks. */
static bool is_descending(const struct scan *scan, unsigned level) {
    return scan->chosen.count > 0 && level < scan->file->trailer.index_levels;
}

/* Gives each chosen index block of every file its `decoded` or its `stored`, in one round. */
static bool fetch_level(struct seek *seek, unsigned level, struct err *err) {
    struct {
        ARRAY_OF(struct want);
    } wants = {0};
    for (struct scan *scan = seek->scans; scan < seek->scans + seek->count; scan++) {
        for (size_t i = 0; is_descending(scan, level) && i < scan->chosen.count; i++) {
            struct choice *choice = &scan->chosen.items[i];
            struct want want = want_choice(scan, choice, PURPOSE_INDEX);
            choice->decoded =
                (struct block *)store_get_decoded(seek->store, &want, FORM_INDEX_BLOCK);
            if (!choice->decoded && !arena_push(&seek->arena, &wants, want))
                return arena_ok(&seek->arena, err);
        }
    }
    if (!store_read(seek->store, wants.items, wants.count, err))
        return false;
    size_t next = 0;
    for (struct scan *scan = seek->scans; scan < seek->scans + seek->count; scan++)
        for (size_t i = 0; is_descending(scan, level) && i < scan->chosen.count; i++)
            if (!scan->chosen.items[i].decoded && next < wants.count)
                scan->chosen.items[i].stored = wants.items[next++].got;
    return true;
}

static bool choose_below(struct seek *seek, struct scan *scan, struct choice *parent, bool is_leaf,
                         struct err *err) {
    if (!parent->decoded) {
        parent->decoded =
            block_decode_index(seek->store, scan->file, parent->stored.bytes, is_leaf, err);
        if (!parent->decoded)
            return false;
        struct want source = want_choice(scan, parent, PURPOSE_INDEX);
        store_put_decoded(seek->store, &source, FORM_INDEX_BLOCK, &parent->decoded->shared);
    }
    if (!arena_push(&seek->arena, &seek->index_blocks, parent->decoded))
        return arena_ok(&seek->arena, err);
    shared_retain(&parent->decoded->shared);
    const struct rows *index = &parent->decoded->rows;
    bool order_matters = !scan->takes_all || scan->checks_order;
    return (!order_matters || check_order(scan, parent, index, err)) &&
           choose_from(seek, scan, index, parent->high, err);
}

/* Replaces the scan's index blocks with their chosen children. */
static bool descend(struct seek *seek, struct scan *scan, unsigned level, struct err *err) {
    struct choices parents = scan->chosen;
    scan->chosen = (struct choices){0};
    bool is_leaf = level + 1 == scan->file->trailer.index_levels, ok = true;
    for (struct choice *parent = parents.items; parent < parents.items + parents.count; parent++) {
        if (ok && !choose_below(seek, scan, parent, is_leaf, err))
            ok = hfile_blame_block(scan->window, "index", parent->range, err);
        block_release(parent->decoded);
        slice_release(&parent->stored);
    }
    return ok;
}

static bool any_is_descending(const struct seek *seek, unsigned level) {
    for (size_t i = 0; i < seek->count; i++)
        if (is_descending(&seek->scans[i], level))
            return true;
    return false;
}

bool choose_blocks(struct seek *seek, struct err *err) {
    struct scan *end = seek->scans + seek->count;
    for (struct scan *scan = seek->scans; scan < end; scan++)
        if (!choose_from_root(seek, scan, err))
            return hfile_blame(scan->window, err);
    for (unsigned level = 1; any_is_descending(seek, level); level++) {
        if (!fetch_level(seek, level, err))
            return false;
        for (struct scan *scan = seek->scans; scan < end; scan++)
            if (is_descending(scan, level) && !descend(seek, scan, level, err))
                return false;
    }
    return true;
}
