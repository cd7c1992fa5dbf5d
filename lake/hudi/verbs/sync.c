#include "lake/hudi/verbs/sync.h"

#include "lake/hudi/index/lost_files.h"
#include "lake/hudi/lag.h"

struct validation {
    struct catalog *catalog;
    struct sync_report *report;
    struct commits undoings;
};

static bool add_file(struct validation *self, enum sync_finding finding, struct bytes partition,
                     struct bytes name, struct err *err) {
    struct arena *arena = &self->catalog->table->arena;
    const char *path = arena_printf(arena, "%.*s%s%.*s", BYTES_ARG(partition),
                                    partition.len ? "/" : "", BYTES_ARG(name));
    return arena_ok(arena, err) &&
           names_add(&self->report->found[finding], arena, bytes_str(path), err);
}

/* Whether the timeline says that the file's write is under way or was undone. This does not go by
 * the rule that picks live files, so that a file which that rule wrongly hides is still reported.
 */
static bool is_excused(const struct validation *self, const struct table_file *file) {
    const struct timeline *timeline = &self->catalog->table->snapshot->data;
    const struct instant *instant = timeline_find(timeline, file->time);
    if (instant)
        return !instant_is_completed(instant);
    bool began_after_snapshot = timeline_search(timeline, file->time) == timeline->count;
    return began_after_snapshot || commits_undo(&self->undoings, file->time);
}

/* Up to version 6 a log is named after its slice, so any pending write may be its writer. */
static bool may_be_pending_log(const struct snapshot *snapshot, const struct table_file *file) {
    return file->is_log && snapshot->config.version <= 6 &&
           timeline_first_pending(&snapshot->data, ACTION_DELTA_COMMIT);
}

/* Either of the two may be NULL. */
static bool compare_file(struct validation *self, struct bytes partition,
                         const struct table_file *indexed, const struct table_file *stored,
                         struct err *err) {
    const struct snapshot *snapshot = self->catalog->table->snapshot;
    struct slice_rules rules = {&snapshot->data, snapshot->config.version, {0}};
    const struct table_file *file = stored ? stored : indexed;
    if (is_excused(self, file) || (!indexed && may_be_pending_log(snapshot, file)))
        return true;
    if (!stored)
        return add_file(self, SYNC_MISSING, partition, file->name, err);
    if (!indexed || !table_file_is_committed(file, &rules))
        return add_file(self, SYNC_EXTRA, partition, file->name, err);
    return file->is_log || indexed->size == stored->size ||
           add_file(self, SYNC_RESIZED, partition, file->name, err);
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
        ok = compare_file(self, partition, order <= 0 ? &indexed->items[i] : NULL,
                          order >= 0 ? &stored->items[s] : NULL, err);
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
    if (!indexed || !folders_files(&catalog->folders, batch, arena, stored, err) ||
        !folders_external_files(&catalog->folders, batch, indexed, arena, stored, err))
        return false;
    batches_learn(batches, batch, stored);
    bool ok = true;
    for (size_t i = 0; ok && i < batch->count; i++)
        ok = compare_partition(self, batch->items[i], &indexed[i], &stored[i], err);
    return ok;
}

static bool compare_with_storage(struct validation *self, struct err *err) {
    struct catalog *catalog = self->catalog;
    struct table *table = catalog->table;
    struct partition_batches batches = {0};
    catalog->may_fall_back = false; /* Storage would agree with itself. */
    bool ok = catalog_partitions(catalog, &table->arena, &batches.rest, err) &&
              (table->source == SOURCE_STORAGE ||
               folders_partitions(&catalog->folders, &table->arena, &batches.rest, err));
    names_sort(&batches.rest);
    for (struct names batch; ok && batches_next(&batches, &batch);) {
        struct arena arena = {.budget = table->store->budget};
        ok = compare_batch(self, &batches, &batch, &arena, err);
        arena_free(&arena);
    }
    return ok;
}

static bool validate(struct validation *self, struct err *err) {
    struct table *table = self->catalog->table;
    const struct snapshot *snapshot = table->snapshot;
    struct names *missing = &self->report->found[SYNC_MISSING];
    bool can_list = true;
    for (size_t i = 0; i < snapshot->config.indexes.count; i++) {
        size_t before = missing->count;
        if (!lost_files_find(table, &snapshot->indexes[i], missing, err))
            return false;
        /* Later versions repair such an index from the timeline. */
        if (snapshot->config.version == 6 && bytes_is(snapshot->indexes[i].name, FILES_INDEX))
            can_list = missing->count == before;
    }
    return !can_list ||
           (commits_add_undoings(&self->undoings, table, err) &&
            commits_read(&self->undoings, table, err) && compare_with_storage(self, err));
}

bool sync_check(struct sync_report *report, struct catalog *catalog, bool validates,
                struct err *err) {
    *report = (struct sync_report){0};
    struct validation validation = {.catalog = catalog, .report = report};
    struct names *unsynced = &report->found[SYNC_UNSYNCED];
    const struct snapshot *snapshot = catalog->table->snapshot;
    const struct table_index *records = snapshot_index(snapshot, BYTES(RECORD_INDEX));
    bool ok = !records || lag_find_outdating_restores(catalog->table, records, unsynced, err);
    if (ok && snapshot->unfinished_undoing.len)
        ok = names_add(unsynced, &catalog->table->arena, snapshot->unfinished_undoing, err);
    for (size_t i = 0; ok && i < catalog->lag.count; i++)
        ok = names_add(unsynced, &catalog->table->arena, catalog->lag.items[i], err);
    names_sort(unsynced);
    ok = ok && (!validates || validate(&validation, err));
    commits_release(&validation.undoings);
    return ok;
}

bool sync_holds(const struct sync_report *report) {
    for (size_t i = 0; i < SYNC_FINDINGS; i++)
        if (report->found[i].count > 0)
            return false;
    return true;
}
