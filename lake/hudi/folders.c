#include "lake/hudi/folders.h"

#include "base/path.h"

#define MAX_CACHED_LISTINGS (16 * MIB)
enum { FOLDERS_PER_ROUND = 256, MAX_FOLDER_DEPTH = 64 };

static bool is_partition(const struct listing *folder) {
    for (size_t i = 0; i < folder->count; i++)
        if (bytes_starts_with(bytes_str(folder->entries[i].name),
                              BYTES(".hoodie_partition_metadata")))
            return true;
    return false;
}

static struct listing *list_folders(struct table *table, const struct bytes *paths, size_t count,
                                    struct arena *arena, struct err *err) {
    struct listing *listings = arena_alloc(arena, count, sizeof *listings);
    for (size_t i = 0; listings && i < count; i++)
        listings[i] = table_folder(table, arena, paths[i]);
    bool ok = arena_ok(arena, err) && store_list(table->store, listings, count, arena, err);
    return ok ? listings : NULL;
}

static bool add_subfolders(struct bytes path, const struct listing *folder, struct arena *arena,
                           struct names *out, struct err *err) {
    for (size_t i = 0; i < folder->count; i++) {
        struct bytes name = bytes_str(folder->entries[i].name);
        if (!bytes_ends_with(name, BYTES("/")) || bytes_is(name, ".hoodie/") ||
            bytes_is(name, "/") || !path_is_safe(bytes_head(name, name.len - 1)))
            continue;
        const char *child = arena_printf(arena, "%.*s%s%.*s", BYTES_ARG(path), path.len ? "/" : "",
                                         BYTES_ARG(bytes_head(name, name.len - 1)));
        if (!names_add(out, arena, bytes_str(child), err))
            return false;
    }
    return arena_ok(arena, err);
}

static bool cache_listing(struct folders *folders, struct bytes path, struct listing *folder,
                          struct err *err) {
    struct bytes key = arena_bytes(&folders->arena, path);
    return arena_ok(&folders->arena, err) &&
           (map_put(&folders->seen, key, folder) || err_no_memory(err));
}

/* Sorts some folders of one level into partitions and the folders of the next. */
static bool explore(struct folders *folders, const struct bytes *paths, size_t count,
                    struct arena *arena, struct names *partitions, struct names *deeper,
                    struct err *err) {
    struct arena scratch = {.budget = arena->budget};
    bool has_room = folders->arena.size < MAX_CACHED_LISTINGS;
    struct listing *listings =
        list_folders(folders->table, paths, count, has_room ? &folders->arena : &scratch, err);
    bool ok = listings != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        bool is_found = is_partition(&listings[i]);
        if (is_found)
            ok = names_add(partitions, arena, paths[i], err) &&
                 (!has_room || cache_listing(folders, paths[i], &listings[i], err));
        /* A value with a slash puts its partition inside that of a shorter value. */
        if (ok && (!is_found || paths[i].len > 0))
            ok = add_subfolders(paths[i], &listings[i], arena, deeper, err);
    }
    arena_free(&scratch);
    return ok;
}

bool folders_partitions(struct folders *folders, struct arena *arena, struct names *out,
                        struct err *err) {
    struct names level = {0};
    bool ok = names_add(&level, arena, BYTES(""), err);
    for (unsigned depth = 0; ok && level.count > 0; depth++) {
        if (depth > MAX_FOLDER_DEPTH)
            return err_set(err, ERR_LIMIT, "the table's folders nest more than %d deep",
                           MAX_FOLDER_DEPTH);
        struct names deeper = {0};
        for (size_t i = 0; ok && i < level.count; i += FOLDERS_PER_ROUND)
            ok = explore(folders, &level.items[i], min_u64(FOLDERS_PER_ROUND, level.count - i),
                         arena, out, &deeper, err);
        level = deeper;
    }
    return ok;
}

bool folders_files(struct folders *folders, const struct names *partitions, struct arena *arena,
                   struct table_files *out, struct err *err) {
    struct arena scratch = {.budget = arena->budget};
    struct names unseen = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < partitions->count; i++)
        if (!map_get(&folders->seen, partitions->items[i]))
            ok = names_add(&unseen, &scratch, partitions->items[i], err);
    const struct listing *next =
        ok ? list_folders(folders->table, unseen.items, unseen.count, &scratch, err) : NULL;
    ok = next != NULL;
    for (size_t i = 0; ok && i < partitions->count; i++) {
        const struct listing *folder = map_get(&folders->seen, partitions->items[i]);
        if (!folder)
            folder = next++;
        ok = !is_partition(folder) || table_files_add_listed(&out[i], folder, arena, err);
    }
    arena_free(&scratch);
    return ok;
}

static bool has_external_files(const struct table_files *files) {
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].is_external)
            return true;
    return false;
}

static void add_found(const struct table_files *known, const struct listing *folder,
                      struct arena *arena, struct table_files *out) {
    for (size_t i = 0; folder->count > 0 && i < known->count; i++) {
        struct table_file file = known->items[i];
        const struct listed *entry = bsearch(&file.name, folder->entries, folder->count,
                                             sizeof *folder->entries, listed_order);
        if (file.is_external && entry) {
            file.size = entry->size;
            (void)arena_push(arena, out, file);
        }
    }
}

bool folders_external_files(struct folders *folders, const struct names *partitions,
                            const struct table_files *known, struct arena *arena,
                            struct table_files *out, struct err *err) {
    struct listing *listings = arena_alloc(arena, partitions->count, sizeof *listings);
    size_t count = 0;
    for (size_t i = 0; listings && i < partitions->count; i++)
        if (has_external_files(&known[i])) {
            listings[count] = table_folder(folders->table, arena, partitions->items[i]);
            listings[count++].recursive = true;
        }
    if (!arena_ok(arena, err) || !store_list(folders->table->store, listings, count, arena, err))
        return false;
    for (size_t i = 0, next = 0; next < count; i++)
        if (has_external_files(&known[i]))
            add_found(&known[i], &listings[next++], arena, &out[i]);
    return arena_ok(arena, err);
}

void folders_free(struct folders *folders) {
    map_free(&folders->seen);
    arena_free(&folders->arena);
}
