#include "lake/hudi/doubts.h"

struct doubts {
    struct table *table;
    const struct timeline *timeline;
    bool logs_have_own_times;
    struct names writers; /* The times of files that have rivals. */
    bool may_be_undone, may_be_late;
    struct commits bodies;
    struct arena arena;
};

/* Attempts of one task write files that differ only in their write token. */
static bool are_rivals(const struct doubts *doubts, const struct table_file *a,
                       const struct table_file *b) {
    return a->is_log == b->is_log && (!a->is_log || doubts->logs_have_own_times) &&
           a->log_version == b->log_version && bytes_equal(a->time, b->time) &&
           bytes_equal(a->file_id, b->file_id);
}

/* After a savepointed commit, an absent instant has either been archived or rolled back. */
static bool follows_savepoint(const struct doubts *doubts, const struct table_file *file) {
    const struct timeline *timeline = doubts->timeline;
    return bytes_compare(file->time, timeline->archive_end) < 0 &&
           bytes_compare(file->time, timeline->first_write) > 0 &&
           !timeline_find(timeline, file->time);
}

/* A log that is older than every base file of its group was compacted into the oldest, unless it
 * completed after that compaction began. Once it is archived, the timeline no longer says which. */
static bool may_be_late(const struct doubts *doubts, const struct table_file *oldest,
                        const struct table_file *file) {
    return doubts->logs_have_own_times && !doubts->bodies.of_metadata && file->is_log &&
           !oldest->is_log && bytes_compare(file->time, oldest->time) < 0 &&
           bytes_compare(file->time, doubts->timeline->archive_end) < 0 &&
           !timeline_find(doubts->timeline, file->time);
}

static bool find_doubts(struct doubts *doubts, const struct table_files *files, struct err *err) {
    const struct table_file *oldest = files->items;
    for (size_t i = 0; i < files->count; i++) {
        const struct table_file *file = &files->items[i];
        if (!bytes_equal(file->file_id, oldest->file_id))
            oldest = file;
        doubts->may_be_undone |= follows_savepoint(doubts, file);
        doubts->may_be_late |= may_be_late(doubts, oldest, file);
        if (i > 0 && are_rivals(doubts, file - 1, file) &&
            !names_add(&doubts->writers, &doubts->arena, file->time, err))
            return false;
    }
    return true;
}

static bool read_bodies(struct doubts *doubts, struct err *err) {
    struct commits *bodies = &doubts->bodies;
    const struct instant *clean = timeline_latest(doubts->timeline, ACTION_CLEAN);
    bool ok = (!doubts->may_be_undone || commits_add_undoings(bodies, doubts->table, err)) &&
              (!doubts->may_be_late || !clean || commits_add(bodies, doubts->table, clean, err));
    names_sort(&doubts->writers);
    for (size_t i = 0; ok && i < doubts->writers.count; i++) {
        const struct instant *writer = timeline_find(doubts->timeline, doubts->writers.items[i]);
        ok = !instant_is_commit(writer) || commits_add(bodies, doubts->table, writer, err);
    }
    return ok && commits_read(bodies, doubts->table, err);
}

/* The cleaner removes a compacted log once a later slice is older than all that it retains, unless
 * a savepoint needs it. So a log that has outlived such a clean was not compacted. */
static bool outlived_clean(const struct doubts *doubts, const struct table_file *base,
                           const struct table_file *log) {
    const struct timeline *timeline = doubts->timeline;
    const struct instant *clean = timeline_latest(timeline, ACTION_CLEAN);
    if (!clean || log->is_gone ||
        bytes_compare(base->time, commits_find(&doubts->bodies, clean->time)->oldest_retained) >= 0)
        return false;
    size_t end = timeline_search(timeline, base->time);
    for (size_t i = timeline_search(timeline, log->time); i < end; i++)
        if (timeline->items[i].savepointed)
            return false;
    return true;
}

static void mark_late_logs(const struct doubts *doubts, struct table_files *files) {
    for (size_t first = 0, end; first < files->count; first = end) {
        end = table_files_group_end(files, first);
        const struct table_file *oldest = &files->items[first];
        for (struct table_file *file = &files->items[first]; file < files->items + end; file++)
            file->is_late =
                may_be_late(doubts, oldest, file) && outlived_clean(doubts, oldest, file);
    }
}

/* Writes those of some rivals that count to `out`, which is not after them, and returns how many.
 * They are those that the commit names. If it is archived, the largest base file counts, because an
 * attempt that failed wrote less; logs all count, as in Hudi. */
static size_t choose_among(const struct doubts *doubts, struct bytes partition,
                           const struct table_file *rivals, size_t count, struct table_file *out) {
    const struct commit *commit = commits_find(&doubts->bodies, rivals->time);
    size_t kept = 0, largest = 0;
    for (size_t i = 0; commit && i < count; i++)
        if (changes_contain(&commit->written, partition, rivals[i].name))
            out[kept++] = rivals[i];
    if (kept > 0)
        return kept;
    if (rivals->is_log) {
        memmove(out, rivals, count * sizeof *out);
        return count;
    }
    for (size_t i = 1; i < count; i++)
        largest = rivals[i].size >= rivals[largest].size ? i : largest;
    *out = rivals[largest];
    return 1;
}

static void remove_leftovers(const struct doubts *doubts, struct bytes partition,
                             struct table_files *files) {
    size_t kept = 0;
    for (size_t first = 0, end; first < files->count; first = end) {
        const struct table_file *file = &files->items[first];
        for (end = first + 1; end < files->count && are_rivals(doubts, file, &files->items[end]);)
            end++;
        if (!follows_savepoint(doubts, file) || !commits_undo(&doubts->bodies, file->time))
            kept += choose_among(doubts, partition, file, end - first, &files->items[kept]);
    }
    files->count = kept;
}

bool doubts_settle(struct table *table, bool of_metadata, const struct bytes *partitions,
                   struct table_files *files, size_t count, struct err *err) {
    const struct snapshot *snapshot = table->snapshot;
    struct doubts doubts = {.table = table,
                            .timeline = of_metadata ? &snapshot->metadata : &snapshot->data,
                            .logs_have_own_times = snapshot->config.version > 6,
                            .bodies.of_metadata = of_metadata,
                            .arena.budget = table->store->budget};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        table_files_sort(&files[i]);
        ok = find_doubts(&doubts, &files[i], err);
    }
    bool has_leftovers = doubts.writers.count > 0 || doubts.may_be_undone;
    ok = ok && (!(has_leftovers || doubts.may_be_late) || read_bodies(&doubts, err));
    for (size_t i = 0; ok && i < count; i++) {
        if (has_leftovers)
            remove_leftovers(&doubts, partitions[i], &files[i]);
        if (doubts.may_be_late)
            mark_late_logs(&doubts, &files[i]);
    }
    commits_release(&doubts.bodies);
    arena_free(&doubts.arena);
    return ok;
}
