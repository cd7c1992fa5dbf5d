/* The bodies of commits, cleans, rollbacks and restores. Their fields do not clash, so one parser
 * serves them all. */
#include "base/escape.h"
#include "lake/hudi/commit.h"
#include "lake/hudi/document.h"
#include "lake/hudi/paths.h"

struct parser {
    struct commit *commit;
    struct bytes partition; /* The one being read. */
    struct err *err;
};

typedef bool partition_reader(struct parser *, json_t *entry);

static bool add_change(struct parser *p, struct changes *changes, struct bytes name,
                       const json_t *size) {
    struct arena *arena = &p->commit->arena;
    json_int_t bytes = json_integer_value(size);
    struct change change = {p->partition, arena_bytes(arena, name), bytes > 0 ? bytes : 0};
    (void)arena_push(arena, changes, change);
    return arena_ok(arena, p->err);
}

static bool add_each(struct parser *p, struct changes *changes, const json_t *paths) {
    for (size_t i = 0; i < json_array_size(paths); i++)
        if (!add_change(p, changes, path_file_name(document_string(json_array_get(paths, i))),
                        NULL))
            return false;
    return true;
}

static bool check_path(struct parser *p, struct bytes path) {
    return path_is_safe(path) ||
           err_set(p->err, ERR_CORRUPT, "it names a path outside the table: %s", quoted(path).text);
}

static bool read_write_stats(struct parser *p, json_t *stats) {
    for (size_t i = 0; i < json_array_size(stats); i++) {
        const json_t *stat = json_array_get(stats, i);
        struct bytes path = document_member(stat, "path");
        bytes_strip(&path, BYTES("/")); /* Some writers join an empty partition to the name. */
        if (!check_path(p, path) || !add_change(p, &p->commit->written, path_file_name(path),
                                                json_object_get(stat, "fileSizeInBytes")))
            return false;
    }
    return true;
}

static bool read_replaced(struct parser *p, json_t *file_ids) {
    return add_each(p, &p->commit->replaced, file_ids);
}

/* One partition of a clean or a rollback. */
static bool read_removals(struct parser *p, json_t *entry) {
    struct commit *commit = p->commit;
    const char *path;
    json_t *size, *appended = json_object_get(entry, "rollbackLogFiles");
    json_object_foreach(appended, path, size) {
        if (!add_change(p, &commit->written, path_file_name(bytes_str(path)), size))
            return false;
    }
    if (json_is_true(json_object_get(entry, "isPartitionDeleted")) &&
        !names_add(&commit->dropped, &commit->arena, p->partition, p->err))
        return false;
    return add_each(p, &commit->deleted, json_object_get(entry, "successDeleteFiles")) &&
           add_each(p, &commit->deleted, json_object_get(entry, "deletePathPatterns"));
}

static bool read_partitions(struct parser *p, const json_t *body, const char *field,
                            partition_reader *read) {
    const char *partition;
    json_t *entry, *map = json_object_get(body, field);
    json_object_foreach(map, partition, entry) {
        p->partition = arena_bytes(&p->commit->arena, partition_from_key(bytes_str(partition)));
        if (!check_path(p, p->partition) || !read(p, entry))
            return false;
    }
    return true;
}

static bool read_clean_or_rollback(struct parser *p, const json_t *body) {
    const json_t *undone = json_object_get(body, "commitsRollback");
    for (size_t i = 0; i < json_array_size(undone); i++)
        if (!names_add_copy(&p->commit->undone, &p->commit->arena,
                            document_string(json_array_get(undone, i)), p->err))
            return false;
    return read_partitions(p, body, "partitionMetadata", read_removals);
}

static bool read_restore(struct parser *p, const json_t *body) {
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
    struct parser p = {.commit = commit, .err = err};
    if (!read_partitions(&p, body, "partitionToWriteStats", read_write_stats) ||
        !read_partitions(&p, body, "partitionToReplaceFileIds", read_replaced) ||
        !read_clean_or_rollback(&p, body) || !read_restore(&p, body))
        return false;
    array_sort(&commit->written, compare_changes);
    array_sort(&commit->deleted, compare_changes);
    array_sort(&commit->replaced, compare_changes);
    names_sort(&commit->dropped);

    struct bytes operation = document_member(body, "operationType");
    commit->may_duplicate_keys = bytes_find(operation, BYTES("INSERT")) != BYTES_NOT_FOUND &&
                                 !bytes_is(operation, "INSERT_OVERWRITE_TABLE");
    commit->schema = arena_bytes(&commit->arena,
                                 document_member(json_object_get(body, "extraMetadata"), "schema"));
    return arena_ok(&commit->arena, err);
}

bool commit_parse(struct commit *commit, struct bytes body, struct err *err) {
    struct document document;
    bool ok = document_parse(&document, body, commit->arena.budget, err) &&
              read_body(commit, document.root, err);
    document_free(&document);
    return ok;
}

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
