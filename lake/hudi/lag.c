#include "lake/hudi/lag.h"

#include "lake/hudi/commit.h"

static bool undoes_indexed_commit(const struct snapshot *snapshot,
                                  const struct completed *removal) {
    for (size_t i = 0; i < removal->commit->undone.count; i++) {
        struct bytes time = removal->commit->undone.items[i];
        if (instant_is_commit(timeline_find(&snapshot->metadata, time)) &&
            !timeline_find(&snapshot->data, time))
            return true;
    }
    return false;
}

static bool wrote_files(const struct snapshot *snapshot, const struct completed *write) {
    (void)snapshot;
    return write->commit->written.count > 0;
}

static bool changes_listing(const struct snapshot *snapshot, const struct completed *removal) {
    if (removal->instant->action != ACTION_CLEAN)
        return undoes_indexed_commit(snapshot, removal);
    return removal->commit->deleted.count > 0 || removal->commit->dropped.count > 0;
}

/* Appends those of `times` whose bodies show that they matter. */
static bool confirm(struct table *table, const struct names *times,
                    bool (*matters)(const struct snapshot *, const struct completed *),
                    struct names *out, struct err *err) {
    struct commits suspects = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < times->count; i++) {
        const struct instant *instant = timeline_find(&table->snapshot->data, times->items[i]);
        ok = commits_add(&suspects, table, instant, err);
    }
    ok = ok && (suspects.count == 0 || commits_read(&suspects, table, err));
    for (size_t i = 0; ok && i < suspects.count; i++)
        if (matters(table->snapshot, &suspects.items[i]))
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

/* When the record index was built, if that instant is one that no restore undoes. Else empty. */
static struct bytes record_index_built_at(const struct snapshot *snapshot) {
    const struct table_index *index = snapshot_index(snapshot, BYTES(RECORD_INDEX));
    const struct instant *built = index ? timeline_find(&snapshot->metadata, index->created) : NULL;
    return built && is_bootstrap_time(built->time) ? built->completion : BYTES("");
}

static bool undoes_built_in_commit(const struct snapshot *snapshot,
                                   const struct completed *restore) {
    const struct names *undone = &restore->commit->undone;
    return undone->count > 0 &&
           bytes_compare(undone->items[0], record_index_built_at(snapshot)) < 0;
}

bool lag_find_outdating_restores(struct table *table, struct names *out, struct err *err) {
    const struct timeline *timeline = &table->snapshot->data;
    struct bytes built_at = record_index_built_at(table->snapshot);
    struct names later = {0};
    for (size_t i = 0; built_at.len && i < timeline->count; i++) {
        const struct instant *instant = &timeline->items[i];
        if (instant->action == ACTION_RESTORE && bytes_compare(instant->completion, built_at) > 0 &&
            !names_add(&later, &table->arena, instant->time, err))
            return false;
    }
    return confirm(table, &later, undoes_built_in_commit, out, err);
}

bool lag_find_all(struct table *table, struct names *out, struct err *err) {
    const struct snapshot *snapshot = table->snapshot;
    bool ok = confirm(table, &snapshot->unsynced_removals, changes_listing, out, err) &&
              lag_find_unlogged(table, out, err);
    for (size_t i = 0; ok && i < snapshot->unsynced.count; i++)
        ok = names_add(out, &table->arena, snapshot->unsynced.items[i], err);
    names_sort(out);
    return ok;
}
