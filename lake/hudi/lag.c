/* How the metadata table's timeline stands to the data table's: ahead of it, or behind. */
#include "lake/hudi/lag.h"

#include "lake/hudi/commit.h"

/* Version 6 names the metadata table's own instants by adding three digits to a time. */
enum { TIME_DIGITS = 17, SUFFIX_DIGITS = 3 };

bool snapshot_applies(const struct snapshot *snapshot, struct bytes time) {
    if (!timeline_committed(&snapshot->metadata, time))
        return false;
    const struct instant *write = timeline_find(&snapshot->data, time);
    if (write)
        return instant_is_completed(write);
    /* What remains in version 6 was rolled back. Hudi applies such blocks and relies on later ones
     * to cancel them; leaving them out comes to the same, without reading the rollbacks. */
    return snapshot->config.version > 6 || is_bootstrap_time(time) ||
           time.len == TIME_DIGITS + SUFFIX_DIGITS || timeline_committed(&snapshot->data, time);
}

/* The time before which every completed write is in the base file of the files index. */
static struct bytes compacted_until(const struct snapshot *snapshot) {
    const struct table_index *files = snapshot_index(snapshot, BYTES(FILES_INDEX));
    if (files->groups.count == 0 || !files->groups.items[0].base)
        return BYTES("");
    struct bytes time = files->groups.items[0].base->time;
    const struct instant *bootstrap = timeline_find(&snapshot->metadata, time);
    return is_bootstrap_time(time) && bootstrap ? bootstrap->completion : time;
}

static bool has_counterpart(const struct timeline *metadata, const struct instant *instant) {
    for (size_t i = timeline_search(metadata, instant->time); i < metadata->count; i++) {
        const struct instant *other = &metadata->items[i];
        bool has_suffix = other->time.len > instant->time.len;
        if (!bytes_starts_with(other->time, instant->time) ||
            (has_suffix && instant_is_commit(instant)))
            break;
        if (instant_is_completed(other))
            return true;
    }
    return false;
}

static int compare_with_log_time(const void *time, const void *log) {
    return bytes_compare(*(const struct bytes *)time, ((const struct table_file *)log)->time);
}

/* Every commit adds to the files index, and from version 8 in a log that is named after it. */
static bool has_lost_log(const struct snapshot *snapshot, const struct instant *commit) {
    const struct file_slices *groups = &snapshot_index(snapshot, BYTES(FILES_INDEX))->groups;
    const struct instant *mirror = timeline_find(&snapshot->metadata, commit->time);
    if (snapshot->config.version == 6 || groups->count != 1 || !instant_is_commit(mirror))
        return false;
    const struct file_slice *slice = groups->items;
    if (slice->base && bytes_compare(mirror->completion, slice->base->time) < 0)
        return false;
    return !bsearch(&commit->time, slice->logs, slice->log_count, sizeof *slice->logs,
                    compare_with_log_time);
}

bool snapshot_find_lag(struct snapshot *snapshot, struct err *err) {
    if (snapshot->config.indexes.count == 0)
        return true;
    struct bytes compacted = compacted_until(snapshot);
    struct bytes oldest = snapshot->metadata.oldest_write;
    for (size_t i = 0; i < snapshot->data.count; i++) {
        const struct instant *instant = &snapshot->data.items[i];
        bool is_absorbed = (oldest.len == 0 || bytes_compare(instant->time, oldest) < 0) &&
                           bytes_compare(instant->completion, compacted) < 0;
        if (!instant_is_completed(instant) || instant->action > ACTION_RESTORE || is_absorbed)
            continue;
        struct names *list = NULL;
        if (!has_counterpart(&snapshot->metadata, instant))
            list = instant_is_commit(instant) ? &snapshot->unsynced : &snapshot->unsynced_removals;
        else if (instant_is_commit(instant) && has_lost_log(snapshot, instant))
            list = &snapshot->unlogged;
        if (list && !names_add(list, &snapshot->arena, instant->time, err))
            return false;
    }
    return true;
}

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
