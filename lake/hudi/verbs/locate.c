/* hudi=locate: finds the keys' file groups, then those groups' slices, a batch of partitions at a
 * time. A batch's lines are in key order, and absent keys come with the last. */
#include "base/escape.h"
#include "proxy/query/verb.h"
#include "lake/hudi/columns.h"
#include "lake/hudi/index/locations.h"
#include "proxy/query/keys.h"

struct row {
    size_t key;
    const struct file_slice *slice; /* NULL for an absent key. */
};

struct locate_query {
    struct query query;
    bool wants_missing;
    struct selector keys;
    struct key_tally tally;
    struct locations locations;
    size_t next_location;
    struct partition_batches batches;
    struct {
        ARRAY_OF(struct row);
    } rows; /* Of the batch. */
    size_t next_row;
    struct arena batch_arena;
};

/* The index has a date as its day number, which is not how people write one. */
static bool spell_value(struct query *query, struct bytes column_name, struct bytes *value,
                        struct err *err) {
    struct arena *arena = &query->table.arena;
    struct value date;
    struct column column;
    if (bytes_find(bytes_skip(*value, 1), BYTES("-")) == BYTES_NOT_FOUND ||
        !value_parse(*value, VALUE_DATE, arena, &date))
        return true;
    if (!columns_find(&query->table, &column_name, 1, &column, err))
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

static bool find_keys_by_value(struct locate_query *self, struct bytes column, struct err *err) {
    struct query *query = &self->query;
    const struct params *params = query->question->params;
    const struct table_index *index = secondary_index_on(query->table.snapshot, column);
    if (!index)
        return refuse_column(&query->table, column, err);
    struct names values = {0};
    for (size_t i = 0; i < params->count; i++) {
        struct bytes value = params->items[i].value;
        if (bytes_is(params->items[i].name, "value") &&
            (!spell_value(query, column, &value, err) ||
             !names_add(&values, &query->table.arena, value, err)))
            return false;
    }
    return secondary_find_keys(&query->table, index, &values, &self->keys, err);
}

static bool find_keys(struct locate_query *self, struct err *err) {
    const struct question *question = self->query.question;
    const struct param *column = params_find(question->params, "column");
    bool has_value = params_find(question->params, "value");
    bool has_keys = selector_is_asked(question->params) || question->has_body;
    bool has_list = params_find(question->params, "lookup"); /* It may be empty. */
    if (column && (has_value || has_list) && !has_keys)
        return find_keys_by_value(self, column->value, err);
    if (column || has_value || !(has_keys || has_list))
        return err_set(err, ERR_INVALID,
                       "locate takes either record keys, or a column and a value");
    if (!selector_from_question(&self->keys, self->query.table.store, question, err))
        return false;
    return self->keys.ranges.count == 0 ||
           err_set(err, ERR_INVALID, "locate takes whole keys: for prefixes, use hudi=records");
}

static int compare_rows(const void *left, const void *right) {
    const struct row *a = left, *b = right;
    return a->key != b->key ? compare_u64(a->key, b->key)
                            : compare_u64((uintptr_t)a->slice, (uintptr_t)b->slice);
}

/* Both lists are in the same order. A location without a slice is in a replaced group. */
static void match_slices(struct locate_query *self, const struct file_slices *slices) {
    for (size_t i = 0; i < slices->count; i++) {
        const struct file_slice *slice = &slices->items[i];
        struct location place = {.partition = slice->partition, .file_id = slice->file_id};
        for (; self->next_location < self->locations.count; self->next_location++) {
            const struct location *location = &self->locations.items[self->next_location];
            int order = location_compare(location, &place);
            if (order > 0)
                break;
            if (order == 0 &&
                arena_push(&self->batch_arena, &self->rows, (struct row){location->key, slice}))
                tally_mark(&self->tally, location->key);
        }
    }
}

static bool read_batch(struct locate_query *self, struct err *err) {
    struct catalog *catalog = &self->query.catalog;
    struct arena *arena = &self->batch_arena;
    struct names batch;
    arena_free(arena);
    self->rows.count = self->rows.capacity = self->next_row = 0;
    if (batches_next(&self->batches, &batch)) {
        struct file_slices slices = {0};
        struct table_files *files = catalog_files(catalog, &batch, arena, err);
        if (!files)
            return false;
        batches_learn(&self->batches, &batch, files);
        if (!catalog_slices(catalog, &batch, files, BYTES(""), arena, &slices, err))
            return false;
        match_slices(self, &slices);
    }
    bool adds_missing = self->wants_missing && self->batches.rest.count == 0;
    for (size_t key = 0; adds_missing && key < self->keys.keys.count; key++)
        if (!self->tally.is_found[key])
            adds_missing = arena_push(arena, &self->rows, (struct row){key, NULL});
    array_sort(&self->rows, compare_rows);
    return arena_ok(arena, err);
}

static bool start(struct query *query, struct err *err) {
    struct locate_query *self = (struct locate_query *)query;
    struct table *table = &query->table;
    struct names partitions;
    self->keys = selector_empty(table->store->budget);
    self->batch_arena.budget = table->store->budget;
    const struct table_index *index = query_index(query, BYTES(RECORD_INDEX), err);
    return index && query_switch(query, "missing", &self->wants_missing, err) &&
           query_partitions(query, &partitions, err) &&
           catalog_expect_slices(&query->catalog, err) && find_keys(self, err) &&
           tally_open(&self->tally, query, &self->keys, err) &&
           locations_find(table, index, &self->keys, partitions.count ? &partitions : NULL,
                          &table->arena, &self->locations, err) &&
           locations_partitions(&self->locations, &table->arena, &self->batches.rest, err) &&
           read_batch(self, err);
}

static enum step next(struct query *query, struct text *out, struct err *err) {
    struct locate_query *self = (struct locate_query *)query;
    if (self->next_row == self->rows.count) {
        if (self->batches.rest.count == 0)
            return STEP_END;
        return read_batch(self, err) ? STEP_MORE : STEP_FAILED;
    }
    struct row row = self->rows.items[self->next_row++];
    lines_key(&query->lines, out, self->keys.keys.items[row.key]);
    lines_slice(&query->lines, out, row.slice);
    lines_end(&query->lines, out);
    return STEP_MORE;
}

static void describe(const struct query *query, struct notes *notes) {
    tally_describe(&((const struct locate_query *)query)->tally, query, notes);
}

static void finish(struct query *query) {
    struct locate_query *self = (struct locate_query *)query;
    selector_free(&self->keys);
    arena_free(&self->batch_arena);
}

const struct verb locate_verb = {
    .name = "locate",
    .parameters = " key key64 column value partition missing ",
    .csv_columns = "key," SLICE_COLUMNS,
    .size = sizeof(struct locate_query),
    .start = start,
    .next = next,
    .describe = describe,
    .finish = finish,
};
