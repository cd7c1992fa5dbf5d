#include "lake/projection/inventory.h"

#include "base/shared_arena.h"

/* A listing of the manifests. Requests share it. */
struct inventory {
    struct shared shared;
    uint64_t listed_at;
    atomic_bool spoiled;
    struct listing folder;
    struct arena arena;
};

static void finish_inventory(struct shared *shared) {
    arena_free(&((struct inventory *)shared)->arena);
}

/* A store that fails gives an empty inventory, spoiled so that no other request takes it. */
static struct inventory *list_inventory(const struct projection_access *access, const char *folder,
                                        struct err *err) {
    const struct projection_store *place = access->place;
    struct budget *budget = access->store->budget;
    struct inventory *inventory =
        shared_new(sizeof *inventory, sizeof *inventory, budget, finish_inventory, err);
    if (!inventory)
        return NULL;
    inventory->arena.budget = budget;
    inventory->listed_at = access->store->now;
    struct listing listing = {.bucket = place->bucket, .prefix = folder};
    if (store_list(access->store, &listing, 1, &inventory->arena, err)) {
        inventory->folder = (struct listing){.entries = listing.entries, .count = listing.count};
    } else if (mismatch_of_failure(err) == MISMATCH_NONE) {
        shared_release(&inventory->shared);
        return NULL;
    } else if (err->kind != ERR_NOT_FOUND) { /* The first build may be yet to create the store. */
        projection_usage_disable(access->usage, MISMATCH_UNREADABLE);
        inventory->spoiled = true;
    }
    err_clear(err);
    shared_adopt_arena(&inventory->shared, &inventory->arena);
    return inventory;
}

static bool is_recent(const struct inventory *inventory, const struct projection_access *access) {
    uint64_t now = access->store->now;
    return inventory && !inventory->spoiled &&
           now - min_u64(now, inventory->listed_at) < access->ttl;
}

static struct inventory *take_inventory(const struct projection_access *access, struct err *err) {
    if (access->usage->inventory)
        return access->usage->inventory;
    const struct projection_store *place = access->place;
    const char *folder = manifests_folder(place, access->arena);
    const char *name = folder ? arena_printf(access->arena, "projections/%s", folder) : NULL;
    if (!arena_ok(access->arena, err))
        return NULL;
    struct inventory *inventory =
        (struct inventory *)store_get_named(access->store, bytes_str(name));
    if (!is_recent(inventory, access)) {
        shared_release(inventory ? &inventory->shared : NULL);
        inventory = list_inventory(access, folder, err);
        if (inventory && access->ttl > 0)
            store_put_named(access->store, bytes_str(name), &inventory->shared);
    }
    if (inventory && projection_usage_hold(access->usage, &inventory->shared, err))
        access->usage->inventory = inventory;
    return access->usage->inventory;
}

void inventory_spoil(struct projection_usage *usage) {
    if (usage->inventory)
        usage->inventory->spoiled = true;
}

/* `key_order` is the name of the index's projection in key order, or empty for every index. */
static bool is_wanted(const struct listed *entry, const char *key_order, enum orders orders) {
    struct bytes rest = bytes_str(entry->name);
    if (!bytes_ends_with(rest, BYTES(MANIFEST_SUFFIX)) || !bytes_strip(&rest, bytes_str(key_order)))
        return false;
    return !*key_order || bytes_is(rest, MANIFEST_SUFFIX) ||
           (orders == ANY_ORDER && bytes_starts_with(rest, BYTES("@")));
}

bool inventory_has(const struct projection_access *access, struct bytes index, bool *has,
                   struct err *err) {
    *has = false;
    if (!access->place->bucket)
        return true;
    const struct inventory *inventory = take_inventory(access, err);
    const char *key_order = projection_name(index, &(struct names){0}, 0, access->arena);
    if (!inventory || !arena_ok(access->arena, err))
        return false;
    for (size_t i = 0; i < inventory->folder.count; i++)
        *has |= is_wanted(&inventory->folder.entries[i], key_order, KEY_ORDER_ONLY);
    return true;
}

static struct manifest *read_manifest(const struct projection_access *access, const char *key,
                                      const struct listed *entry, struct err *err) {
    const char *bucket = access->place->bucket;
    struct store *store = access->store;
    struct want file = {.range = {0, min_u64(entry->size, MAX_MANIFEST_SIZE)},
                        .why = PURPOSE_INDEX};
    file.object = store_object(store, bucket, key, entry->etag, entry->size, err);
    if (!file.object)
        return NULL;
    struct manifest *manifest = (struct manifest *)store_get_decoded(store, &file, FORM_DOCUMENT);
    if (manifest)
        return manifest;
    if (store_read(store, &file, entry->size > 0, err) &&
        store_allow_work(store, file.got.bytes.len, err))
        manifest = manifest_parse(file.got.bytes, store->budget, err);
    if (manifest)
        store_put_decoded(store, &file, FORM_DOCUMENT, &manifest->shared);
    wants_release(&file, 1);
    return manifest;
}

/* A manifest that has been copied under another name would answer for the wrong index. */
static bool is_in_its_place(const struct found_projection *found, struct arena *arena) {
    const struct manifest *manifest = found->manifest;
    const char *name =
        projection_name(manifest->index, &manifest->by, manifest->dataset.buckets, arena);
    return name && strcmp(name, found->name) == 0;
}

static bool load(const struct projection_access *access, const struct listed *entry,
                 struct arena *arena, struct found_projection *found, struct err *err) {
    const struct projection_store *place = access->place;
    size_t name_size = strlen(entry->name) - strlen(MANIFEST_SUFFIX);
    *found =
        (struct found_projection){.name = arena_string(arena, bytes_of(entry->name, name_size))};
    const char *key = found->name ? manifest_key(place, found->name, arena) : NULL;
    if (!key)
        return arena_ok(arena, err);
    found->manifest = read_manifest(access, key, entry, err);
    if (found->manifest) {
        if (!projection_usage_hold(access->usage, &found->manifest->shared, err))
            return false;
        if (found->manifest->damaged || !is_in_its_place(found, arena))
            *found = (struct found_projection){found->name, NULL, MISMATCH_DAMAGED};
        return true;
    }
    found->problem = err->kind == ERR_UNSUPPORTED ? MISMATCH_VERSION : mismatch_of_failure(err);
    /* A build or a drop came between the listing and the read. */
    if (err->kind == ERR_CHANGED || err->kind == ERR_NOT_FOUND) {
        found->problem = MISMATCH_UNREADABLE;
        inventory_spoil(access->usage);
    }
    if (found->problem == MISMATCH_NONE)
        return false;
    err_clear(err);
    return true;
}

bool inventory_find(const struct projection_access *access, struct bytes index, enum orders orders,
                    struct arena *arena, struct found_projections *out, struct err *err) {
    *out = (struct found_projections){0};
    const struct inventory *inventory = take_inventory(access, err);
    const char *key_order = projection_name(index, &(struct names){0}, 0, arena);
    if (!inventory || !arena_ok(arena, err))
        return false;
    for (size_t i = 0; i < inventory->folder.count; i++) {
        struct found_projection found;
        if (!is_wanted(&inventory->folder.entries[i], key_order, orders))
            continue;
        if (!load(access, &inventory->folder.entries[i], arena, &found, err))
            return false;
        (void)arena_push(arena, out, found);
    }
    return arena_ok(arena, err);
}

/* The manifest says how long a tail holds each root index, which saves the second round that a
 * guess would often need. */
struct seek *seek_in_groups(struct store *store, const char *bucket,
                            const struct group_selection *selections, size_t count,
                            struct arena *arena, struct err *err) {
    struct seek_target *targets = arena_alloc(arena, count, sizeof *targets);
    uint64_t tail_size = 0, usual_tail_size = store->tail_size;
    for (size_t i = 0; i < count; i++) {
        const struct projected_group *group = selections[i].group;
        const char *key = arena_printf(arena, "%s%s", selections[i].folder, group->file.name);
        if (!arena_ok(arena, err))
            return NULL;
        struct object *object =
            store_object(store, bucket, key, group->file.etag, group->file.size, err);
        if (!object)
            return NULL;
        targets[i] = (struct seek_target){whole_object(object), selections[i].selector};
        tail_size = max_u64(tail_size, group->tail_size);
    }
    store->tail_size = max_u64(tail_size, 4 * KIB);
    struct seek *seek = seek_new(store, targets, count, IN_KEY_ORDER, err);
    store->tail_size = usual_tail_size;
    return seek;
}
