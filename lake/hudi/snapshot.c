#include "lake/hudi/snapshot.h"

/* Version 6 names the metadata table's own instants by adding three digits to a time. */
enum { TIME_DIGITS = 17 };

const struct table_index *snapshot_index(const struct snapshot *snapshot, struct bytes name) {
    const struct names *names = &snapshot->config.indexes;
    return names_contain(names, name) ? &snapshot->indexes[names_search(names, name)] : NULL;
}

bool snapshot_applies(const struct snapshot *snapshot, struct bytes time) {
    if (!timeline_committed(&snapshot->metadata, time))
        return false;
    const struct instant *write = timeline_find(&snapshot->data, time);
    if (write)
        return instant_is_completed(write);
    /* What remains in version 6 was rolled back. Hudi applies such blocks and relies on later ones
     * to cancel them; leaving them out comes to the same, without reading the rollbacks. */
    return snapshot->config.version > 6 || is_bootstrap_time(time) || time.len > TIME_DIGITS ||
           timeline_committed(&snapshot->data, time);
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

struct bytes snapshot_relisted_at(const struct snapshot *snapshot) {
    const struct instant *restore = timeline_latest(&snapshot->data, ACTION_RESTORE);
    const struct instant *mirror = timeline_latest(&snapshot->metadata, ACTION_RESTORE);
    return restore && mirror && bytes_compare(mirror->time, restore->time) >= 0 ? restore->time
                                                                                : BYTES("");
}

/* Blocks of a write that is no longer complete can be passed over, but not once they are merged. */
static bool has_compacted_pending_write(const struct snapshot *snapshot, struct bytes compacted) {
    for (size_t i = 0; i < snapshot->data.count; i++) {
        const struct instant *write = &snapshot->data.items[i];
        if (instant_is_completed(write) || write->action > ACTION_LOG_COMPACTION)
            continue;
        const struct instant *mirror = timeline_find(&snapshot->metadata, write->time);
        if (instant_is_commit(mirror) && bytes_compare(mirror->completion, compacted) < 0)
            return true;
    }
    return false;
}

static struct bytes find_unfinished_undoing(const struct snapshot *snapshot) {
    const struct instant *restore = timeline_first_pending(&snapshot->data, ACTION_RESTORE);
    const struct instant *rollback = timeline_first_pending(&snapshot->data, ACTION_ROLLBACK);
    if (restore)
        return restore->time;
    return rollback && has_compacted_pending_write(snapshot, compacted_until(snapshot))
               ? rollback->time
               : BYTES("");
}

bool snapshot_find_lag(struct snapshot *snapshot, struct err *err) {
    if (snapshot->config.indexes.count == 0)
        return true;
    snapshot->unfinished_undoing = find_unfinished_undoing(snapshot);
    struct bytes compacted = compacted_until(snapshot);
    struct bytes relisted = snapshot_relisted_at(snapshot);
    struct bytes oldest = snapshot->metadata.archive_end;
    for (size_t i = 0; i < snapshot->data.count; i++) {
        const struct instant *instant = &snapshot->data.items[i];
        bool is_absorbed = (oldest.len == 0 || bytes_compare(instant->time, oldest) < 0) &&
                           bytes_compare(instant->completion, compacted) < 0;
        bool is_relisted = bytes_compare(instant->time, relisted) < 0;
        if (!instant_is_completed(instant) || instant->action > ACTION_RESTORE || is_absorbed ||
            (is_relisted && instant->action == ACTION_CLEAN))
            continue;
        struct names *list = NULL;
        if (!has_counterpart(&snapshot->metadata, instant))
            list = instant_is_commit(instant) ? &snapshot->unsynced : &snapshot->unsynced_removals;
        else if (instant_is_commit(instant) && !is_relisted && has_lost_log(snapshot, instant))
            list = &snapshot->unlogged;
        if (list && !names_add(list, &snapshot->arena, instant->time, err))
            return false;
    }
    return true;
}
