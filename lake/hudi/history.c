#include "lake/hudi/history.h"

#include "base/escape.h"

bool history_goes_on_after(const struct snapshot *snapshot, struct bytes time) {
    const struct instant *latest = timeline_latest_commit(&snapshot->data);
    return latest && bytes_compare(latest->time, time) > 0;
}

static bool refuse_archived(const struct commit_history *history, struct err *err) {
    return err_set(err, ERR_INVALID,
                   "as-of=%.*s is before the active timeline, so its files may have been cleaned: "
                   "use %.*s or later",
                   BYTES_ARG(history->as_of),
                   BYTES_ARG(history->table->snapshot->data.archive_end));
}

static bool is_before_first_write(const struct commit_history *history) {
    return history->as_of.len &&
           bytes_compare(history->as_of, history->table->snapshot->data.first_write) < 0;
}

/* Nothing on the active timeline may show that the table is older than it, so this looks for an
 * archive. Otherwise a time whose files have all been cleaned would pass for an empty table. */
static bool check_not_archived(const struct commit_history *history, struct err *err) {
    struct table *table = history->table;
    const struct timeline *timeline = &table->snapshot->data;
    if (bytes_compare(history->as_of, timeline->archive_end) >= 0 ||
        instant_is_commit(timeline_find(timeline, history->as_of)))
        return true;
    if (is_before_first_write(history) && timeline_latest(timeline, ACTION_CLEAN))
        return refuse_archived(history, err);
    struct listing archive =
        table_folder(table, &table->arena, bytes_str(table->snapshot->config.archive_folder));
    if (!arena_ok(&table->arena, err) || !store_list(table->store, &archive, 1, &table->arena, err))
        return false;
    for (size_t i = 0; i < archive.count; i++)
        if (archive.entries[i].size > 0)
            return refuse_archived(history, err);
    return true;
}

/* A file of that time was written by a commit up to then, or deleted by a clean after it. No clean
 * deletes what a savepoint needs. */
static bool find_witnesses(struct commit_history *history, struct err *err) {
    const struct timeline *timeline = &history->table->snapshot->data;
    const struct instant *then = timeline_find(timeline, history->as_of);
    bool is_savepoint = then && then->savepointed;
    for (size_t i = 0; i < timeline->count; i++) {
        const struct instant *instant = &timeline->items[i];
        bool is_clean = instant_is_completed(instant) && instant->action == ACTION_CLEAN;
        bool is_witness = bytes_compare(instant->time, history->as_of) > 0
                              ? is_clean && !is_savepoint
                              : instant_is_commit(instant);
        if (is_witness && !commits_add(&history->witnesses, history->table, instant, err))
            return false;
    }
    return true;
}

/* The name of a version 6 log does not tell when it was written. */
static bool find_appends(struct commit_history *history, struct err *err) {
    const struct snapshot *snapshot = history->table->snapshot;
    if (history->since.len == 0 || snapshot->config.version > 6)
        return true;
    for (size_t i = 0; i < snapshot->data.count; i++) {
        const struct instant *instant = &snapshot->data.items[i];
        if (instant_is_completed(instant) && instant->action == ACTION_DELTA_COMMIT &&
            bytes_compare(instant->time, history->since) > 0 &&
            (history->as_of.len == 0 || bytes_compare(instant->time, history->as_of) <= 0) &&
            !commits_add(&history->appends, history->table, instant, err))
            return false;
    }
    return true;
}

/* Nor does it tell whether the log existed at `as_of`. */
static bool find_later_writes(struct commit_history *history, struct err *err) {
    const struct snapshot *snapshot = history->table->snapshot;
    if (history->as_of.len == 0 || snapshot->config.version > 6 || !snapshot->config.merge_on_read)
        return true;
    for (size_t i = 0; i < snapshot->data.count; i++) {
        const struct instant *instant = &snapshot->data.items[i];
        bool writes_logs = instant->action == ACTION_DELTA_COMMIT ||
                           instant->action == ACTION_ROLLBACK || instant->action == ACTION_RESTORE;
        if (writes_logs && instant_is_completed(instant) &&
            bytes_compare(instant->time, history->as_of) > 0 &&
            !commits_add(&history->later_writes, history->table, instant, err))
            return false;
    }
    return true;
}

bool history_open(struct commit_history *history, struct table *table, struct bytes as_of,
                  struct bytes since, struct err *err) {
    *history = (struct commit_history){.table = table, .as_of = as_of, .since = since};
    if (!history_goes_on_after(table->snapshot, history->as_of))
        history->as_of = BYTES("");
    const struct instant *first = timeline_find(&table->snapshot->data, history->since);
    history->since_completed = instant_is_completed(first) ? first->completion : history->since;
    if (history->as_of.len && !(check_not_archived(history, err) && find_witnesses(history, err)))
        return false;
    return find_appends(history, err) && find_later_writes(history, err) &&
           commits_expect(&history->later_writes, table, err) &&
           commits_expect(&history->appends, table, err) &&
           commits_read(&history->witnesses, table, err) &&
           commits_read(&history->appends, table, err) &&
           commits_read(&history->later_writes, table, err);
}

void history_close(struct commit_history *history) {
    commits_release(&history->witnesses);
    commits_release(&history->appends);
    commits_release(&history->later_writes);
}

static const struct changes *named_files(const struct commit_history *history, size_t witness) {
    static const struct changes none;
    const struct commit *commit = history->witnesses.items[witness].commit;
    if (history->witnesses.items[witness].instant->action != ACTION_CLEAN)
        return &commit->written;
    bool retains_as_of =
        commit->oldest_retained.len && bytes_compare(commit->oldest_retained, history->as_of) <= 0;
    return retains_as_of ? &none : &commit->deleted;
}

bool history_add_partitions(const struct commit_history *history, struct arena *arena,
                            struct names *partitions, struct err *err) {
    for (size_t i = 0; i < history->witnesses.count; i++)
        if (!changes_add_partitions(named_files(history, i), arena, partitions, err))
            return false;
    if (history->witnesses.count > 0)
        names_sort(partitions);
    return true;
}

static bool is_later_log(const struct commit_history *history, struct bytes partition,
                         struct bytes name) {
    bool is_later = false;
    for (size_t i = 0; !is_later && i < history->later_writes.count; i++)
        is_later =
            changes_contain(&history->later_writes.items[i].commit->new_logs, partition, name);
    for (size_t i = 0; is_later && i < history->witnesses.count; i++)
        is_later = !changes_contain(&history->witnesses.items[i].commit->written, partition, name);
    return is_later;
}

static void remove_later_logs(const struct commit_history *history, struct bytes partition,
                              struct table_files *files) {
    size_t kept = 0;
    for (size_t i = 0; i < files->count; i++)
        if (!is_later_log(history, partition, files->items[i].name))
            files->items[kept++] = files->items[i];
    files->count = kept;
}

bool history_add_files(const struct commit_history *history, const struct names *partitions,
                       struct arena *arena, struct table_files *files, struct err *err) {
    for (size_t i = 0; i < history->witnesses.count; i++)
        for (size_t p = 0; p < partitions->count; p++)
            if (!changes_add_files(named_files(history, i), partitions->items[p], true, arena,
                                   &files[p], err))
                return false;
    for (size_t p = 0; history->later_writes.count > 0 && p < partitions->count; p++)
        remove_later_logs(history, partitions->items[p], &files[p]);
    return true;
}

static bool is_new(const struct commit_history *history, struct bytes partition,
                   const struct table_file *file) {
    const struct snapshot *snapshot = history->table->snapshot;
    if (file->is_log && snapshot->config.version <= 6) {
        bool found = bytes_compare(history->since, snapshot->data.archive_end) < 0;
        for (size_t i = 0; !found && i < history->appends.count; i++)
            found =
                changes_contain(&history->appends.items[i].commit->written, partition, file->name);
        return found;
    }
    /* A commit that began earlier and completed later is news as well. */
    struct bytes completed = timeline_completion(&snapshot->data, file->time);
    return bytes_compare(file->time, history->since) > 0 ||
           bytes_compare(completed, history->since_completed) > 0;
}

bool history_filter(const struct commit_history *history, struct file_slices *slices,
                    struct err *err) {
    if (slices->count > 0 && is_before_first_write(history))
        return refuse_archived(history, err);
    size_t kept = 0;
    for (size_t i = 0; i < slices->count; i++) {
        const struct file_slice *slice = &slices->items[i];
        bool has_changed = history->since.len == 0;
        for (size_t f = 0; f < slice_file_count(slice); f++) {
            const struct table_file *file = slice_file(slice, f);
            if (file->is_gone)
                return err_set(err, ERR_INVALID,
                               "as-of=%.*s needs the file %s, which has been cleaned: use a later "
                               "instant",
                               BYTES_ARG(history->as_of), quoted(file->name).text);
            has_changed = has_changed || is_new(history, slice->partition, file);
        }
        if (has_changed)
            slices->items[kept++] = *slice;
    }
    slices->count = kept;
    return true;
}
