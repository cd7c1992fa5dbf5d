#include "lake/hudi/lag.h"

#include "lake/hudi/commit.h"

static bool undoes_indexed_commit(const struct snapshot *snapshot, const struct commit *removal) {
    for (size_t i = 0; i < removal->undone.count; i++) {
        struct bytes time = removal->undone.items[i];
        if (instant_is_commit(timeline_find(&snapshot->metadata, time)) &&
            !timeline_find(&snapshot->data, time))
            return true;
    }
    return false;
}

static bool wrote_files(const struct snapshot *snapshot, const struct commit *commit) {
    (void)snapshot;
    return commit->written.count > 0;
}

/* Appends those of `times`, cleans aside, whose bodies show that they matter. */
static bool confirm(struct table *table, const struct names *times,
                    bool (*matters)(const struct snapshot *, const struct commit *),
                    struct names *out, struct err *err) {
    struct commits suspects = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < times->count; i++) {
        const struct instant *instant = timeline_find(&table->snapshot->data, times->items[i]);
        ok = instant->action == ACTION_CLEAN || commits_add(&suspects, table, instant, err);
    }
    ok = ok && (suspects.count == 0 || commits_read(&suspects, table, err));
    for (size_t i = 0; ok && i < suspects.count; i++)
        if (matters(table->snapshot, suspects.items[i].commit))
            ok = names_add(out, &table->arena, suspects.items[i].instant->time, err);
    commits_release(&suspects);
    return ok;
}

bool lag_find_undoings(struct table *table, struct names *out, struct err *err) {
    return confirm(table, &table->snapshot->unsynced_removals, undoes_indexed_commit, out, err);
}

bool lag_find_unlogged(struct table *table, struct names *out, struct err *err) {
    return confirm(table, &table->snapshot->unlogged, wrote_files, out, err);
}

/* The slices that the index would have with all that was written to it, marked as gone unless it is
 * in one of its slices now. */
static bool intended_slices(const struct snapshot *snapshot, const struct table_index *index,
                            const struct commits *writes, struct arena *arena,
                            struct file_slices *out, struct err *err) {
    struct slice_rules rules = {&snapshot->metadata, snapshot->config.version, {0}};
    struct table_files files = {0};
    for (size_t g = 0; g < index->groups.count; g++)
        for (size_t f = 0; f < slice_file_count(&index->groups.items[g]); f++)
            (void)arena_push(arena, &files, *slice_file(&index->groups.items[g], f));
    bool ok = arena_ok(arena, err);
    for (size_t i = 0; ok && i < writes->count; i++)
        ok = changes_add_files(&writes->items[i].commit->written, index->name, true, arena, &files,
                               err);
    return ok && slices_select(&files, index->name, &rules, arena, out, err);
}

static bool find_lost_in_index(struct table *table, const struct table_index *index,
                               const struct commits *writes, struct names *out, struct err *err) {
    struct arena scratch = {.budget = table->store->budget};
    struct file_slices slices = {0};
    bool ok = intended_slices(table->snapshot, index, writes, &scratch, &slices, err);
    for (size_t s = 0; ok && s < slices.count; s++)
        for (size_t f = 0; ok && f < slice_file_count(&slices.items[s]); f++) {
            const struct table_file *file = slice_file(&slices.items[s], f);
            if (!file->is_gone)
                continue;
            const char *path =
                arena_printf(&table->arena, "%s%.*s", index->folder, BYTES_ARG(file->name));
            ok =
                arena_ok(&table->arena, err) && names_add(out, &table->arena, bytes_str(path), err);
        }
    arena_free(&scratch);
    return ok;
}

bool lag_find_lost_files(struct table *table, struct names *out, struct err *err) {
    const struct snapshot *snapshot = table->snapshot;
    struct commits writes = {.of_metadata = true};
    bool ok = true;
    for (size_t i = 0; ok && i < snapshot->metadata.count; i++)
        if (instant_is_commit(&snapshot->metadata.items[i]))
            ok = commits_add(&writes, table, &snapshot->metadata.items[i], err);
    ok = ok && commits_read(&writes, table, err);
    for (size_t i = 0; ok && i < snapshot->config.indexes.count; i++)
        ok = find_lost_in_index(table, &snapshot->indexes[i], &writes, out, err);
    commits_release(&writes);
    return ok;
}
