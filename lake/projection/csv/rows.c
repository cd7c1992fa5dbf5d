#include "lake/projection/csv/rows.h"

#include "base/escape.h"
#include "lake/dataset/scan.h"
#include "lake/projection/sorter.h"

#define LARGEST_SORT_MEMORY (32 * MIB)
#define SMALLEST_SORT_MEMORY MIB
enum { BUDGET_SHARE = 8, WORK_A_RECORD = 32 };

/* The least record of a sorted input that has not been given yet. */
struct sorted_head {
    struct bytes key, value;
    bool is_there;
};

struct row_reader {
    struct projected_dataset *source;
    struct dataset *dataset;
    const struct row_query *query;
    size_t *columns, column_count;
    bool *is_wanted;
    struct row_selection selection;
    struct dataset_plan plan;

    /* The inputs: first the projection, then the files. */
    enum { PROJECTION_UNOPENED, PROJECTION_OPEN, PROJECTION_DONE } projection_state;
    struct group_merge groups;
    struct csv_scan scan;
    struct value *values; /* Of the last record that was decoded. */

    /* For a sorted query. A projection in the same order is merged in, and does not go through the
     * sorter. */
    struct sorter *sorter;
    bool is_sorter_full, merges_projection;
    struct sorted_head from_sorter, from_projection;

    struct text last_key; /* Of the last row given, in the query's order or the projection's. */
    bool has_retreated;
    struct text key, value;
    struct arena arena;
};

/* Checking the query */

/* A test of another type would fail for every row, which is never what was meant. */
static bool check_tests(const struct row_reader *reader, const struct where_node *node,
                        struct err *err) {
    for (const struct where_node *part = node->first; part; part = part->next)
        if (!check_tests(reader, part, err))
            return false;
    if (node->op != WHERE_LIKE &&
        (node->op != WHERE_COMPARE || node->literal->kind == LITERAL_NULL))
        return true;
    const struct csv_column *column =
        &reader->dataset->columns.items[reader->selection.filter_columns[node->column]];
    struct value sample = {.kind = csv_type_kind(column->type)};
    bool suits = node->op == WHERE_LIKE ? column->type == CSV_STRING
                                        : literal_order(&sample, node->literal) != ORDER_NONE;
    return suits ||
           err_set(err, ERR_INVALID,
                   "where: the column %s is a %s, which %s does not suit: change the test, or "
                   "the type with types=",
                   quoted(column->name).text, csv_type_name(column->type),
                   node->op == WHERE_LIKE ? "LIKE" : quoted(node->literal->text).text);
}

/* NULL `names` stands for the first `count` columns. */
static size_t *want_columns(struct row_reader *reader, const struct bytes *names, size_t count,
                            struct err *err) {
    size_t *positions = arena_alloc(&reader->arena, count + 1, sizeof *positions);
    if (!arena_ok(&reader->arena, err))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        positions[i] = i;
        if (names && !csv_columns_find(&reader->dataset->columns, names[i], &positions[i], err))
            return NULL;
        reader->is_wanted[positions[i]] = true;
    }
    return positions;
}

static bool choose_output(struct row_reader *reader, struct err *err) {
    const struct names *asked = reader->query->columns;
    reader->column_count = asked ? asked->count : reader->dataset->columns.count;
    reader->columns = want_columns(reader, asked ? asked->items : NULL, reader->column_count, err);
    size_t distinct = 0;
    for (size_t i = 0; i < reader->dataset->columns.count; i++)
        distinct += reader->is_wanted[i];
    return reader->columns && (distinct == reader->column_count ||
                               err_set(err, ERR_INVALID, "columns names a column twice"));
}

static bool resolve_query(struct row_reader *reader, struct err *err) {
    const struct row_query *query = reader->query;
    const struct where *filter = query->filter;
    struct row_selection *selection = &reader->selection;
    *selection = (struct row_selection){reader->is_wanted, filter, .bucket = query->bucket};
    if (!choose_output(reader, err) ||
        !want_columns(reader, query->on.items, query->on.count, err) ||
        !row_order_init(&selection->bucketing, &reader->dataset->columns, &query->on,
                        query->buckets, err))
        return false;
    if (!filter)
        return true;
    selection->filter_columns = want_columns(reader, filter->columns, filter->column_count, err);
    return selection->filter_columns && check_tests(reader, filter->root, err);
}

/* Selecting */

struct row_in_filter {
    const struct value *row;
    const size_t *positions;
};

static struct value give_value(void *context, size_t column) {
    const struct row_in_filter *in = context;
    return in->row[in->positions[column]];
}

static bool is_selected(const struct row_selection *selection, const struct value *row) {
    const struct row_order *on = &selection->bucketing;
    struct row_in_filter in = {row, selection->filter_columns};
    return (!selection->filter || where_matches(selection->filter, give_value, &in)) &&
           (on->buckets == 0 ||
            spark_bucket(row, on->columns, on->count, on->buckets) == selection->bucket);
}

/* The projection */

struct input_row {
    const struct value *values; /* NULL if this step gave no selected row. */
    struct row_origin origin;
    struct record record; /* If it is the projection's. */
};

static bool open_projection(struct row_reader *reader, struct err *err) {
    const struct projection_access *access = &reader->source->access;
    const struct found_projection *found = reader->plan.projection;
    const char *folder = data_folder(access->place, found->name, &reader->arena);
    reader->projection_state = PROJECTION_OPEN;
    return arena_ok(&reader->arena, err) &&
           group_merge_open(&reader->groups, access->store, access->place->bucket, folder,
                            found->manifest->groups.items, found->manifest->groups.count,
                            &reader->plan.selector, err);
}

static enum step next_projected(struct row_reader *reader, struct input_row *in, struct err *err) {
    const struct projected_files *made_from = &reader->plan.projection->manifest->dataset;
    if (reader->projection_state == PROJECTION_UNOPENED && !open_projection(reader, err))
        return STEP_FAILED;
    enum step step = group_merge_next(&reader->groups, &in->record, err);
    if (step == STEP_END) {
        group_merge_free(&reader->groups);
        reader->projection_state = PROJECTION_DONE;
    }
    if (step != STEP_MORE)
        return step;
    if (!store_allow_work(reader->dataset->store, WORK_A_RECORD + in->record.value.len, err) ||
        !row_origin_read(in->record.key, &in->origin, err) ||
        !row_value_read(in->record.value, &made_from->columns, reader->values, err))
        return STEP_FAILED;
    if (in->origin.file < made_from->files.count &&
        reader->plan.coverage.is_in_view[in->origin.file] &&
        is_selected(&reader->selection, reader->values))
        in->values = reader->values;
    return STEP_MORE;
}

/* The files */

static uint32_t position_in_manifest(const struct row_reader *reader,
                                     const struct dataset_file *file) {
    const struct dataset_plan *plan = &reader->plan;
    return plan->projection ? plan->coverage.positions[file - reader->dataset->list->files.items]
                            : NOT_COVERED;
}

static bool start_scan(struct row_reader *reader, struct err *err) {
    const struct file_list *list = reader->dataset->list;
    const struct dataset_file **files =
        arena_alloc(&reader->arena, list->files.count, sizeof *files);
    size_t count = 0;
    for (size_t i = 0; files && i < list->files.count; i++)
        if (reader->has_retreated ||
            position_in_manifest(reader, &list->files.items[i]) == NOT_COVERED)
            files[count++] = &list->files.items[i];
    csv_scan_free(&reader->scan);
    reader->scan = (struct csv_scan){reader->dataset, files, count, .is_wanted = reader->is_wanted};
    return arena_ok(&reader->arena, err);
}

/* Rows were given in the order of their keys, so after a retreat those up to the last are done. */
static bool was_given(struct row_reader *reader, const struct input_row *in, bool is_covered) {
    bool is_sorted = reader->query->is_sorted;
    if (!reader->has_retreated || reader->last_key.len == 0 || !(is_sorted || is_covered))
        return false;
    row_key_write(&reader->key, is_sorted ? &reader->selection.bucketing : &reader->plan.order,
                  in->values, in->origin);
    return bytes_compare(text_bytes(&reader->key), text_bytes(&reader->last_key)) <= 0;
}

static enum step next_scanned(struct row_reader *reader, struct input_row *in, struct err *err) {
    struct csv_scan *scan = &reader->scan;
    enum step step = csv_scan_next(scan, &in->values, err);
    if (!in->values)
        return step;
    /* Files that the projection lacks are numbered from the top, apart from those that it has. */
    uint32_t position = position_in_manifest(reader, scan->file);
    uint32_t own_number = NOT_COVERED - (uint32_t)(scan->file - reader->dataset->list->files.items);
    in->origin = (struct row_origin){position == NOT_COVERED ? own_number : position,
                                     (uint32_t)scan->row_number};
    if (!is_selected(&reader->selection, in->values) ||
        was_given(reader, in, position != NOT_COVERED))
        in->values = NULL;
    return text_ok(&reader->key, err) ? STEP_MORE : STEP_FAILED;
}

/* Retreating */

static bool start_sorter(struct row_reader *reader, struct err *err) {
    struct budget *budget = reader->dataset->store->budget;
    uint64_t share = budget ? budget->limit / BUDGET_SHARE : LARGEST_SORT_MEMORY;
    uint64_t memory =
        max_u64(budget_portion(budget, min_u64(share, LARGEST_SORT_MEMORY)), SMALLEST_SORT_MEMORY);
    sorter_free(reader->sorter);
    reader->sorter = sorter_new(reader->query->scratch, memory, budget, err);
    reader->is_sorter_full = reader->from_sorter.is_there = false;
    return reader->sorter != NULL;
}

static bool retreat(struct row_reader *reader, struct err *err) {
    enum mismatch reason = mismatch_of_failure(err);
    if (reason == MISMATCH_NONE)
        return false;
    err_clear(err);
    if (reason == MISMATCH_DAMAGED)
        reader->plan.projection->manifest->damaged = true;
    inventory_spoil(&reader->source->usage);
    projection_usage_disable(&reader->source->usage, reason);
    group_merge_free(&reader->groups);
    reader->projection_state = PROJECTION_DONE;
    reader->has_retreated = true;
    reader->merges_projection = reader->from_projection.is_there = false;
    for (size_t i = 0; reader->last_key.len > 0 && i < reader->plan.order.count; i++)
        reader->is_wanted[reader->plan.order.columns[i]] = true;
    return start_scan(reader, err) && (!reader->sorter || start_sorter(reader, err));
}

/* The end of the projection, and a retreat from it, are steps without a row. */
static bool step_projection(struct row_reader *reader, struct input_row *in, struct err *err) {
    return next_projected(reader, in, err) != STEP_FAILED || retreat(reader, err);
}

static enum step next_input(struct row_reader *reader, struct input_row *in, struct err *err) {
    if (reader->projection_state == PROJECTION_DONE || reader->merges_projection)
        return next_scanned(reader, in, err);
    return step_projection(reader, in, err) ? STEP_MORE : STEP_FAILED;
}

static bool remember_key(struct row_reader *reader, struct bytes key, struct err *err) {
    reader->last_key.len = 0;
    text_put(&reader->last_key, key);
    return text_ok(&reader->last_key, err);
}

/* Giving rows */

static enum step next_unsorted(struct row_reader *reader, const struct value **row,
                               struct err *err) {
    struct input_row in = {0};
    enum step step = next_input(reader, &in, err);
    *row = in.values;
    bool is_projected = in.values && reader->projection_state == PROJECTION_OPEN;
    return !is_projected || remember_key(reader, in.record.key, err) ? step : STEP_FAILED;
}

static bool advance_sorter(struct row_reader *reader, struct err *err) {
    struct sorted_head *head = &reader->from_sorter;
    enum step step = sorter_next(reader->sorter, &head->key, &head->value, err);
    head->is_there = step == STEP_MORE;
    return step != STEP_FAILED;
}

static bool fill_sorter(struct row_reader *reader, struct err *err) {
    struct input_row in = {0};
    enum step step = next_input(reader, &in, err);
    if (step == STEP_END) {
        reader->is_sorter_full = true;
        return sorter_finish(reader->sorter, err);
    }
    if (!in.values)
        return step != STEP_FAILED;
    /* A column that is not wanted may have another type in the projection. */
    size_t count = reader->dataset->columns.count;
    for (size_t i = 0; i < count; i++)
        reader->values[i] = reader->is_wanted[i] ? in.values[i] : (struct value){0};
    row_key_write(&reader->key, &reader->selection.bucketing, reader->values, in.origin);
    row_value_write(&reader->value, reader->values, count);
    return text_ok(&reader->key, err) && text_ok(&reader->value, err) &&
           sorter_add(reader->sorter, text_bytes(&reader->key), text_bytes(&reader->value), err);
}

static bool advance_projection(struct row_reader *reader, struct err *err) {
    struct input_row in = {0};
    bool ok = step_projection(reader, &in, err);
    reader->from_projection = (struct sorted_head){in.record.key, in.record.value, in.values};
    return ok;
}

static enum step next_sorted(struct row_reader *reader, const struct value **row, struct err *err) {
    struct sorted_head *sorted = &reader->from_sorter, *stored = &reader->from_projection;
    if (!reader->is_sorter_full)
        return fill_sorter(reader, err) ? STEP_MORE : STEP_FAILED;
    if (!stored->is_there && reader->projection_state != PROJECTION_DONE)
        return advance_projection(reader, err) ? STEP_MORE : STEP_FAILED;
    if (!sorted->is_there && !advance_sorter(reader, err))
        return STEP_FAILED;
    if (!sorted->is_there && !stored->is_there)
        return STEP_END;
    bool is_stored =
        !sorted->is_there || (stored->is_there && bytes_compare(stored->key, sorted->key) < 0);
    struct sorted_head *least = is_stored ? stored : sorted;
    const struct csv_columns *columns =
        is_stored ? &reader->plan.projection->manifest->dataset.columns : &reader->dataset->columns;
    least->is_there = false;
    *row = reader->values;
    return row_value_read(least->value, columns, reader->values, err) &&
                   remember_key(reader, least->key, err)
               ? STEP_MORE
               : STEP_FAILED;
}

enum step row_reader_next(struct row_reader *reader, const struct value **row, struct err *err) {
    *row = NULL;
    enum step step =
        reader->sorter ? next_sorted(reader, row, err) : next_unsorted(reader, row, err);
    if (step == STEP_FAILED)
        dataset_note_failure(reader->dataset, err);
    return step;
}

static bool start(struct row_reader *reader, struct err *err) {
    size_t count = reader->dataset->columns.count;
    reader->is_wanted = arena_alloc(&reader->arena, count, sizeof *reader->is_wanted);
    reader->values = arena_alloc(&reader->arena, count, sizeof *reader->values);
    if (!arena_ok(&reader->arena, err) || !resolve_query(reader, err) ||
        !dataset_plan_choose(reader->source, &reader->selection, &reader->plan, err))
        return false;
    reader->projection_state = reader->plan.projection ? PROJECTION_UNOPENED : PROJECTION_DONE;
    reader->merges_projection = reader->query->is_sorted && reader->plan.projection &&
                                row_order_equal(&reader->plan.order, &reader->selection.bucketing);
    return start_scan(reader, err) && (!reader->query->is_sorted || start_sorter(reader, err));
}

struct row_reader *row_reader_new(struct projected_dataset *source, const struct row_query *query,
                                  struct err *err) {
    struct budget *budget = source->dataset.store->budget;
    struct row_reader *reader = malloc(sizeof *reader);
    if (!reader) {
        (void)err_no_memory(err);
        return NULL;
    }
    *reader = (struct row_reader){source, &source->dataset, query, .value.budget = budget,
                                  .arena.budget = budget};
    if (start(reader, err))
        return reader;
    row_reader_free(reader);
    return NULL;
}

const size_t *row_reader_columns(const struct row_reader *reader, size_t *count) {
    *count = reader->column_count;
    return reader->columns;
}

void row_reader_free(struct row_reader *reader) {
    if (!reader)
        return;
    group_merge_free(&reader->groups);
    csv_scan_free(&reader->scan);
    sorter_free(reader->sorter);
    selector_free(&reader->plan.selector);
    text_free(&reader->last_key);
    text_free(&reader->key);
    text_free(&reader->value);
    arena_free(&reader->arena);
    free(reader);
}
