#include "lake/projection/csv/planner.h"

#include <inttypes.h>
#include <stdio.h>

/* Without a bucket to look in, each range is sought in every bucket, up to so many in all. */
enum { MAX_RANGES = 64 * 1024 };

struct short_digest sample_definition(const struct dataset *dataset) {
    struct short_digest digest;
    snprintf(digest.text, sizeof digest.text, "%016" PRIx64, dataset_sample_digest(dataset));
    return digest;
}

const struct csv_columns *columns_known_from(const struct manifest *manifest,
                                             const struct dataset *dataset) {
    bool has_same_sample = manifest && manifest_is_of_dataset(manifest) &&
                           strcmp(manifest->definition, sample_definition(dataset).text) == 0;
    return has_same_sample ? &manifest->dataset.inferred : NULL;
}

static const struct csv_columns *known_columns(const struct projected_dataset *self) {
    const struct csv_columns *known = NULL;
    for (size_t i = 0; !known && i < self->projections.count; i++)
        known = columns_known_from(self->projections.items[i].manifest, &self->dataset);
    return known;
}

bool projected_dataset_open(struct projected_dataset *self, struct store *store,
                            const struct file_list_request *location,
                            const struct csv_reading *reading, const struct projection_store *place,
                            struct err *err) {
    struct dataset *dataset = &self->dataset;
    *self = (struct projected_dataset){
        .access = {store, place, location->ttl, &self->usage, &dataset->arena}};
    if (!dataset_open(dataset, store, location, reading, err))
        return false;
    if ((!place->bucket || inventory_find(&self->access, BYTES(CSV_INDEX), ANY_ORDER,
                                          &dataset->arena, &self->projections, err)) &&
        dataset_settle_columns(dataset, known_columns(self), err))
        return true;
    dataset_note_failure(dataset, err);
    return false;
}

void projected_dataset_close(struct projected_dataset *self) {
    projection_usage_free(&self->usage);
    dataset_close(&self->dataset);
}

/* Freshness */

static bool have_same_names(const struct csv_columns *a, const struct csv_columns *b) {
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (!bytes_equal(a->items[i].name, b->items[i].name))
            return false;
    return a->count == b->count;
}

static bool have_same_types(const struct csv_columns *a, const struct csv_columns *b) {
    for (size_t i = 0; i < a->count; i++)
        if (a->items[i].type != b->items[i].type)
            return false;
    return true;
}

static enum mismatch match_files(const struct dataset *dataset, const struct manifest *manifest,
                                 struct file_coverage *out) {
    const struct file_list *list = dataset->list;
    for (size_t i = 0; i < list->files.count; i++)
        out->positions[i] = NOT_COVERED;
    out->newer_files = list->files.count;
    out->newer_bytes = list->size;
    for (size_t i = 0; i < manifest->dataset.files.count; i++) {
        const struct source_file *source = &manifest->dataset.files.items[i];
        const struct dataset_file *file = file_list_find(list, source->name);
        if (!file && dataset->location.view.len > 0)
            continue;
        if (!file || file->version != source->version)
            return file ? MISMATCH_CHANGED : MISMATCH_DELETED;
        uint32_t *position = &out->positions[file - list->files.items];
        if (*position != NOT_COVERED)
            return MISMATCH_DAMAGED;
        *position = (uint32_t)i;
        out->is_in_view[i] = true;
        out->newer_files--;
        out->newer_bytes -= file->size;
    }
    return MISMATCH_NONE;
}

bool coverage_check(struct dataset *dataset, const struct manifest *manifest,
                    struct file_coverage *out, struct err *err) {
    enum { WORK_A_FILE = 16 };
    const struct projected_files *made_from = &manifest->dataset;
    size_t count = dataset->list->files.count;
    *out = (struct file_coverage){.mismatch = MISMATCH_SCHEMA};
    if (!have_same_names(&made_from->inferred, &dataset->inferred))
        return true;
    out->positions = arena_alloc(&dataset->arena, count, sizeof *out->positions);
    out->is_in_view = arena_alloc(&dataset->arena, made_from->files.count + 1, sizeof(bool));
    if (!arena_ok(&dataset->arena, err) ||
        !store_allow_work(dataset->store, WORK_A_FILE * count, err))
        return false;
    out->mismatch = match_files(dataset, manifest, out);
    if (!out->mismatch && !have_same_types(&made_from->inferred, &dataset->inferred))
        out->mismatch = MISMATCH_SCHEMA;
    return true;
}

/* A declared type takes values that the same type, inferred, would refuse. */
bool projection_has_types(const struct dataset *dataset, const struct manifest *manifest,
                          const bool *is_wanted) {
    for (size_t i = 0; i < dataset->columns.count; i++) {
        const struct csv_column *now = &dataset->columns.items[i];
        const struct csv_column *then = &manifest->dataset.columns.items[i];
        bool was_laxer = then->is_declared && !now->is_declared && now->type != CSV_STRING;
        if ((!is_wanted || is_wanted[i]) && (now->type != then->type || was_laxer))
            return false;
    }
    return true;
}

/* Choosing */

static struct sort_field describe_field(const struct dataset *dataset,
                                        const struct row_selection *selection, size_t column) {
    struct sort_field field =
        sort_field_of_kind(csv_type_kind(dataset->columns.items[column].type));
    for (size_t i = 0; i < selection->filter->column_count; i++)
        if (selection->filter_columns[i] == column)
            field.column = i;
    return field;
}

static struct bytes key_in_bucket(unsigned bucket, struct bytes key, struct arena *arena) {
    uint8_t *copy = arena_alloc(arena, sizeof(uint16_t) + key.len, 1);
    if (!copy)
        return (struct bytes){0};
    copy[0] = (uint8_t)(bucket >> 8);
    copy[1] = (uint8_t)bucket;
    if (key.len > 0)
        memcpy(copy + sizeof(uint16_t), key.ptr, key.len);
    return bytes_of(copy, sizeof(uint16_t) + key.len);
}

/* Copies ranges of sort keys into the buckets from `first` up to `end`. */
static bool select_in_buckets(const struct selector *within, unsigned first, unsigned end,
                              struct selector *out, struct err *err) {
    for (unsigned bucket = first; bucket < end; bucket++) {
        for (size_t i = 0; i < within->ranges.count; i++) {
            const struct key_range *range = &within->ranges.items[i];
            struct key_range placed = {
                .from = key_in_bucket(bucket, range->from, &out->arena),
                .to = key_in_bucket(bucket + range->endless, range->to, &out->arena)};
            if (!arena_ok(&out->arena, err) || !selector_add_range(out, placed, err))
                return false;
        }
    }
    return true;
}

/* Sets the selector, and says in `*fields_used` how many leading columns narrow it. */
static bool select_by_filter(const struct dataset *dataset, const struct row_selection *selection,
                             const struct row_order *order, struct selector *selector,
                             size_t *fields_used, struct err *err) {
    struct sort_field fields[MAX_SORT_FIELDS];
    *fields_used = 0;
    for (size_t i = 0; selection->filter && i < order->count; i++)
        fields[i] = describe_field(dataset, selection, order->columns[i]);
    if (selection->filter &&
        !sort_key_select(selection->filter, fields, order->count, selector, fields_used, err))
        return false;
    if (*fields_used == 0 && !selector_add_prefix(selector, BYTES(""), err))
        return false;
    selector_seal(selector);
    return true;
}

/* `*rank` is higher for a plan that reads less: each column that narrows the search counts for more
 * than having the right buckets. */
static bool select_records(const struct dataset *dataset, const struct row_selection *selection,
                           struct dataset_plan *plan, size_t *rank, struct err *err) {
    const struct row_order *order = &plan->order;
    struct selector within = selector_empty(dataset->store->budget);
    size_t fields_used;
    bool ok = select_by_filter(dataset, selection, order,
                               order->buckets ? &within : &plan->selector, &fields_used, err);
    *rank = 3 * fields_used;
    if (ok && order->buckets > 0 && row_order_equal(order, &selection->bucketing)) {
        ok = select_in_buckets(&within, selection->bucket, selection->bucket + 1, &plan->selector,
                               err);
        *rank += 1;
    } else if (ok && order->buckets > 0) {
        bool narrows = fields_used > 0 && within.ranges.count * order->buckets <= MAX_RANGES;
        ok = select_in_buckets(narrows ? &within : selector_everything(), 0, order->buckets,
                               &plan->selector, err);
        *rank = narrows ? *rank - 1 : 0;
    }
    selector_free(&within);
    selector_seal(&plan->selector);
    return ok;
}

/* Leaves `plan->projection` NULL if this one cannot serve. */
static bool try_projection(struct projected_dataset *self, const struct row_selection *selection,
                           const struct found_projection *found, struct dataset_plan *plan,
                           size_t *rank, struct err *err) {
    struct dataset *dataset = &self->dataset;
    const struct manifest *manifest = found->manifest;
    plan->coverage.mismatch = found->problem;
    if (manifest && !coverage_check(dataset, manifest, &plan->coverage, err))
        return false;
    if (!manifest || plan->coverage.mismatch ||
        !projection_has_types(dataset, manifest, selection->is_wanted))
        return true;
    if (!row_order_init(&plan->order, &dataset->columns, &manifest->by, manifest->dataset.buckets,
                        err))
        return false;
    /* If it fails midway, the files take over from the same key, so they must give the same keys.
     */
    for (size_t i = 0, column; i < plan->order.count; i++) {
        column = plan->order.columns[i];
        if (manifest->dataset.columns.items[column].type != dataset->columns.items[column].type)
            return true;
    }
    plan->projection = found;
    return select_records(dataset, selection, plan, rank, err);
}

bool dataset_plan_choose(struct projected_dataset *self, const struct row_selection *selection,
                         struct dataset_plan *plan, struct err *err) {
    enum mismatch reason = MISMATCH_NONE;
    size_t best_rank = 0;
    *plan = (struct dataset_plan){0};
    for (size_t i = 0; i < self->projections.count; i++) {
        struct dataset_plan other = {.selector = selector_empty(self->dataset.store->budget)};
        size_t rank = 0;
        bool ok = try_projection(self, selection, &self->projections.items[i], &other, &rank, err);
        reason = reason ? reason : other.coverage.mismatch;
        bool is_better =
            !plan->projection || rank > best_rank ||
            (rank == best_rank && other.coverage.newer_bytes < plan->coverage.newer_bytes);
        if (ok && other.projection && is_better) {
            selector_free(&plan->selector);
            *plan = other;
            best_rank = rank;
        } else {
            selector_free(&other.selector);
        }
        if (!ok)
            return false;
    }
    if (plan->projection)
        projection_usage_note(&self->usage,
                              plan->coverage.newer_files ? PROJECTION_STALE : PROJECTION_USED);
    else if (reason)
        projection_usage_disable(&self->usage, reason);
    return true;
}
