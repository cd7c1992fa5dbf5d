#include "lake/hudi/index/lost_files.h"

#include "base/escape.h"
#include "lake/hudi/commit.h"

enum { WORK_PER_FILE = 64 };

static bool is_files_index(const struct table_index *index) {
    return bytes_is(index->name, FILES_INDEX);
}

/* Writes that completed before this time are in the base file of every group. */
static struct bytes oldest_base(const struct table_index *index) {
    struct bytes oldest = BYTES("");
    for (size_t i = 0; i < index->groups.count; i++) {
        const struct table_file *base = index->groups.items[i].base;
        if (!base)
            return BYTES("");
        if (i == 0 || bytes_compare(base->time, oldest) < 0)
            oldest = base->time;
    }
    return oldest;
}

static int compare_completions(const void *left, const void *right) {
    const struct completed *a = left, *b = right;
    return bytes_compare(a->instant->completion, b->instant->completion);
}

/* The commits that may have written a file of the current slices, in the order they completed. */
static bool add_writers(struct table *table, const struct table_index *index, struct commits *out,
                        struct err *err) {
    const struct snapshot *snapshot = table->snapshot;
    struct bytes since = oldest_base(index), relisted = snapshot_relisted_at(snapshot);
    if (is_files_index(index) && bytes_compare(relisted, since) > 0)
        since = relisted;
    *out = (struct commits){.of_metadata = true};
    for (size_t i = 0; i < snapshot->metadata.count; i++) {
        const struct instant *instant = &snapshot->metadata.items[i];
        const struct instant *write = timeline_find(&snapshot->data, instant->time);
        bool creates_other_index = is_bootstrap_time(instant->time) && index->created.len &&
                                   !bytes_equal(instant->time, index->created);
        if (instant_is_commit(instant) && !creates_other_index &&
            (!write || instant_is_completed(write)) &&
            bytes_compare(instant->completion, since) >= 0 &&
            !commits_add(out, table, instant, err))
            return false;
    }
    array_sort(out, compare_completions);
    return true;
}

static bool wrote_current_file(const struct table_index *index, const struct completed *write) {
    for (size_t g = 0; g < index->groups.count; g++)
        for (size_t f = 0; f < slice_file_count(&index->groups.items[g]); f++)
            if (changes_contain(&write->commit->written, index->name,
                                slice_file(&index->groups.items[g], f)->name))
                return true;
    return bytes_equal(write->instant->time, index->created);
}

/* An index that was dropped and built again has the same folder, and may have the same first time.
 * The commits before its creation name files of the old one. */
static size_t count_earlier_writes(const struct table_index *index, const struct commits *writes) {
    size_t count = 0;
    while (index->created.len && count < writes->count &&
           !wrote_current_file(index, &writes->items[count]))
        count++;
    return count;
}

/* The slices that the index would have with all that was written to it. A file is marked as gone
 * unless it is in one of the slices that the index does have. */
static bool intended_slices(const struct snapshot *snapshot, const struct table_index *index,
                            const struct commits *writes, struct arena *arena,
                            struct file_slices *out, struct err *err) {
    struct slice_rules rules = {&snapshot->metadata, snapshot->config.version, {0}};
    struct table_files files = {0};
    for (size_t g = 0; g < index->groups.count; g++)
        for (size_t f = 0; f < slice_file_count(&index->groups.items[g]); f++)
            (void)arena_push(arena, &files, *slice_file(&index->groups.items[g], f));
    bool ok = arena_ok(arena, err);
    for (size_t i = count_earlier_writes(index, writes); ok && i < writes->count; i++)
        ok = changes_add_files(&writes->items[i].commit->written, index->name, true, arena, &files,
                               err);
    table_files_sort(&files);
    return ok && slices_select(&files, index->name, &rules, arena, out, err);
}

static bool add_gone_files(struct table *table, const struct table_index *index,
                           const struct file_slice *slice, struct names *out, struct err *err) {
    for (size_t i = 0; i < slice_file_count(slice); i++) {
        const struct table_file *file = slice_file(slice, i);
        if (!file->is_gone)
            continue;
        const char *path =
            arena_printf(&table->arena, "%s%.*s", index->folder, BYTES_ARG(file->name));
        if (!arena_ok(&table->arena, err) || !names_add(out, &table->arena, bytes_str(path), err))
            return false;
    }
    return true;
}

bool lost_files_find(struct table *table, const struct table_index *index, struct names *out,
                     struct err *err) {
    struct arena scratch = {.budget = table->store->budget};
    struct commits writes;
    struct file_slices slices = {0};
    bool ok =
        add_writers(table, index, &writes, err) && commits_read(&writes, table, err) &&
        store_allow_work(table->store, index->groups.count * writes.count * WORK_PER_FILE, err) &&
        intended_slices(table->snapshot, index, &writes, &scratch, &slices, err);
    for (size_t i = 0; ok && i < slices.count; i++)
        ok = add_gone_files(table, index, &slices.items[i], out, err);
    commits_release(&writes);
    arena_free(&scratch);
    return ok;
}

/* From version 8 the listings show what the files index lacks, and the catalog repairs that. */
static bool needs_check(const struct table *table, const struct table_index *index) {
    return !index->is_whole && !(is_files_index(index) && table->snapshot->config.version > 6);
}

bool lost_files_expect(struct table *table, const struct table_index *index, struct err *err) {
    struct commits writes = {0};
    bool ok = !needs_check(table, index) ||
              (add_writers(table, index, &writes, err) && commits_expect(&writes, table, err));
    commits_release(&writes);
    return ok;
}

bool lost_files_check(struct table *table, const struct table_index *index, struct err *err) {
    struct snapshot *snapshot = table->snapshot;
    struct names lost = {0};
    if (!needs_check(table, index))
        return true;
    if (!lost_files_find(table, index, &lost, err))
        return false;
    if (lost.count == 0) {
        snapshot->indexes[index - snapshot->indexes].is_whole = true;
        return true;
    }
    return err_set(
        err, ERR_CORRUPT, "the index %s has lost its file %s: restore it, or rebuild the index",
        quoted(index->name).text, quoted(bytes_skip(lost.items[0], strlen(index->folder))).text);
}
