/* hudi=sync: how far the metadata table lags and, on request, how it differs from storage. */
#include "base/escape.h"
#include "proxy/query/verb.h"
#include "lake/hudi/lag.h"

enum finding { UNSYNCED, MISSING, EXTRA, RESIZED, FINDINGS };

static const char *const finding_names[FINDINGS] = {"unsynced", "missing", "extra", "resized"};

struct sync_query {
    struct query query;
    bool validates;
    struct names found[FINDINGS];
    enum finding finding; /* With `next`, what is to be written next. */
    size_t next;
};

static bool add_file(struct sync_query *self, enum finding finding, struct bytes partition,
                     struct bytes name, struct err *err) {
    struct query *query = &self->query;
    struct bytes url = lines_url(&query->lines, partition, name);
    return text_ok(&query->lines.scratch, err) &&
           names_add_copy(&self->found[finding], &query->table.arena, url, err);
}

static bool report(struct sync_query *self, enum finding finding, struct bytes partition,
                   const struct table_file *file, struct err *err) {
    const struct snapshot *snapshot = self->query.table.snapshot;
    struct slice_rules rules = {&snapshot->data, snapshot->config.version, {0}};
    /* A write in progress has its files in storage before any index does. */
    return !table_file_is_committed(file, &rules) ||
           add_file(self, finding, partition, file->name, err);
}

static bool compare_partition(struct sync_query *self, struct bytes partition,
                              struct table_files *indexed, struct table_files *stored,
                              struct err *err) {
    table_files_sort(indexed);
    table_files_sort(stored);
    bool ok = true;
    for (size_t i = 0, s = 0; ok && (i < indexed->count || s < stored->count);) {
        int order = i == indexed->count ? 1
                    : s == stored->count
                        ? -1
                        : table_file_compare(&indexed->items[i], &stored->items[s]);
        if (order < 0)
            ok = report(self, MISSING, partition, &indexed->items[i], err);
        else if (order > 0)
            ok = report(self, EXTRA, partition, &stored->items[s], err);
        else if (!stored->items[s].is_log && indexed->items[i].size != stored->items[s].size)
            ok = report(self, RESIZED, partition, &stored->items[s], err);
        i += order <= 0;
        s += order >= 0;
    }
    return ok;
}

static bool compare_batch(struct sync_query *self, struct partition_batches *batches,
                          const struct names *batch, struct arena *arena, struct err *err) {
    struct catalog *catalog = &self->query.catalog;
    struct table_files *stored = arena_alloc(arena, batch->count, sizeof *stored);
    struct table_files *indexed = catalog_files(catalog, batch, arena, err);
    if (!indexed || !folders_files(&catalog->folders, batch, arena, stored, err))
        return false;
    batches_learn(batches, batch, stored);
    bool ok = true;
    for (size_t i = 0; ok && i < batch->count; i++)
        ok = compare_partition(self, batch->items[i], &indexed[i], &stored[i], err);
    return ok;
}

static bool check_index_files(struct sync_query *self, struct err *err) {
    struct names lost = {0};
    bool ok = lag_find_lost_files(&self->query.table, &lost, err);
    for (size_t i = 0; ok && i < lost.count; i++)
        ok = add_file(self, MISSING, BYTES(""), lost.items[i], err);
    return ok;
}

static bool validate(struct sync_query *self, struct err *err) {
    struct catalog *catalog = &self->query.catalog;
    struct table *table = &self->query.table;
    struct partition_batches batches = {0};
    catalog->may_fall_back = false; /* Storage would agree with itself. */
    bool ok = check_index_files(self, err) &&
              catalog_partitions(catalog, &table->arena, &batches.rest, err) &&
              folders_partitions(&catalog->folders, &table->arena, &batches.rest, err);
    names_sort(&batches.rest);
    for (struct names batch; ok && batches_next(&batches, &batch);) {
        struct arena arena = {.budget = table->store->budget};
        ok = compare_batch(self, &batches, &batch, &arena, err);
        arena_free(&arena);
    }
    return ok;
}

static bool find_unsynced(struct table *table, struct names *out, struct err *err) {
    const struct names *commits = &table->snapshot->unsynced;
    bool ok = lag_find_undoings(table, out, err);
    for (size_t i = 0; ok && i < commits->count; i++)
        ok = names_add(out, &table->arena, commits->items[i], err);
    names_sort(out);
    return ok;
}

static bool start(struct query *query, struct err *err) {
    struct sync_query *self = (struct sync_query *)query;
    return query_switch(query, "validate", &self->validates, err) &&
           find_unsynced(&query->table, &self->found[UNSYNCED], err) &&
           (!self->validates || query->table.source == SOURCE_STORAGE || validate(self, err));
}

static bool is_written(const struct sync_query *self, enum finding finding) {
    return finding == UNSYNCED || self->found[finding].count > 0 ||
           (self->validates && finding != RESIZED);
}

/* One object of arrays in JSON, and a row for each finding in CSV. */
static enum step next(struct query *query, struct text *out, struct err *err) {
    (void)err;
    struct sync_query *self = (struct sync_query *)query;
    const struct names *list = &self->found[self->finding];
    const char *name = finding_names[self->finding];
    bool is_json = !query->lines.is_csv && is_written(self, self->finding);
    if (is_json && self->next == 0)
        text_printf(out, "%c\"%s\":[", self->finding == UNSYNCED ? '{' : ',', name);
    if (self->next == list->count) {
        text_puts(out, is_json ? "]" : "");
        self->next = 0;
        if (++self->finding < FINDINGS)
            return STEP_MORE;
        text_puts(out, query->lines.is_csv ? "" : "}\n");
        return STEP_END;
    }
    if (is_json) {
        text_puts(out, self->next ? "," : "");
        text_json_string(out, list->items[self->next]);
    } else {
        lines_string(&query->lines, out, "finding", bytes_str(name));
        lines_string(&query->lines, out, "name", list->items[self->next]);
        lines_end(&query->lines, out);
    }
    self->next++;
    return STEP_MORE;
}

static void describe(const struct query *query, struct notes *notes) {
    const struct sync_query *self = (const struct sync_query *)query;
    size_t count = 0;
    for (size_t i = 0; i < FINDINGS; i++)
        count += self->found[i].count;
    notes->add(notes, "x-keyhole-in-sync", count ? "false" : "true");
}

const struct verb sync_verb = {
    .name = "sync",
    .parameters = " validate ",
    .csv_columns = "finding,name",
    .size = sizeof(struct sync_query),
    .start = start,
    .next = next,
    .describe = describe,
};
