#include "lake/hudi/commit.h"

#include "base/escape.h"
#include "base/shared_arena.h"
#include "lake/hudi/document.h"
#include "lake/hudi/paths.h"

/* Parsing. The fields of commits, cleans, rollbacks and restores do not clash, so one parser serves
 * them all. */

struct body_parser {
    struct commit *commit;
    struct bytes partition; /* The one being read. */
    struct err *err;
};

typedef bool partition_reader(struct body_parser *, json_t *entry);

static bool add_change(struct body_parser *p, struct changes *changes, struct bytes name,
                       const json_t *size) {
    struct arena *arena = &p->commit->arena;
    json_int_t bytes = json_integer_value(size);
    struct change change = {p->partition, arena_bytes(arena, name), bytes > 0 ? bytes : 0};
    (void)arena_push(arena, changes, change);
    return arena_ok(arena, p->err);
}

static bool add_each_file(struct body_parser *p, struct changes *changes, const json_t *paths) {
    for (size_t i = 0; i < json_array_size(paths); i++)
        if (!add_change(p, changes, path_file_name(document_string(json_array_get(paths, i))),
                        NULL))
            return false;
    return true;
}

static bool check_path(struct body_parser *p, struct bytes path) {
    return path_is_safe(path) ||
           err_set(p->err, ERR_CORRUPT, "it names a path outside the table: %s", quoted(path).text);
}

static bool read_write_stats(struct body_parser *p, json_t *stats) {
    for (size_t i = 0; i < json_array_size(stats); i++) {
        const json_t *stat = json_array_get(stats, i);
        struct bytes path = document_member(stat, "path");
        bytes_strip(&path, BYTES("/")); /* Some writers join an empty partition to the name. */
        if (p->commit->has_stray_slashes)
            path = partition_folder(path, &p->commit->arena);
        p->commit->has_external_files |= bytes_ends_with(path, BYTES(EXTERNAL_SUFFIX));
        if (!check_path(p, path) || !add_change(p, &p->commit->written, path_file_name(path),
                                                json_object_get(stat, "fileSizeInBytes")))
            return false;
        const json_t *offset = json_object_get(stat, "logOffset");
        if (json_is_integer(offset) && json_integer_value(offset) == 0 &&
            !add_change(p, &p->commit->new_logs, path_file_name(path), NULL))
            return false;
    }
    return true;
}

static bool read_replaced(struct body_parser *p, json_t *file_ids) {
    for (size_t i = 0; i < json_array_size(file_ids); i++)
        if (!add_change(p, &p->commit->replaced, document_string(json_array_get(file_ids, i)),
                        NULL))
            return false;
    return true;
}

static bool add_keys(struct body_parser *p, struct changes *changes, json_t *sizes_by_path) {
    const char *path;
    json_t *size;
    json_object_foreach(sizes_by_path, path, size) {
        if (!add_change(p, changes, path_file_name(bytes_str(path)), size))
            return false;
    }
    return true;
}

/* Where storage can append, a rollback writes to the log of the write that it undoes, which may
 * have older blocks too. Where it cannot, each of the two began a log of its own. */
static bool read_rollback_logs(struct body_parser *p, const json_t *entry) {
    struct changes *written = &p->commit->written, *new_logs = &p->commit->new_logs;
    json_t *own = json_object_get(entry, "rollbackLogFiles");
    json_t *undone = json_object_get(entry, "logFilesFromFailedCommit");
    size_t first_own = written->count, first_undone = new_logs->count;
    if (!add_keys(p, written, own) || !add_keys(p, new_logs, undone))
        return false;
    for (size_t i = first_undone; i < new_logs->count; i++)
        for (size_t o = first_own; o < written->count; o++)
            if (bytes_equal(new_logs->items[i].name, written->items[o].name)) {
                new_logs->count = first_undone;
                return true;
            }
    return new_logs->count == first_undone || add_keys(p, new_logs, own);
}

/* One partition of a clean or a rollback. */
static bool read_removals(struct body_parser *p, json_t *entry) {
    struct commit *commit = p->commit;
    if (!read_rollback_logs(p, entry))
        return false;
    if (json_is_true(json_object_get(entry, "isPartitionDeleted")) &&
        !names_add(&commit->dropped, &commit->arena, p->partition, p->err))
        return false;
    return add_each_file(p, &commit->deleted, json_object_get(entry, "successDeleteFiles")) &&
           add_each_file(p, &commit->deleted, json_object_get(entry, "deletePathPatterns"));
}

static bool read_partitions(struct body_parser *p, const json_t *body, const char *field,
                            partition_reader *read) {
    const char *partition;
    json_t *entry, *map = json_object_get(body, field);
    json_object_foreach(map, partition, entry) {
        struct bytes name = partition_from_key(bytes_str(partition));
        p->partition = partition_folder(name, &p->commit->arena);
        p->commit->has_stray_slashes |= p->partition.len != name.len;
        if (!check_path(p, p->partition) || !read(p, entry))
            return false;
    }
    return true;
}

static bool read_clean_or_rollback(struct body_parser *p, const json_t *body) {
    const json_t *undone = json_object_get(body, "commitsRollback");
    for (size_t i = 0; i < json_array_size(undone); i++)
        if (!names_add_copy(&p->commit->undone, &p->commit->arena,
                            document_string(json_array_get(undone, i)), p->err))
            return false;
    return read_partitions(p, body, "partitionMetadata", read_removals);
}

static bool read_restore(struct body_parser *p, const json_t *body) {
    const char *time;
    json_t *rollbacks, *map = json_object_get(body, "hoodieRestoreMetadata");
    json_object_foreach(map, time, rollbacks) {
        for (size_t i = 0; i < json_array_size(rollbacks); i++)
            if (!read_clean_or_rollback(p, json_array_get(rollbacks, i)))
                return false;
    }
    return true;
}

static int compare_changes(const void *left, const void *right) {
    const struct change *a = left, *b = right;
    int order = bytes_compare(a->partition, b->partition);
    return order ? order : bytes_compare(a->name, b->name);
}

static bool read_body(struct commit *commit, const json_t *body, struct err *err) {
    struct body_parser p = {.commit = commit, .err = err};
    if (!read_partitions(&p, body, "partitionToWriteStats", read_write_stats) ||
        !read_partitions(&p, body, "partitionToReplaceFileIds", read_replaced) ||
        !read_clean_or_rollback(&p, body) || !read_restore(&p, body))
        return false;
    array_sort(&commit->written, compare_changes);
    array_sort(&commit->new_logs, compare_changes);
    array_sort(&commit->deleted, compare_changes);
    array_sort(&commit->replaced, compare_changes);
    names_sort(&commit->dropped);
    names_sort(&commit->undone);

    struct bytes operation = document_member(body, "operationType");
    commit->may_duplicate_keys = bytes_find(operation, BYTES("INSERT")) != BYTES_NOT_FOUND &&
                                 !bytes_is(operation, "INSERT_OVERWRITE_TABLE");
    commit->oldest_retained =
        arena_bytes(&commit->arena, document_member(body, "earliestCommitToRetain"));
    commit->schema = arena_bytes(&commit->arena,
                                 document_member(json_object_get(body, "extraMetadata"), "schema"));
    return arena_ok(&commit->arena, err);
}

/* Fills in `commit`, which must be zeroed but for its budgets. */
static bool commit_parse(struct commit *commit, struct bytes body, struct err *err) {
    struct document document;
    bool ok = document_parse(&document, body, commit->arena.budget, err) &&
              read_body(commit, document.root, err);
    document_free(&document);
    return ok;
}

/* Searching */

/* The position of the first change that is not less than `target`. */
static size_t search(const struct changes *changes, struct change target) {
    size_t first = 0, end = changes->count;
    while (first < end) {
        size_t middle = first + (end - first) / 2;
        if (compare_changes(&changes->items[middle], &target) >= 0)
            end = middle;
        else
            first = middle + 1;
    }
    return first;
}

struct changes changes_in(const struct changes *changes, struct bytes partition) {
    size_t first = search(changes, (struct change){.partition = partition});
    size_t end = first;
    while (end < changes->count && bytes_equal(changes->items[end].partition, partition))
        end++;
    return (struct changes){end > first ? &changes->items[first] : NULL, end - first, 0};
}

bool changes_contain(const struct changes *changes, struct bytes partition, struct bytes name) {
    struct change target = {partition, name, 0};
    size_t at = search(changes, target);
    return at < changes->count && compare_changes(&changes->items[at], &target) == 0;
}

bool changes_add_partitions(const struct changes *changes, struct arena *arena, struct names *out,
                            struct err *err) {
    for (size_t i = 0; i < changes->count; i++) {
        struct bytes partition = changes->items[i].partition;
        if ((i == 0 || !bytes_equal(partition, changes->items[i - 1].partition)) &&
            !names_add_copy(out, arena, partition, err))
            return false;
    }
    return true;
}

bool changes_add_files(const struct changes *changes, struct bytes partition, bool as_gone,
                       struct arena *arena, struct table_files *out, struct err *err) {
    struct changes here = changes_in(changes, partition);
    for (size_t i = 0; here.items && i < here.count && !arena->failed; i++) {
        struct table_file file;
        if (!table_file_copy(here.items[i].name, here.items[i].size, arena, &file))
            continue;
        file.is_gone = as_gone;
        (void)arena_push(arena, out, file);
    }
    return arena_ok(arena, err);
}

/* Reading */

bool commits_add(struct commits *commits, struct table *table, const struct instant *instant,
                 struct err *err) {
    return arena_push(&table->arena, commits, (struct completed){instant, NULL}) ||
           arena_ok(&table->arena, err);
}

/* Describes the body in `want`, and takes the commit from the cache if it is there. */
static bool find_cached_commit(const struct commits *commits, struct table *table,
                               struct completed *entry, struct want *want, struct err *err) {
    const struct table_config *config = &table->snapshot->config;
    const char *folder =
        commits->of_metadata ? config->metadata_timeline_folder : config->timeline_folder;
    const struct listed *file = &entry->instant->file;
    *want = (struct want){.range = {0, file->size}, .why = PURPOSE_INDEX};
    want->object = table_object(table, folder, bytes_str(file->name), file->etag, file->size, err);
    if (want->object && file->size > 0)
        entry->commit = (struct commit *)store_get_decoded(table->store, want, FORM_DOCUMENT);
    return want->object != NULL;
}

bool commits_expect(struct commits *commits, struct table *table, struct err *err) {
    for (size_t i = 0; i < commits->count; i++) {
        struct completed *entry = &commits->items[i];
        struct want want;
        if (!entry->commit && (!find_cached_commit(commits, table, entry, &want, err) ||
                               (!entry->commit && !table_expect(table, want, err))))
            return false;
    }
    return true;
}

static void finish_commit(struct shared *shared) {
    arena_free(&((struct commit *)shared)->arena);
}

static bool decode_commit(struct table *table, struct completed *entry, const struct want *body,
                          struct err *err) {
    struct store *store = table->store;
    if (!store_allow_work(store, body->got.bytes.len, err))
        return false;
    entry->commit =
        shared_new(sizeof *entry->commit, sizeof *entry->commit, store->budget, finish_commit, err);
    if (!entry->commit)
        return false;
    entry->commit->arena.budget = store->budget;
    if (!commit_parse(entry->commit, body->got.bytes, err)) {
        shared_release(&entry->commit->shared);
        entry->commit = NULL;
        return err_wrap(err, "instant %s", entry->instant->file.name);
    }
    shared_adopt_arena(&entry->commit->shared, &entry->commit->arena);
    if (body->got.bytes.len > 0)
        store_put_decoded(store, body, FORM_DOCUMENT, &entry->commit->shared);
    return true;
}

bool commits_read(struct commits *commits, struct table *table, struct err *err) {
    struct arena scratch = {.budget = table->store->budget};
    struct want *wants = arena_alloc(&scratch, commits->count, sizeof *wants);
    size_t count = 0;
    bool ok = wants || err_over_budget(err);
    for (size_t i = 0; ok && i < commits->count; i++) {
        struct completed *entry = &commits->items[i];
        if (entry->commit)
            continue;
        ok = find_cached_commit(commits, table, entry, &wants[count], err);
        if (ok && !entry->commit && entry->instant->file.size == 0)
            ok = decode_commit(table, entry, &wants[count], err);
        count += !entry->commit;
    }
    ok = ok && table_read(table, wants, count, err);
    for (size_t i = 0, next = 0; ok && i < commits->count; i++)
        if (!commits->items[i].commit)
            ok = decode_commit(table, &commits->items[i], &wants[next++], err);
    wants_release(wants, count);
    arena_free(&scratch);
    return ok;
}

const struct commit *commits_find(const struct commits *commits, struct bytes time) {
    for (size_t i = 0; i < commits->count; i++)
        if (bytes_equal(commits->items[i].instant->time, time))
            return commits->items[i].commit;
    return NULL;
}

bool commits_add_undoings(struct commits *commits, struct table *table, struct err *err) {
    const struct timeline *timeline = &table->snapshot->data;
    for (size_t i = 0; i < timeline->count; i++) {
        const struct instant *instant = &timeline->items[i];
        bool undoes = instant->action == ACTION_ROLLBACK || instant->action == ACTION_RESTORE;
        if (undoes && instant_is_completed(instant) && !commits_add(commits, table, instant, err))
            return false;
    }
    return true;
}

bool commits_undo(const struct commits *commits, struct bytes time) {
    for (size_t i = 0; i < commits->count; i++)
        if (names_contain(&commits->items[i].commit->undone, time))
            return true;
    return false;
}

void commits_release(struct commits *commits) {
    for (size_t i = 0; i < commits->count; i++)
        shared_release(commits->items[i].commit ? &commits->items[i].commit->shared : NULL);
    *commits = (struct commits){0};
}
