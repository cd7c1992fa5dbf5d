#include "lake/hudi/verbs/locate.h"

#include "base/escape.h"
#include "lake/hudi/columns.h"

/* How many items ahead to fetch from memory what an item points to. */
#define AHEAD ((size_t)4)

/* The index has a date as its day number, which is not how people write one. */
static bool spell_value(struct table *table, struct bytes column_name, struct bytes *value,
                        struct err *err) {
    struct arena *arena = &table->arena;
    struct value date;
    struct column column;
    if (bytes_find(bytes_skip(*value, 1), BYTES("-")) == BYTES_NOT_FOUND ||
        !value_parse(*value, VALUE_DATE, arena, &date))
        return true;
    if (!columns_find(table, &column_name, 1, &column, err))
        return false;
    if (column.kind == VALUE_DATE)
        *value = bytes_str(arena_printf(arena, "%lld", (long long)date.integer));
    return arena_ok(arena, err);
}

static bool refuse_column(struct table *table, struct bytes column, struct err *err) {
    const struct snapshot *snapshot = table->snapshot;
    struct names indexed = {0};
    for (size_t i = 0; i < snapshot->config.definitions.count; i++) {
        struct bytes name = snapshot->config.definitions.items[i].column;
        if (secondary_index_on(snapshot, name) && !names_add(&indexed, &table->arena, name, err))
            return false;
    }
    return err_set(err, ERR_INVALID,
                   "the column %s has no secondary index; these have one: %s. hudi=files with "
                   "where takes any column",
                   quoted(column).text, names_join(&indexed).text);
}

bool locate_keys_by_value(struct table *table, struct bytes column, struct names *values,
                          struct selector *keys, struct err *err) {
    const struct table_index *index = secondary_index_on(table->snapshot, column);
    if (!index)
        return refuse_column(table, column, err);
    for (size_t i = 0; i < values->count; i++)
        if (!spell_value(table, column, &values->items[i], err))
            return false;
    return secondary_find_keys(table, index, values, keys, err);
}

static int compare_rows(const void *left, const void *right) {
    const struct located_key *a = left, *b = right;
    return a->key != b->key ? compare_u64(a->key, b->key)
                            : compare_u64((uintptr_t)a->slice, (uintptr_t)b->slice);
}

/* Both lists are in the same order. A location without a slice is in a replaced group. */
static void match_slices(struct locate_cursor *cursor, const struct file_slices *slices) {
    for (size_t i = 0; i < slices->count; i++) {
        const struct file_slice *slice = &slices->items[i];
        struct location place = {.partition = slice->partition, .file_id = slice->file_id};
        for (; cursor->next_location < cursor->locations.count; cursor->next_location++) {
            const struct location *location = &cursor->locations.items[cursor->next_location];
            if (cursor->locations.count - cursor->next_location > AHEAD)
                __builtin_prefetch(location[AHEAD].file_id.ptr);
            int order = location_compare(location, &place);
            if (order > 0)
                break;
            if (order == 0 && arena_push(&cursor->batch_arena, &cursor->rows,
                                         (struct located_key){location->key, slice}))
                tally_mark(&cursor->tally, location->key);
        }
    }
}

static bool read_batch(struct locate_cursor *cursor, struct err *err) {
    struct catalog *catalog = cursor->catalog;
    struct arena *arena = &cursor->batch_arena;
    struct names batch;
    arena_free(arena);
    cursor->rows.count = cursor->rows.capacity = cursor->next_row = 0;
    if (batches_next(&cursor->batches, &batch)) {
        struct file_slices slices = {0};
        struct table_files *files = catalog_files(catalog, &batch, arena, err);
        if (!files)
            return false;
        batches_learn(&cursor->batches, &batch, files);
        if (!catalog_slices(catalog, &batch, files, BYTES(""), arena, &slices, err))
            return false;
        match_slices(cursor, &slices);
    }
    bool adds_missing = cursor->request.wants_missing && cursor->batches.rest.count == 0;
    for (size_t key = 0; adds_missing && key < cursor->request.keys->keys.count; key++)
        if (!cursor->tally.is_found[key])
            adds_missing = arena_push(arena, &cursor->rows, (struct located_key){key, NULL});
    array_sort(&cursor->rows, compare_rows);
    return arena_ok(arena, err);
}

bool locate_open(struct locate_cursor *cursor, struct catalog *catalog,
                 const struct locate_request *request, struct err *err) {
    struct table *table = catalog->table;
    const struct names *partitions = request->partitions.count ? &request->partitions : NULL;
    cursor->catalog = catalog;
    cursor->request = *request;
    cursor->batch_arena.budget = table->store->budget;
    return tally_open(&cursor->tally, request->keys, &table->arena, err) &&
           locations_find(table, request->index, request->keys, partitions, &table->arena,
                          &cursor->locations, err) &&
           locations_partitions(&cursor->locations, &table->arena, &cursor->batches.rest, err) &&
           read_batch(cursor, err);
}

/* Rows in key order point all over the batch, so what later ones point to is fetched early. */
static const struct located_key *take_row(struct locate_cursor *cursor) {
    const struct located_key *row = &cursor->rows.items[cursor->next_row++];
    if (cursor->rows.count - cursor->next_row < 2 * AHEAD)
        return row;
    const struct located_key *near = row + AHEAD, *far = near + AHEAD;
    const struct bytes *keys = cursor->request.keys->keys.items;
    __builtin_prefetch(&keys[far->key]);
    __builtin_prefetch(keys[near->key].ptr);
    if (far->slice) {
        __builtin_prefetch(far->slice);
        __builtin_prefetch(&far->slice->bootstrap_file);
    }
    if (near->slice && near->slice->base) {
        __builtin_prefetch(near->slice->base);
        __builtin_prefetch(&near->slice->base->size);
        __builtin_prefetch(near->slice->file_id.ptr);
        __builtin_prefetch(near->slice->instant.ptr);
    }
    return row;
}

enum step locate_next(struct locate_cursor *cursor, const struct located_key **row,
                      struct err *err) {
    *row = NULL;
    if (cursor->next_row < cursor->rows.count) {
        *row = take_row(cursor);
        return STEP_MORE;
    }
    if (cursor->batches.rest.count == 0)
        return STEP_END;
    return read_batch(cursor, err) ? STEP_MORE : STEP_FAILED;
}

void locate_close(struct locate_cursor *cursor) {
    arena_free(&cursor->batch_arena);
}
