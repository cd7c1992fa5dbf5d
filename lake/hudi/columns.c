#include "lake/hudi/columns.h"

#include "base/escape.h"
#include "lake/hudi/commit.h"

/* A commit that only deletes may have no schema, but a run of them is rare. */
enum { COMMITS_TO_TRY = 4 };

static const char *const meta_columns[] = {"_hoodie_commit_time", "_hoodie_commit_seqno",
                                           "_hoodie_record_key", "_hoodie_partition_path",
                                           "_hoodie_file_name"};

static const struct {
    const char *name;
    enum value_kind kind;
    int32_t scale;
} logical_types[] = {
    {"date", VALUE_DATE, 0},
    {"decimal", VALUE_DECIMAL, 0},
    {"time-millis", VALUE_TIME, SCALE_MILLIS},
    {"time-micros", VALUE_TIME, SCALE_MICROS},
    {"timestamp-millis", VALUE_TIMESTAMP, SCALE_MILLIS},
    {"timestamp-micros", VALUE_TIMESTAMP, SCALE_MICROS},
    {"timestamp-nanos", VALUE_TIMESTAMP, SCALE_NANOS},
    {"local-timestamp-millis", VALUE_LOCAL_TIMESTAMP, SCALE_MILLIS},
    {"local-timestamp-micros", VALUE_LOCAL_TIMESTAMP, SCALE_MICROS},
    {"local-timestamp-nanos", VALUE_LOCAL_TIMESTAMP, SCALE_NANOS},
};

static void set_type(struct column *column, const struct avro_type *type) {
    static const enum value_kind primitives[] = {
        [AVRO_NULL] = VALUE_OPAQUE,  [AVRO_BOOLEAN] = VALUE_BOOLEAN, [AVRO_INT] = VALUE_INTEGER,
        [AVRO_LONG] = VALUE_INTEGER, [AVRO_FLOAT] = VALUE_FLOAT,     [AVRO_DOUBLE] = VALUE_DOUBLE,
        [AVRO_BYTES] = VALUE_BYTES,  [AVRO_STRING] = VALUE_STRING,   [AVRO_FIXED] = VALUE_BYTES,
    };
    bool is_plain = type->kind < COUNT_OF(primitives) && type->logical.len == 0;
    column->kind = is_plain ? primitives[type->kind] : VALUE_OPAQUE;
    for (size_t i = 0; i < COUNT_OF(logical_types); i++)
        if (bytes_is(type->logical, logical_types[i].name)) {
            column->kind = logical_types[i].kind;
            column->scale = logical_types[i].scale;
        }
}

/* Leaves `*out` NULL if `text` is no record's schema. */
static bool try_schema(struct store *store, struct bytes text, struct avro_schema **out,
                       struct err *err) {
    if (text.len == 0)
        return true;
    if (!store_allow_work(store, text.len, err))
        return false;
    *out = avro_schema_parse(text, store->budget, err);
    if (*out && (*out)->root->kind == AVRO_RECORD && (*out)->root->count > 0)
        return true;
    avro_schema_release(*out);
    *out = NULL;
    if (err->kind == ERR_MEMORY)
        return false;
    err_clear(err);
    return true;
}

static bool read_schema(struct table *table, struct avro_schema **out, struct err *err) {
    const struct timeline *timeline = &table->snapshot->data;
    bool ok = true;
    for (size_t i = timeline->count, tried = 0; ok && !*out && tried < COMMITS_TO_TRY && i-- > 0;) {
        if (!instant_is_commit(&timeline->items[i]))
            continue;
        struct commits one = {0};
        ok = commits_add(&one, table, &timeline->items[i], err) && commits_read(&one, table, err) &&
             try_schema(table->store, one.items[0].commit->schema, out, err);
        commits_release(&one);
        tried++;
    }
    return ok &&
           (*out || try_schema(table->store, table->snapshot->config.create_schema, out, err));
}

static const struct avro_member *find_field(const struct avro_type *record, struct bytes name) {
    const struct avro_member *field = avro_type_field(record, name);
    for (size_t i = 0; !field && record->kind == AVRO_RECORD && i < record->count; i++)
        if (bytes_is_nocase(name, (const char *)record->members[i].name.ptr))
            field = &record->members[i];
    return field;
}

static bool find_in_schema(const struct avro_type *type, struct bytes name, struct arena *arena,
                           struct column *out) {
    /* Another letter case has the same length, so the copy is corrected in place. */
    char *spelling = arena_string(arena, name);
    for (struct bytes rest = name; spelling && rest.len;) {
        size_t offset = name.len - rest.len;
        const struct avro_member *field = find_field(type, bytes_split(&rest, '.'));
        if (!field)
            return false;
        memcpy(spelling + offset, field->name.ptr, field->name.len);
        type = avro_type_without_null(field->type);
    }
    *out = (struct column){.name = bytes_str(spelling)};
    set_type(out, type);
    return true;
}

/* Hudi's own columns, and partition columns, which writers may leave out of the files. */
static bool find_outside_schema(const struct table_config *config, struct bytes name,
                                struct column *out) {
    for (size_t i = 0; i < COUNT_OF(meta_columns); i++)
        if (bytes_is_nocase(name, meta_columns[i])) {
            *out = (struct column){.name = bytes_str(meta_columns[i]), .kind = VALUE_STRING};
            return true;
        }
    for (size_t i = 0; i < config->partition_fields.count; i++)
        if (bytes_equal(name, config->partition_fields.items[i].name)) {
            *out = (struct column){.name = config->partition_fields.items[i].name};
            return true;
        }
    return false;
}

static bool refuse_unknown(const struct avro_type *record, struct bytes name, struct arena *arena,
                           struct err *err) {
    struct names known = {0};
    for (size_t i = 0; i < record->count; i++)
        if (!bytes_starts_with(record->members[i].name, BYTES("_hoodie_")) &&
            !names_add(&known, arena, record->members[i].name, err))
            return false;
    return err_set(err, ERR_INVALID, "the table has no column %s; its columns are: %s",
                   quoted(name).text, names_join(&known).text);
}

bool columns_find(struct table *table, const struct bytes *names, size_t count, struct column *out,
                  struct err *err) {
    struct avro_schema *schema = NULL;
    bool ok = read_schema(table, &schema, err);
    for (size_t i = 0; ok && i < count; i++) {
        if ((schema && find_in_schema(schema->root, names[i], &table->arena, &out[i])) ||
            find_outside_schema(&table->snapshot->config, names[i], &out[i]))
            continue;
        out[i] = (struct column){.name = arena_bytes(&table->arena, names[i])};
        ok = !schema || refuse_unknown(schema->root, names[i], &table->arena, err);
    }
    avro_schema_release(schema);
    return ok && arena_ok(&table->arena, err);
}
