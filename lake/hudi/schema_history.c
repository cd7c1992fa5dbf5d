#include "lake/hudi/schema_history.h"

#include "base/shared_arena.h"
#include "lake/hudi/document.h"

#define HISTORY_FOLDER ".hoodie/.schema/"
#define END_OF_TIME BYTES("99999999999999999")

/* One column in one version of the schema. */
struct column_version {
    struct bytes name;  /* With dots, if it is in a struct. */
    json_int_t version; /* The instant of that schema. */
    json_int_t id;
    struct bytes type;
};

struct column_versions {
    ARRAY_OF(struct column_version);
};

/* Immutable and shared. */
struct schema_history {
    struct shared shared;
    uint64_t fingerprint; /* Of the snapshot that it was read for. */
    bool is_unreadable;
    struct {
        ARRAY_OF(struct column);
    } changed;
    struct arena arena;
};

/* Jansson limits how deeply a document nests, and so this recursion. */
static void add_fields(const json_t *record, struct bytes parent, json_int_t version,
                       struct arena *arena, struct column_versions *out) {
    const json_t *fields = json_object_get(record, "fields");
    for (size_t i = 0; i < json_array_size(fields) && !arena->failed; i++) {
        const json_t *field = json_array_get(fields, i), *type = json_object_get(field, "type");
        struct column_version column = {
            bytes_str(arena_printf(arena, "%.*s%s%.*s", BYTES_ARG(parent), parent.len ? "." : "",
                                   BYTES_ARG(document_member(field, "name")))),
            version, json_integer_value(json_object_get(field, "id")), document_string(type)};
        (void)arena_push(arena, out, column);
        add_fields(type, column.name, version, arena, out);
    }
}

static int compare_versions(const void *left, const void *right) {
    const struct column_version *a = left, *b = right;
    int order = bytes_compare(a->name, b->name);
    return order ? order : (a->version > b->version) - (a->version < b->version);
}

static void note_change(struct schema_history *history, const struct column_version *before,
                        const struct column_version *after) {
    struct arena *arena = &history->arena;
    size_t count = history->changed.count;
    if ((count == 0 || !bytes_equal(history->changed.items[count - 1].name, after->name)) &&
        !arena_push(arena, &history->changed,
                    (struct column){.name = arena_bytes(arena, after->name)}))
        return;
    if (before->id != after->id)
        history->changed.items[history->changed.count - 1].named_since =
            bytes_str(arena_printf(arena, "%" JSON_INTEGER_FORMAT, after->version));
}

static bool parse_history(struct schema_history *history, struct bytes file, struct err *err) {
    struct arena scratch = {.budget = history->arena.budget};
    struct column_versions all = {0};
    struct document document;
    bool ok = document_parse(&document, file, scratch.budget, err);
    const json_t *schemas = json_object_get(document.root, "schemas");
    for (size_t i = 0; i < json_array_size(schemas); i++) {
        const json_t *schema = json_array_get(schemas, i);
        add_fields(schema, BYTES(""), json_integer_value(json_object_get(schema, "version_id")),
                   &scratch, &all);
    }
    history->is_unreadable = all.count == 0;
    array_sort(&all, compare_versions);
    for (size_t i = 1; i < all.count; i++) {
        const struct column_version *before = &all.items[i - 1], *after = &all.items[i];
        if (bytes_equal(before->name, after->name) &&
            (before->id != after->id || !bytes_equal(before->type, after->type)))
            note_change(history, before, after);
    }
    ok = ok && arena_ok(&scratch, err) && arena_ok(&history->arena, err);
    document_free(&document);
    arena_free(&scratch);
    return ok;
}

/* Each file holds all versions up to its own, so the last one is enough. */
static bool read_history(struct table *table, struct schema_history *history, struct err *err) {
    struct listing folder = table_folder(table, &table->arena, BYTES(HISTORY_FOLDER));
    if (!arena_ok(&table->arena, err) || !store_list(table->store, &folder, 1, &table->arena, err))
        return false;
    const struct listed *last = NULL;
    for (size_t i = 0; i < folder.count; i++)
        if (bytes_ends_with(bytes_str(folder.entries[i].name), BYTES(".schemacommit")) &&
            folder.entries[i].size > 0)
            last = &folder.entries[i];
    if (!last)
        return true;
    struct want file = {.range = {0, last->size}, .why = PURPOSE_INDEX};
    file.object =
        table_object(table, HISTORY_FOLDER, bytes_str(last->name), last->etag, last->size, err);
    bool ok = file.object && table_read(table, &file, 1, err) &&
              store_allow_work(table->store, last->size, err) &&
              parse_history(history, file.got.bytes, err);
    wants_release(&file, 1);
    return ok;
}

static void finish_history(struct shared *shared) {
    arena_free(&((struct schema_history *)shared)->arena);
}

static struct schema_history *new_history(struct table *table, struct err *err) {
    struct budget *budget = table->store->budget;
    struct schema_history *history =
        shared_new(sizeof *history, sizeof *history, budget, finish_history, err);
    if (!history)
        return NULL;
    history->arena.budget = budget;
    history->fingerprint = table->snapshot->fingerprint;
    if (!read_history(table, history, err)) {
        if (!err_is_unreadable(err)) {
            shared_release(&history->shared);
            return NULL;
        }
        err_clear(err);
        history->is_unreadable = true;
    }
    shared_adopt_arena(&history->shared, &history->arena);
    return history;
}

static struct schema_history *take_history(struct table *table, struct err *err) {
    struct bytes name =
        bytes_str(arena_printf(&table->arena, "schemas/%s/%s", table->bucket, table->prefix));
    if (!arena_ok(&table->arena, err))
        return NULL;
    struct schema_history *history = (struct schema_history *)store_get_named(table->store, name);
    if (history && history->fingerprint == table->snapshot->fingerprint)
        return history;
    shared_release(history ? &history->shared : NULL);
    history = new_history(table, err);
    if (history)
        store_put_named(table->store, name, &history->shared);
    return history;
}

static void describe(const struct schema_history *history, struct arena *arena,
                     struct column *column) {
    if (history->is_unreadable) {
        column->has_changed = true;
        column->named_since = END_OF_TIME;
    }
    for (size_t i = 0; !column->has_changed && i < history->changed.count; i++) {
        column->has_changed = bytes_equal(history->changed.items[i].name, column->name);
        if (column->has_changed)
            column->named_since = arena_bytes(arena, history->changed.items[i].named_since);
    }
}

bool schema_history_describe(struct table *table, struct column *columns, size_t count,
                             struct err *err) {
    struct schema_history *history = take_history(table, err);
    if (!history)
        return false;
    for (size_t i = 0; i < count; i++)
        describe(history, &table->arena, &columns[i]);
    shared_release(&history->shared);
    return arena_ok(&table->arena, err);
}
