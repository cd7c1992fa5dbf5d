#include "lake/hudi/table.h"

void table_close(struct table *table) {
    shared_release(table->snapshot ? &table->snapshot->shared : NULL);
    projection_usage_free(&table->projections);
    arena_free(&table->arena);
    *table = (struct table){0};
}

void table_note_failure(struct table *table, struct err *err) {
    /* Putting a lost file back changes no timeline, so the next request must list the indexes. */
    if (table->snapshot && err->kind == ERR_CORRUPT)
        table->snapshot->spoiled = true;
    if (!table->snapshot || (err->kind != ERR_CHANGED && err->kind != ERR_NOT_FOUND))
        return;
    table->snapshot->spoiled = true;
    err->kind = ERR_CHANGED;
    err->status = 0;
    err->code[0] = '\0';
}

struct object *table_object(struct table *table, const char *folder, struct bytes name,
                            const char *etag, uint64_t size, struct err *err) {
    const char *key =
        arena_printf(&table->arena, "%s%s%.*s", table->prefix, folder, BYTES_ARG(name));
    if (!arena_ok(&table->arena, err))
        return NULL;
    return store_object(table->store, table->bucket, key, etag, size, err);
}

struct listing table_folder(const struct table *table, struct arena *arena, struct bytes folder) {
    const char *slash = folder.len == 0 || bytes_ends_with(folder, BYTES("/")) ? "" : "/";
    return (struct listing){
        .bucket = table->bucket,
        .prefix = arena_printf(arena, "%s%.*s%s", table->prefix, BYTES_ARG(folder), slash)};
}

bool table_expect(struct table *table, struct want want, struct err *err) {
    return range_size(want.range) == 0 || arena_push(&table->arena, &table->expected, want) ||
           arena_ok(&table->arena, err);
}

static bool read_with_expected(struct table *table, struct want *wants, size_t count,
                               struct err *err) {
    size_t expected = table->expected.count;
    for (size_t i = 0; i < count; i++)
        if (!arena_push(&table->arena, &table->expected, wants[i]))
            return arena_ok(&table->arena, err);
    struct want *all = table->expected.items;
    table->expected.count = 0;
    if (!store_read(table->store, all, expected + count, err))
        return false;
    wants_release(all, expected); /* The store keeps them at hand. */
    for (size_t i = 0; i < count; i++)
        wants[i] = all[expected + i];
    return true;
}

bool table_read(struct table *table, struct want *wants, size_t count, struct err *err) {
    if (table->expected.count == 0 || count == 0)
        return store_read(table->store, wants, count, err);
    return read_with_expected(table, wants, count, err);
}

bool table_read_expected(struct table *table, struct err *err) {
    return read_with_expected(table, NULL, 0, err);
}

bool err_is_unreadable(const struct err *err) {
    return err->kind == ERR_CORRUPT || err->kind == ERR_NOT_HFILE || err->kind == ERR_UNSUPPORTED ||
           err->kind == ERR_DENIED;
}
