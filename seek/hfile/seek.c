#include <assert.h>

#include "seek/hfile/scan.h"

/* Work, in bytes of inflating, that is about equal to passing on one record. */
enum { WORK_PER_RECORD = 32 };

/* Past this many stored bytes a seek is a scan. Its decoded blocks would push those of point
 * lookups out of the cache, and faulting in fresh memory for each costs nearly as much as inflating
 * it. */
#define LARGEST_CACHED_PLAN (16 * MIB)

static bool open_files(struct seek *seek, struct err *err) {
    struct hfile_window *windows = arena_alloc(&seek->arena, seek->count, sizeof *windows);
    struct hfile **files = arena_alloc(&seek->arena, seek->count, sizeof *files);
    if (!windows || !files)
        return arena_ok(&seek->arena, err);
    for (size_t i = 0; i < seek->count; i++)
        windows[i] = seek->scans[i].window;
    if (!hfile_open(seek->store, windows, seek->count, files, err))
        return false;
    for (size_t i = 0; i < seek->count; i++)
        seek->scans[i].file = files[i];
    return true;
}

static bool settle_selection(struct seek *seek, struct err *err) {
    uint64_t blocks = 0, bytes = 0;
    for (struct scan *scan = seek->scans; scan < seek->scans + seek->count; scan++) {
        if (!prune_by_bloom(seek, scan, err))
            return false;
        for (size_t i = 0; i < scan->chosen.count; i++)
            scan->unloaded_size += range_size(scan->chosen.items[i].range);
        blocks += scan->chosen.count;
        bytes += scan->unloaded_size;
    }
    seek->caches_blocks = bytes <= LARGEST_CACHED_PLAN;
    store_select(seek->store, blocks, bytes);
    return true;
}

struct seek *seek_new(struct store *store, const struct seek_target *targets, size_t count,
                      enum seek_order order, struct err *err) {
    struct seek *seek = malloc(sizeof *seek + count * sizeof *seek->scans);
    if (!seek) {
        (void)err_no_memory(err);
        return NULL;
    }
    *seek = (struct seek){
        .store = store, .order = order, .arena.budget = store->budget, .count = count};
    for (size_t i = 0; i < count; i++)
        seek->scans[i] = (struct scan){.window = targets[i].window,
                                       .selector = targets[i].selector,
                                       .checks_order = order == IN_CHECKED_ORDER};
    if (open_files(seek, err) && choose_blocks(seek, err) && settle_selection(seek, err))
        return seek;
    seek_free(seek);
    return NULL;
}

void seek_free(struct seek *seek) {
    if (!seek)
        return;
    for (struct scan *scan = seek->scans; scan < seek->scans + seek->count; scan++) {
        for (size_t i = scan->used; i < scan->chosen.count; i++) {
            block_release(scan->chosen.items[i].decoded);
            slice_release(&scan->chosen.items[i].stored);
        }
        block_release(scan->block);
        slice_release(&scan->stored);
        hfile_release(scan->file);
    }
    for (size_t i = 0; i < seek->index_blocks.count; i++)
        block_release(seek->index_blocks.items[i]);
    arena_free(&seek->arena);
    free(seek);
}

struct hfile *seek_file(const struct seek *seek, size_t target) {
    return seek->scans[target].file;
}

/* Makes sure that the scan's next block has been fetched, if there is one. */
static enum step await_block(struct seek *seek, struct scan *scan, bool use_cache,
                             struct err *err) {
    scan->is_active = scan->used < scan->chosen.count;
    if (!scan->is_active)
        return STEP_END;
    return scan->used < scan->loaded || load_batch(seek, scan, use_cache, err) ? STEP_MORE
                                                                               : STEP_FAILED;
}

static bool decode_choice(struct seek *seek, const struct scan *scan, struct choice *choice,
                          struct err *err) {
    if (choice->decoded)
        return true;
    choice->decoded = block_decode_data(seek->store, scan->file, choice->stored.bytes, err);
    if (!choice->decoded)
        return false;
    slice_release(&choice->stored);
    struct want source = want_choice(scan, choice, PURPOSE_DATA);
    if (seek->caches_blocks)
        store_put_decoded(seek->store, &source, FORM_DATA_BLOCK, &choice->decoded->shared);
    return true;
}

/* Sorts a block whose cells are out of order. A block that overlaps the one before is refused,
 * since that one's records have already been given out. */
static bool put_in_key_order(struct seek *seek, const struct block *previous, struct choice *choice,
                             struct err *err) {
    if (!choice->decoded->rows.sorted) {
        struct block *sorted = block_sorted_copy(seek->store, choice->decoded, err);
        if (!sorted)
            return false;
        block_release(choice->decoded);
        choice->decoded = sorted;
    }
    if (previous && bytes_compare(row_at(&previous->rows, previous->rows.count - 1),
                                  row_at(&choice->decoded->rows, 0)) > 0)
        return err_set(err, ERR_UNSUPPORTED,
                       "its keys are out of order with the block before, so the file cannot be "
                       "read in key order: write it again with its keys sorted as bytes");
    return true;
}

static void leave_block(struct scan *scan) {
    block_release(scan->block);
    scan->block = NULL;
    scan->selected_end = 0;
}

static bool is_all_selected(const struct selector *selector, const struct rows *rows) {
    return selector->ranges.count > 0 && rows->sorted &&
           selector_spans(selector, row_at(rows, 0), row_at(rows, rows->count - 1));
}

static bool enter_block(struct seek *seek, struct scan *scan, struct err *err) {
    struct choice *choice = &scan->chosen.items[scan->used];
    /* Freeing the last block first lets the next one reuse its memory, which is still in the CPU's
     * cache. A read in key order must hold it a little longer, to compare the two. */
    if (seek->order != IN_KEY_ORDER)
        leave_block(scan);
    bool ok = decode_choice(seek, scan, choice, err) &&
              (!scan->checks_order || check_order(scan, choice, &choice->decoded->rows, err)) &&
              (seek->order != IN_KEY_ORDER || put_in_key_order(seek, scan->block, choice, err));
    if (!ok)
        return hfile_blame_block(scan->window, "data", choice->range, err);
    leave_block(scan);
    scan->block = choice->decoded;
    scan->cell = 0;
    scan->selected_end =
        is_all_selected(scan->selector, &scan->block->rows) ? scan->block->rows.count : 0;
    scan->walk = (struct selector_walk){0};
    scan->used++;
    /* A block in disorder has each of its cells looked up in the selector. */
    return scan->block->rows.sorted ||
           store_allow_work(seek->store, scan->block->rows.count * WORK_PER_RECORD, err);
}

/* Moves to the block's next selected cell. The block and the selector each skip ahead to the
 * other's next key, so the cost follows the smaller of the two. */
static bool find_cell(struct scan *scan) {
    const struct rows *rows = &scan->block->rows;
    while (scan->cell < rows->count) {
        if (!rows->sorted)
            scan->walk = (struct selector_walk){0};
        struct bytes next;
        enum selected selected =
            selector_step(scan->selector, &scan->walk, row_at(rows, scan->cell), &next);
        if (selected == SELECTED_HERE)
            return true;
        if (!rows->sorted)
            scan->cell++;
        else if (selected == SELECTED_LATER)
            scan->cell = rows_search(rows, scan->cell + 1, next);
        else
            scan->cell = rows->count;
    }
    return false;
}

static enum step find_record(struct seek *seek, struct scan *scan, struct err *err) {
    while (!scan->block || !find_cell(scan)) {
        enum step step = await_block(seek, scan, true, err);
        if (step == STEP_END)
            leave_block(scan);
        if (step != STEP_MORE)
            return step;
        if (!enter_block(seek, scan, err))
            return STEP_FAILED;
    }
    return STEP_MORE;
}

enum step seek_next(struct seek *seek, size_t target, struct record *record, struct err *err) {
    assert(target < seek->count);
    struct scan *scan = &seek->scans[target];
    enum step step = scan->cell < scan->selected_end ? STEP_MORE : find_record(seek, scan, err);
    if (step != STEP_MORE)
        return step;
    *record = (struct record){
        .key = row_at(&scan->block->rows, scan->cell),
        .value = block_value(scan->block, scan->cell),
        .key_index = scan->walk.on_key ? scan->walk.key : NOT_A_KEY,
    };
    scan->cell++;
    uint64_t work = WORK_PER_RECORD + record->key.len + record->value.len;
    return store_allow_work(seek->store, work, err) ? STEP_MORE : STEP_FAILED;
}

enum step seek_next_block(struct seek *seek, size_t target, struct range *range,
                          struct bytes *stored, struct err *err) {
    assert(target < seek->count);
    struct scan *scan = &seek->scans[target];
    slice_release(&scan->stored);
    enum step step = await_block(seek, scan, false, err);
    if (step != STEP_MORE)
        return step;
    const struct choice *choice = &scan->chosen.items[scan->used++];
    scan->stored = choice->stored;
    *range = want_choice(scan, choice, PURPOSE_DATA).range;
    *stored = scan->stored.bytes;

    struct envelope envelope;
    if (store_allow_work(seek->store, stored->len, err) &&
        envelope_open_exactly(scan->file->trailer.wrapping, *stored, MAGIC_DATA, &envelope, err))
        return STEP_MORE;
    hfile_blame_block(scan->window, "data", choice->range, err);
    return STEP_FAILED;
}

bool seek_plan(struct seek *seek, size_t target, struct ranges *blocks, struct ranges *reads,
               struct err *err) {
    assert(target < seek->count);
    struct scan *scan = &seek->scans[target];
    for (size_t i = 0; i < scan->chosen.count; i++)
        if (!array_push(blocks, want_choice(scan, &scan->chosen.items[i], PURPOSE_DATA).range))
            return err_no_memory(err);
    if (!reads)
        return true;
    find_cached_blocks(seek, scan, scan->chosen.count);
    return plan_reads(seek, scan, scan->loaded, scan->chosen.count, reads, err);
}
