#include "lake/hudi/catalog.h"

#include "lake/hudi/bootstrap.h"
#include "lake/hudi/doubts.h"
#include "lake/hudi/index/blocks.h"
#include "lake/hudi/index/files_index.h"
#include "lake/hudi/lag.h"

static bool is_removal(const struct instant *instant) {
    return instant->action >= ACTION_CLEAN && instant->action <= ACTION_RESTORE;
}

/* A removal that the index has counts too if it follows an instant that the index lacks, whose
 * files it may have deleted. */
static bool is_repair(const struct names *lag, const struct instant *instant) {
    return names_contain(lag, instant->time) ||
           (is_removal(instant) && names_search(lag, instant->time) > 0);
}

/* Turns to storage if `err` says that the index is damaged. Otherwise the error stands. */
static bool fall_back(struct catalog *catalog, struct err *err) {
    struct table *table = catalog->table;
    if (!catalog->may_fall_back || !err_is_unreadable(err))
        return false;
    table->source = SOURCE_STORAGE;
    table->fallback_reason = arena_string(&table->arena, bytes_str(err->msg));
    err_clear(err);
    return true;
}

bool catalog_open(struct catalog *catalog, struct table *table, struct err *err) {
    const struct snapshot *snapshot = table->snapshot;
    *catalog = (struct catalog){.table = table,
                                .folders = {.table = table, .arena.budget = table->store->budget},
                                .may_fall_back = true};
    if (!lag_find_all(table, &catalog->lag, err) && !fall_back(catalog, err))
        return false;
    for (size_t i = 0; i < snapshot->data.count; i++) {
        const struct instant *instant = &snapshot->data.items[i];
        if (!instant_is_completed(instant))
            continue;
        if ((instant->action == ACTION_REPLACE_COMMIT &&
             !commits_add(&catalog->replacements, table, instant, err)) ||
            (is_repair(&catalog->lag, instant) &&
             !commits_add(&catalog->repairs, table, instant, err)))
            return false;
    }
    if (snapshot->config.indexes.count == 0) {
        table->source = SOURCE_STORAGE;
        table->fallback_reason = snapshot->config.version < 6
                                     ? "the metadata table is not read before table version 6"
                                     : "the table has no metadata table";
    } else if (snapshot->unfinished_undoing.len) {
        table->source = SOURCE_STORAGE;
        table->fallback_reason = "a restore or rollback has not finished";
    } else if (catalog->repairs.count > 0 && table->source != SOURCE_STORAGE) {
        table->source = SOURCE_REPAIRED;
    }
    return true;
}

void catalog_close(struct catalog *catalog) {
    commits_release(&catalog->replacements);
    commits_release(&catalog->repairs);
    folders_free(&catalog->folders);
}

bool catalog_expect_slices(struct catalog *catalog, struct err *err) {
    return commits_expect(&catalog->replacements, catalog->table, err);
}

bool catalog_read_repairs(struct catalog *catalog, struct err *err) {
    return catalog->table->source == SOURCE_STORAGE ||
           commits_read(&catalog->repairs, catalog->table, err) || fall_back(catalog, err);
}

static bool prepare_index(struct catalog *catalog, struct err *err) {
    struct table *table = catalog->table;
    if (!catalog->is_prefetched &&
        (!commits_expect(&catalog->repairs, table, err) || !blocks_prefetch(table, NULL, err)))
        return false;
    catalog->is_prefetched = true;
    return commits_read(&catalog->repairs, table, err);
}

static bool is_deleted(const struct catalog *catalog, struct bytes partition, struct bytes name) {
    for (size_t i = 0; i < catalog->repairs.count; i++)
        if (changes_contain(&catalog->repairs.items[i].commit->deleted, partition, name))
            return true;
    return false;
}

/* A file's name is never used again once it is deleted, so the order of instants plays no part. */
static bool repair_files(const struct catalog *catalog, struct bytes partition, struct arena *arena,
                         struct table_files *files, struct err *err) {
    for (size_t i = 0; i < catalog->repairs.count; i++)
        if (!changes_add_files(&catalog->repairs.items[i].commit->written, partition, false, arena,
                               files, err))
            return false;
    size_t kept = 0;
    for (size_t i = 0; i < files->count; i++)
        if (!is_deleted(catalog, partition, files->items[i].name))
            files->items[kept++] = files->items[i];
    files->count = kept;
    return true;
}

static bool list_instead(struct catalog *catalog, const struct names *some, const struct names *all,
                         struct arena *arena, struct table_files *out, struct err *err) {
    struct table_files *listed = arena_alloc(arena, some->count, sizeof *listed);
    if (!arena_ok(arena, err) || !folders_files(&catalog->folders, some, arena, listed, err))
        return false;
    for (size_t i = 0; i < some->count; i++)
        out[names_search(all, some->items[i])] = listed[i];
    return true;
}

static bool indexed_files(struct catalog *catalog, const struct names *partitions,
                          struct arena *arena, struct table_files *out, struct err *err) {
    const struct names *other_names = catalog->has_names ? &catalog->other_names : NULL;
    struct names misnamed = {0};
    bool ok =
        prepare_index(catalog, err) &&
        files_index_files(catalog->table, partitions, other_names, arena, out, &misnamed, err) &&
        (misnamed.count == 0 || list_instead(catalog, &misnamed, partitions, arena, out, err));
    for (size_t i = 0; ok && catalog->repairs.count > 0 && i < partitions->count; i++)
        ok = repair_files(catalog, partitions->items[i], arena, &out[i], err);
    return ok;
}

/* Files that another format wrote have no file id or instant in their names, and their folders have
 * no marker, so a listing would show an empty table. Their rows never have Hudi's own columns. */
static bool check_listable(struct catalog *catalog, struct err *err) {
    struct table *table = catalog->table;
    const struct instant *latest = timeline_latest_commit(&table->snapshot->data);
    if (table->snapshot->config.has_meta_fields || !latest)
        return true;
    struct commits one = {0};
    bool ok = commits_add(&one, table, latest, err) && commits_read(&one, table, err) &&
              (!one.items[0].commit->has_external_files ||
               err_set(err, ERR_CORRUPT,
                       "only a files index can name this table's external files, and %s",
                       table->fallback_reason));
    commits_release(&one);
    return ok;
}

struct table_files *catalog_files(struct catalog *catalog, const struct names *partitions,
                                  struct arena *arena, struct err *err) {
    struct table_files *files = arena_alloc(arena, partitions->count, sizeof *files);
    if (!arena_ok(arena, err))
        return NULL;
    if (catalog->table->source != SOURCE_STORAGE) {
        if (indexed_files(catalog, partitions, arena, files, err))
            return files;
        if (!fall_back(catalog, err))
            return NULL;
        memset(files, 0, partitions->count * sizeof *files);
    }
    bool ok = check_listable(catalog, err) &&
              folders_files(&catalog->folders, partitions, arena, files, err);
    return ok ? files : NULL;
}

/* A partition that a clean dropped may have been written again since, so its files decide. */
static bool remove_dropped(struct catalog *catalog, struct arena *arena, struct names *partitions,
                           struct err *err) {
    struct names dropped = {0};
    for (size_t i = 0; i < catalog->repairs.count; i++) {
        const struct names *more = &catalog->repairs.items[i].commit->dropped;
        for (size_t d = 0; d < more->count; d++)
            if (!names_add(&dropped, arena, more->items[d], err))
                return false;
    }
    if (dropped.count == 0)
        return true;
    names_sort(&dropped);
    struct table_files *files = arena_alloc(arena, dropped.count, sizeof *files);
    if (!arena_ok(arena, err) || !indexed_files(catalog, &dropped, arena, files, err))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < partitions->count; i++) {
        struct bytes partition = partitions->items[i];
        if (!names_contain(&dropped, partition) || files[names_search(&dropped, partition)].count)
            partitions->items[kept++] = partition;
    }
    partitions->count = kept;
    return true;
}

static bool indexed_partitions(struct catalog *catalog, struct arena *arena, struct names *out,
                               struct err *err) {
    bool found;
    if (!prepare_index(catalog, err) ||
        !files_index_partitions(catalog->table, arena, out, &catalog->other_names, &found, err))
        return false;
    catalog->has_names = true;
    if (!found && catalog->repairs.count == 0)
        return err_set(err, ERR_CORRUPT, "the files index has no list of partitions");
    for (size_t i = 0; i < catalog->repairs.count; i++)
        if (!changes_add_partitions(&catalog->repairs.items[i].commit->written, arena, out, err))
            return false;
    return remove_dropped(catalog, arena, out, err);
}

bool catalog_partitions(struct catalog *catalog, struct arena *arena, struct names *out,
                        struct err *err) {
    *out = (struct names){0};
    if (!catalog->table->snapshot->data.has_commits)
        return true;
    if (catalog->table->source != SOURCE_STORAGE && !indexed_partitions(catalog, arena, out, err) &&
        !fall_back(catalog, err))
        return false;
    if (catalog->table->source == SOURCE_STORAGE) {
        out->count = 0;
        if (!check_listable(catalog, err) ||
            !folders_partitions(&catalog->folders, arena, out, err))
            return false;
    }
    names_sort(out);
    return true;
}

static bool is_replaced(const struct catalog *catalog, const struct file_slice *slice,
                        struct bytes as_of) {
    for (size_t i = 0; i < catalog->replacements.count; i++) {
        const struct completed *replacement = &catalog->replacements.items[i];
        if (as_of.len && bytes_compare(replacement->instant->time, as_of) > 0)
            break;
        if (changes_contain(&replacement->commit->replaced, slice->partition, slice->file_id))
            return true;
    }
    return false;
}

bool catalog_slices(struct catalog *catalog, const struct names *partitions,
                    struct table_files *files, struct bytes as_of, struct arena *arena,
                    struct file_slices *out, struct err *err) {
    const struct snapshot *snapshot = catalog->table->snapshot;
    struct slice_rules rules = {&snapshot->data, snapshot->config.version, as_of};
    size_t first = out->count, kept = first;
    bool ok =
        commits_read(&catalog->replacements, catalog->table, err) &&
        doubts_settle(catalog->table, false, partitions->items, files, partitions->count, err);
    for (size_t i = 0; ok && i < partitions->count; i++)
        ok = slices_select(&files[i], partitions->items[i], &rules, arena, out, err);
    for (size_t i = first; ok && i < out->count; i++)
        if (!is_replaced(catalog, &out->items[i], as_of))
            out->items[kept++] = out->items[i];
    out->count = kept;
    return ok && (kept == first || bootstrap_find_sources(catalog->table, &out->items[first],
                                                          kept - first, arena, err));
}

bool catalog_indexes_cover(const struct catalog *catalog, struct bytes partition) {
    if (catalog->table->source == SOURCE_STORAGE)
        return false;
    for (size_t i = 0; i < catalog->repairs.count; i++) {
        const struct completed *repair = &catalog->repairs.items[i];
        if (changes_in(&repair->commit->written, partition).count > 0 ||
            (repair->instant->action != ACTION_CLEAN &&
             changes_in(&repair->commit->deleted, partition).count > 0))
            return false;
    }
    return true;
}

enum { FIRST_BATCH = 256, LARGEST_BATCH = 4096, FILES_PER_BATCH = 100 * 1000 };

bool batches_next(struct partition_batches *batches, struct names *batch) {
    size_t count = min_u64(batches->rest.count, batches->size ? batches->size : FIRST_BATCH);
    *batch = (struct names){batches->rest.items, count, count};
    if (count == 0)
        return false;
    names_sort(batch);
    batches->rest.items += count;
    batches->rest.count -= count;
    return true;
}

void batches_learn(struct partition_batches *batches, const struct names *batch,
                   const struct table_files *files) {
    size_t total = 1;
    for (size_t i = 0; i < batch->count; i++)
        total += files[i].count;
    batches->size = min_u64(LARGEST_BATCH, 1 + batch->count * FILES_PER_BATCH / total);
}
