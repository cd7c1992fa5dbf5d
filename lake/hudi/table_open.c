/* Opening a table: finding a current snapshot in the cache, or building one. */
#include "lake/hudi/table.h"

#include <xxhash.h>

#include "base/escape.h"
#include "base/path.h"
#include "base/shared_arena.h"
#include "lake/hudi/doubts.h"

#define PROPERTIES_PATH ".hoodie/hoodie.properties"
#define MAX_CONFIG_SIZE (16 * MIB)

struct timeline_folders {
    struct listing metadata, data;
    uint64_t fingerprint;
    bool is_listed;
    bool may_be_overtaken; /* An index has a base file whose compaction they do not show as done. */
    struct arena arena;
};

static uint64_t add_to_fingerprint(uint64_t hash, const struct listing *folder) {
    for (size_t i = 0; i < folder->count; i++) {
        const struct listed *entry = &folder->entries[i];
        hash = XXH3_64bits_withSeed(entry->name, strlen(entry->name), hash);
        struct bytes etag = bytes_str(entry->etag);
        uint64_t stamp = etag.len ? XXH3_64bits(etag.ptr, etag.len) : entry->modified;
        hash = XXH3_64bits_withSeed(&stamp, sizeof stamp, hash + entry->size);
    }
    return hash;
}

/* The metadata table's timeline must be listed before the data table's. In the other order, a write
 * that began between the two listings would be seen only in the metadata table, and be taken for
 * one of that table's own instants although it may never commit. */
static bool list_timelines(struct table *table, const struct table_config *config,
                           struct timeline_folders *out, struct err *err) {
    arena_free(&out->arena);
    out->metadata = table_folder(table, &out->arena, bytes_str(config->metadata_timeline_folder));
    out->data = table_folder(table, &out->arena, bytes_str(config->timeline_folder));
    if (!arena_ok(&out->arena, err) ||
        !store_list(table->store, &out->metadata, config->indexes.count > 0, &out->arena, err) ||
        !store_list(table->store, &out->data, 1, &out->arena, err))
        return false;
    out->fingerprint = add_to_fingerprint(add_to_fingerprint(0, &out->metadata), &out->data);
    out->is_listed = true;
    return true;
}

/* Reads up to two files that may be absent. */
static bool read_config_files(struct table *table, const char *const *paths, size_t count,
                              struct want *wants, struct err *err) {
    for (size_t i = 0; i < count; i++) {
        wants[i] = (struct want){.range = {0, MAX_CONFIG_SIZE}, .why = PURPOSE_INDEX};
        wants[i].object = table_object(table, "", bytes_str(paths[i]), NULL, SIZE_UNKNOWN, err);
        if (!wants[i].object)
            return false;
        wants[i].object->optional = true;
    }
    return store_read(table->store, wants, count, err);
}

static bool parse_properties(struct table *table, struct snapshot *snapshot,
                             const struct want *file, struct err *err) {
    if (file->object->absent)
        return err_set(err, ERR_NOT_FOUND,
                       "%s is no Hudi table: it has no " PROPERTIES_PATH
                       ". Give the table's base path",
                       quoted(bytes_str(table->url)).text);
    snapshot->properties = arena_bytes(&snapshot->arena, file->got.bytes);
    return config_parse(&snapshot->config, file->got.bytes, &snapshot->arena, err) ||
           err_wrap(err, PROPERTIES_PATH);
}

/* While Hudi rewrites the properties, they are absent or partial and the backup holds them. */
static bool use_backup(struct table *table, struct snapshot *snapshot, struct err *err) {
    if (err->kind != ERR_NOT_FOUND && err->kind != ERR_CORRUPT)
        return false;
    const char *path = PROPERTIES_PATH ".backup";
    struct want backup = {0};
    struct err second = {0};
    bool ok = read_config_files(table, &path, 1, &backup, &second) &&
              parse_properties(table, snapshot, &backup, &second);
    wants_release(&backup, 1);
    if (ok || (second.kind != ERR_NOT_FOUND && second.kind != ERR_CORRUPT))
        *err = second;
    return ok;
}

static bool read_config(struct table *table, struct snapshot *snapshot, struct err *err) {
    /* The definitions are nearly always in their default place, and guessing saves a round. */
    const char *paths[] = {PROPERTIES_PATH, DEFAULT_DEFINITIONS_PATH};
    struct want files[2] = {0};
    struct table_config *config = &snapshot->config;
    bool ok =
        read_config_files(table, paths, 2, files, err) &&
        (parse_properties(table, snapshot, &files[0], err) || use_backup(table, snapshot, err));
    if (ok && strcmp(config->definitions_path, DEFAULT_DEFINITIONS_PATH) != 0) {
        wants_release(&files[1], 1);
        ok = read_config_files(table, &config->definitions_path, 1, &files[1], err);
    }
    ok = ok && config_add_definitions(config, files[1].got.bytes, &snapshot->arena, err);
    wants_release(files, 2);
    return ok;
}

/* Hudi begins each file group of a new index with an empty log that has this write token. */
static struct bytes find_creation(const struct table_files *files) {
    struct bytes oldest = BYTES(""), created = BYTES("");
    for (size_t i = 0; i < files->count; i++) {
        const struct table_file *file = &files->items[i];
        if (i == 0 || bytes_compare(file->time, oldest) < 0)
            oldest = file->time;
        if (file->is_log && bytes_is(file->write_token, "0-0-0") && bytes_equal(file->time, oldest))
            created = file->time;
    }
    return bytes_equal(created, oldest) ? created : BYTES("");
}

static bool has_uncommitted_base(const struct table_files *files, const struct timeline *timeline) {
    for (size_t i = 0; i < files->count; i++)
        if (!files->items[i].is_log && !timeline_committed(timeline, files->items[i].time))
            return true;
    return false;
}

/* `listings` has one for each index. */
static bool select_groups(struct table *table, const struct listing *listings,
                          struct timeline_folders *timelines, struct err *err) {
    struct snapshot *snapshot = table->snapshot;
    const struct names *names = &snapshot->config.indexes;
    struct slice_rules rules = {&snapshot->metadata, snapshot->config.version, {0}};
    struct table_files *files = arena_alloc(&timelines->arena, names->count, sizeof *files);
    bool ok = arena_ok(&timelines->arena, err);
    for (size_t i = 0; ok && i < names->count; i++)
        ok = table_files_add_listed(&files[i], &listings[i], &snapshot->arena, err);
    ok = ok && doubts_settle(table, true, names->items, files, names->count, err);
    timelines->may_be_overtaken = false;
    for (size_t i = 0; ok && i < names->count; i++) {
        struct table_index *index = &snapshot->indexes[i];
        index->created = find_creation(&files[i]);
        timelines->may_be_overtaken |= has_uncommitted_base(&files[i], &snapshot->metadata);
        ok = slices_select(&files[i], index->name, &rules, &snapshot->arena, &index->groups, err);
    }
    return ok;
}

/* Lists every index now, not when it is first used. By then the cleaner might have deleted this
 * snapshot's slices, and the index would look as if it had never had them. */
static bool list_indexes(struct table *table, struct snapshot *snapshot,
                         struct timeline_folders *timelines, struct err *err) {
    struct arena *scratch = &timelines->arena;
    size_t count = snapshot->config.indexes.count;
    struct listing *folders = arena_alloc(scratch, count, sizeof *folders);
    snapshot->indexes = arena_alloc(&snapshot->arena, count, sizeof *snapshot->indexes);
    for (size_t i = 0; folders && snapshot->indexes && i < count; i++) {
        struct table_index *index = &snapshot->indexes[i];
        index->name = snapshot->config.indexes.items[i];
        index->definition = config_definition(&snapshot->config, index->name);
        index->folder =
            arena_printf(&snapshot->arena, ".hoodie/metadata/%.*s/", BYTES_ARG(index->name));
        folders[i] = table_folder(table, scratch, bytes_str(index->folder));
    }
    return arena_ok(scratch, err) && arena_ok(&snapshot->arena, err) &&
           store_list(table->store, folders, count, scratch, err) &&
           select_groups(table, folders, timelines, err);
}

static bool read_timelines(struct table *table, struct snapshot *snapshot,
                           struct timeline_folders *folders, struct err *err) {
    if (!folders->is_listed && !list_timelines(table, &snapshot->config, folders, err))
        return false;
    snapshot->fingerprint = folders->fingerprint;
    snapshot->unsynced = snapshot->unsynced_removals = snapshot->unlogged = (struct names){0};
    return timeline_parse(&snapshot->metadata, &folders->metadata, &snapshot->arena, err) &&
           timeline_parse(&snapshot->data, &folders->data, &snapshot->arena, err) &&
           pin_name_commits(&snapshot->data, snapshot->commits, err) &&
           list_indexes(table, snapshot, folders, err) && snapshot_find_lag(snapshot, err);
}

/* The listings are made one after another, while writers go on. A commit that lands between the two
 * timelines' looks like lag. A compaction and a clean that land before the indexes' make those look
 * damaged. Either is believed only if a second look at the timelines finds the same. */
static bool confirm(struct table *table, struct snapshot *snapshot,
                    struct timeline_folders *folders, struct err *err) {
    enum { MAX_LOOKS = 3 };
    bool doubts_lag = snapshot->unsynced.count > 0;
    for (unsigned looks = 1; looks < MAX_LOOKS && (doubts_lag || folders->may_be_overtaken);
         looks++) {
        struct bytes first = doubts_lag ? snapshot->unsynced.items[0] : BYTES("");
        if (!list_timelines(table, &snapshot->config, folders, err))
            return false;
        if (folders->fingerprint == snapshot->fingerprint)
            break;
        if (!read_timelines(table, snapshot, folders, err))
            return false;
        doubts_lag = snapshot->unsynced.count > 0 && !names_contain(&snapshot->unsynced, first);
    }
    return true;
}

static void finish_snapshot(struct shared *shared) {
    arena_free(&((struct snapshot *)shared)->arena);
}

/* Sets table->snapshot to a new one, or to NULL on failure. `folders` may hold the timelines as
 * listed under the configuration of `old`. */
static void build(struct table *table, const struct snapshot *old, struct timeline_folders *folders,
                  struct err *err) {
    struct budget *budget = table->store->budget;
    struct snapshot *snapshot =
        shared_new(sizeof *snapshot, sizeof *snapshot, budget, finish_snapshot, err);
    table->snapshot = snapshot;
    if (!snapshot)
        return;
    snapshot->arena.budget = budget;
    bool ok = read_config(table, snapshot, err);
    /* An index that the properties name must have its commits in the timeline, so the timeline
     * has to be the later of the two. */
    folders->is_listed &= ok && old && bytes_equal(old->properties, snapshot->properties);
    if (ok && !(read_timelines(table, snapshot, folders, err) &&
                confirm(table, snapshot, folders, err))) {
        table_note_failure(table, err); /* An instant may have been archived since its listing. */
        ok = false;
    }
    if (!ok) {
        shared_release(&snapshot->shared);
        table->snapshot = NULL;
        return;
    }
    snapshot->checked_at = table->store->now;
    shared_adopt_arena(&snapshot->shared, &snapshot->arena);
}

static bool refresh(struct table *table, struct bytes name, struct timeline_folders *folders,
                    struct err *err) {
    struct snapshot *old = table->snapshot;
    if (old && !old->spoiled) {
        if (!list_timelines(table, &old->config, folders, err))
            return false;
        if (folders->fingerprint == old->fingerprint) {
            old->checked_at = table->store->now;
            return true;
        }
    }
    table->is_cold = !old;
    build(table, old, folders, err);
    shared_release(old ? &old->shared : NULL);
    /* Empty listings would go on matching after the table itself had gone. */
    if (table->snapshot && table->snapshot->data.count > 0)
        store_put_named(table->store, name, &table->snapshot->shared);
    return table->snapshot != NULL;
}

/* Sets table->snapshot to one that is at most `ttl` old: a cached one if the timelines still match
 * it, and otherwise a new one. */
static bool take_snapshot(struct table *table, uint64_t ttl, struct err *err) {
    const char *name = arena_printf(&table->arena, "table/%s/%s", table->bucket, table->prefix);
    if (!name)
        return arena_ok(&table->arena, err);
    struct snapshot *cached = (struct snapshot *)store_get_named(table->store, bytes_str(name));
    table->snapshot = cached;
    if (cached && !cached->spoiled) {
        uint64_t now = table->store->now;
        if (now - min_u64(now, cached->checked_at) < pin_trust(&table->options->pin, cached, ttl))
            return true;
    }
    struct timeline_folders folders = {.arena.budget = table->store->budget};
    bool ok = refresh(table, bytes_str(name), &folders, err);
    arena_free(&folders.arena);
    return ok;
}

bool table_open(struct table *table, struct store *store, const char *bucket, const char *base_path,
                const struct table_options *options, struct err *err) {
    *table = (struct table){.store = store,
                            .bucket = bucket,
                            .url = options->url,
                            .options = options,
                            .arena.budget = store->budget};
    struct bytes base = path_without_last_slashes(bytes_str(base_path));
    table->prefix = arena_printf(&table->arena, "%.*s%s", BYTES_ARG(base), base.len ? "/" : "");
    return arena_ok(&table->arena, err) && take_snapshot(table, options->timeline_ttl, err);
}
