#include "lake/hudi/verbs/sync.h"

#include "lake/hudi/lag.h"

struct validation {
    struct catalog *catalog;
    struct sync_report *report;
};

static bool add_file(struct validation *self, enum sync_finding finding, struct bytes partition,
                     struct bytes name, struct err *err) {
    struct arena *arena = &self->catalog->table->arena;
    const char *path = arena_printf(arena, "%.*s%s%.*s", BYTES_ARG(partition),
                                    partition.len ? "/" : "", BYTES_ARG(name));
    return arena_ok(arena, err) &&
           names_add(&self->report->found[finding], arena, bytes_str(path), err);
}

static bool note_file(struct validation *self, enum sync_finding finding, struct bytes partition,
                      const struct table_file *file, struct err *err) {
    const struct snapshot *snapshot = self->catalog->table->snapshot;
    struct slice_rules rules = {&snapshot->data, snapshot->config.version, {0}};
    /* A write in progress has its files in storage before any index does. */
    return !table_file_is_committed(file, &rules) ||
           add_file(self, finding, partition, file->name, err);
}

static bool compare_partition(struct validation *self, struct bytes partition,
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
            ok = note_file(self, SYNC_MISSING, partition, &indexed->items[i], err);
        else if (order > 0)
            ok = note_file(self, SYNC_EXTRA, partition, &stored->items[s], err);
        else if (!stored->items[s].is_log && indexed->items[i].size != stored->items[s].size)
            ok = note_file(self, SYNC_RESIZED, partition, &stored->items[s], err);
        i += order <= 0;
        s += order >= 0;
    }
    return ok;
}

static bool compare_batch(struct validation *self, struct partition_batches *batches,
                          const struct names *batch, struct arena *arena, struct err *err) {
    struct catalog *catalog = self->catalog;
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

static bool validate(struct validation *self, struct err *err) {
    struct catalog *catalog = self->catalog;
    struct table *table = catalog->table;
    struct partition_batches batches = {0};
    catalog->may_fall_back = false; /* Storage would agree with itself. */
    bool ok = lag_find_lost_files(table, &self->report->found[SYNC_MISSING], err) &&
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

bool sync_check(struct sync_report *report, struct catalog *catalog, bool validates,
                struct err *err) {
    *report = (struct sync_report){0};
    return find_unsynced(catalog->table, &report->found[SYNC_UNSYNCED], err) &&
           (!validates || catalog->table->source == SOURCE_STORAGE ||
            validate(&(struct validation){catalog, report}, err));
}

bool sync_holds(const struct sync_report *report) {
    for (size_t i = 0; i < SYNC_FINDINGS; i++)
        if (report->found[i].count > 0)
            return false;
    return true;
}
