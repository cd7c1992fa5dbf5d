/* hudi=files: the slices of a batch of partitions at a time. */
#include "proxy/query/verb.h"
#include "lake/hudi/history.h"
#include "lake/hudi/prune/pruner.h"

struct files_query {
    struct query query;
    struct history history;
    struct pruner pruner;
    struct partition_batches batches;
    struct file_slices slices; /* Of the batch. */
    size_t next;
    struct arena batch_arena;
};

static bool find_partitions(struct files_query *self, struct names *out, struct err *err) {
    struct query *query = &self->query;
    if (!query_partitions(query, out, err))
        return false;
    return out->count > 0 ||
           (catalog_partitions(&query->catalog, &query->table.arena, out, err) &&
            history_add_partitions(&self->history, &query->table.arena, out, err));
}

static bool read_batch(struct files_query *self, const struct names *batch, struct err *err) {
    struct catalog *catalog = &self->query.catalog;
    struct arena *arena = &self->batch_arena;
    arena_free(arena);
    self->slices = (struct file_slices){0};
    self->next = 0;
    struct table_files *files = catalog_files(catalog, batch, arena, err);
    if (!files)
        return false;
    batches_learn(&self->batches, batch, files);
    return history_add_files(&self->history, batch, arena, files, err) &&
           catalog_slices(catalog, batch, files, self->history.as_of, arena, &self->slices, err) &&
           history_filter(&self->history, &self->slices, err) &&
           prune_slices(&self->pruner, &self->slices, err);
}

/* The first batch is read here, so that most refusals come before any of the answer. */
static bool start(struct query *query, struct err *err) {
    struct files_query *self = (struct files_query *)query;
    const struct params *params = query->question->params;
    struct names batch;
    self->batch_arena.budget = query->table.store->budget;
    return catalog_expect_slices(&query->catalog, err) &&
           history_open(&self->history, &query->table, params, err) &&
           pruner_open(&self->pruner, &query->catalog, params, self->history.as_of.len > 0, err) &&
           pruner_ask_indexes(&self->pruner, err) &&
           find_partitions(self, &self->batches.rest, err) &&
           prune_partitions(&self->pruner, &self->batches.rest, err) &&
           pruner_arrange(&self->pruner, &self->batches.rest, err) &&
           (!batches_next(&self->batches, &batch) || read_batch(self, &batch, err));
}

static enum step next(struct query *query, struct text *out, struct err *err) {
    struct files_query *self = (struct files_query *)query;
    struct names batch;
    if (self->next < self->slices.count) {
        lines_slice(&query->lines, out, &self->slices.items[self->next++]);
        lines_end(&query->lines, out);
        return STEP_MORE;
    }
    if (!batches_next(&self->batches, &batch))
        return STEP_END;
    return read_batch(self, &batch, err) ? STEP_MORE : STEP_FAILED;
}

static void describe(const struct query *query, struct notes *notes) {
    pruner_describe(&((const struct files_query *)query)->pruner, notes);
}

static void finish(struct query *query) {
    struct files_query *self = (struct files_query *)query;
    history_close(&self->history);
    arena_free(&self->batch_arena);
}

const struct verb files_verb = {
    .name = "files",
    .parameters = " partition where as-of since ",
    .csv_columns = SLICE_COLUMNS,
    .size = sizeof(struct files_query),
    .start = start,
    .next = next,
    .describe = describe,
    .finish = finish,
};
