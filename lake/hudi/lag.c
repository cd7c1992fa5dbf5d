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

/* When the index was built, if that instant is one that no restore undoes. Else empty. */
static struct bytes built_at(const struct snapshot *snapshot, const struct table_index *index) {
    const struct instant *built = timeline_find(&snapshot->metadata, index->created);
    return built && is_bootstrap_time(built->time) ? built->completion : BYTES("");
}

/* Whether the instant that built the index is archived, or may be. */
static bool age_is_unknown(const struct snapshot *snapshot, const struct table_index *index) {
    return (index->created.len == 0 || is_bootstrap_time(index->created)) &&
           !timeline_find(&snapshot->metadata, index->created);
}

static bool has_commit_before(const struct timeline *timeline, struct bytes time) {
    for (size_t i = timeline_search(timeline, time); i-- > 0;)
        if (instant_is_commit(&timeline->items[i]) && !is_bootstrap_time(timeline->items[i].time))
            return true;
    return false;
}

/* The data table's restore that the metadata table's restore `mirror` was part of, or NULL. */
static const struct instant *mirrored_restore(const struct timeline *data,
                                              const struct instant *mirror) {
    for (size_t i = data->count; i-- > 0;) {
        const struct instant *instant = &data->items[i];
        if (instant->action == ACTION_RESTORE && bytes_compare(instant->time, mirror->time) <= 0)
            return instant_is_completed(instant) ? instant : NULL;
    }
    return NULL;
}

static bool undid_only_others(const struct commit *restore, const struct commit *mirror) {
    for (size_t i = 0; i < restore->undone.count; i++)
        if (names_contain(&mirror->undone, restore->undone.items[i]))
            return false;
    return restore->undone.count > 0;
}

/* A restore that undid writes, but none of them in the metadata table, met a metadata table that
 * had just been built from them. Hudi archives no restore, so this sign lasts. A restore of failed
 * writes alone looks the same once the metadata table's earlier commits are archived. */
static bool find_restores_after_rebuilds(struct table *table, struct names *out, struct err *err) {
    const struct snapshot *snapshot = table->snapshot;
    struct commits mirrors = {.of_metadata = true}, restores = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < snapshot->metadata.count; i++) {
        const struct instant *mirror = &snapshot->metadata.items[i];
        if (mirror->action != ACTION_RESTORE || !instant_is_completed(mirror) ||
            has_commit_before(&snapshot->metadata, mirror->time))
            continue;
        const struct instant *restore = mirrored_restore(&snapshot->data, mirror);
        ok = !restore || (commits_add(&mirrors, table, mirror, err) &&
                          commits_add(&restores, table, restore, err));
    }
    ok = ok && (mirrors.count == 0 ||
                (commits_read(&mirrors, table, err) && commits_read(&restores, table, err)));
    for (size_t i = 0; ok && i < mirrors.count; i++)
        if (undid_only_others(restores.items[i].commit, mirrors.items[i].commit))
            ok = names_add(out, &table->arena, restores.items[i].instant->time, err);
    commits_release(&mirrors);
    commits_release(&restores);
    return ok;
}

bool lag_find_outdating_restores(struct table *table, const struct table_index *index,
                                 struct names *out, struct err *err) {
    const struct snapshot *snapshot = table->snapshot;
    if (age_is_unknown(snapshot, index))
        return find_restores_after_rebuilds(table, out, err);
    struct bytes built = built_at(snapshot, index);
    struct commits later = {0};
    bool ok = true;
    for (size_t i = 0; ok && built.len && i < snapshot->data.count; i++) {
        const struct instant *instant = &snapshot->data.items[i];
        if (instant->action == ACTION_RESTORE && bytes_compare(instant->completion, built) > 0)
            ok = commits_add(&later, table, instant, err);
    }
    ok = ok && (later.count == 0 || commits_read(&later, table, err));
    for (size_t i = 0; ok && i < later.count; i++) {
        const struct names *undone = &later.items[i].commit->undone;
        if (undone->count > 0 && bytes_compare(undone->items[0], built) < 0)
            ok = names_add(out, &table->arena, later.items[i].instant->time, err);
    }
    commits_release(&later);
    return ok;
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
