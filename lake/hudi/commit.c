#include "lake/hudi/commit.h"

#include "base/shared_arena.h"

bool commits_add(struct commits *commits, struct table *table, const struct instant *instant,
                 struct err *err) {
    return arena_push(&table->arena, commits, (struct completed){instant, NULL}) ||
           arena_ok(&table->arena, err);
}

/* Describes the body in `want`, and takes the commit from the cache if it is there. */
static bool recall_commit(const struct commits *commits, struct table *table,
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
        if (!entry->commit && (!recall_commit(commits, table, entry, &want, err) ||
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
        ok = recall_commit(commits, table, entry, &wants[count], err);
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

void commits_release(struct commits *commits) {
    for (size_t i = 0; i < commits->count; i++)
        shared_release(commits->items[i].commit ? &commits->items[i].commit->shared : NULL);
    *commits = (struct commits){0};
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
    for (size_t i = 0; i < here.count && !arena->failed; i++) {
        struct table_file file;
        if (!table_file_parse(arena_bytes(arena, here.items[i].name), here.items[i].size, &file))
            continue;
        file.is_gone = as_gone;
        (void)arena_push(arena, out, file);
    }
    return arena_ok(arena, err);
}
