#include "lake/projection/manifest.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/escape.h"
#include "base/path.h"
#include "base/shared_arena.h"
#include "lake/hudi/document.h"

static void finish_manifest(struct shared *shared) {
    struct manifest *manifest = (struct manifest *)shared;
    for (size_t i = 0; i < manifest->schemas.count; i++)
        avro_schema_release(manifest->schemas.items[i]);
    arena_free(&manifest->arena);
}

struct manifest *manifest_new(struct budget *budget, struct err *err) {
    struct manifest *manifest =
        shared_new(sizeof *manifest, sizeof *manifest, budget, finish_manifest, err);
    if (manifest)
        manifest->arena.budget = budget;
    return manifest;
}

static int compare_id(const void *id, const void *group) {
    return bytes_compare(*(const struct bytes *)id,
                         bytes_str(((const struct projected_group *)group)->id));
}

const struct projected_group *manifest_group(const struct manifest *manifest, struct bytes id) {
    if (manifest->groups.count == 0)
        return NULL;
    return bsearch(&id, manifest->groups.items, manifest->groups.count,
                   sizeof *manifest->groups.items, compare_id);
}

size_t manifest_find_schema(const struct manifest *manifest, struct bytes text) {
    size_t position = 0;
    while (position < manifest->schemas.count &&
           !bytes_equal(manifest->schemas.items[position]->text, text))
        position++;
    return position;
}

bool manifest_add_schema(struct manifest *manifest, struct bytes text, size_t *position,
                         struct err *err) {
    *position = manifest_find_schema(manifest, text);
    if (*position < manifest->schemas.count)
        return true;
    struct avro_schema *schema = avro_schema_parse(text, manifest->shared.budget, err);
    if (!schema)
        return false;
    if (!arena_push(&manifest->arena, &manifest->schemas, schema))
        avro_schema_release(schema);
    return arena_ok(&manifest->arena, err);
}

struct short_digest digest_of(const struct bytes *parts, size_t count) {
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++)
        hash = XXH64(parts[i].ptr, parts[i].len, hash);
    struct short_digest digest;
    snprintf(digest.text, sizeof digest.text, "%016" PRIx64, hash);
    return digest;
}

/* Reading */

/* Reads leniently, and notes whether anything was amiss. */
struct manifest_reader {
    struct manifest *manifest;
    struct arena *arena;
    bool malformed;
};

static const char *read_string(struct manifest_reader *r, const json_t *object,
                               const char *member) {
    const json_t *value = json_object_get(object, member);
    r->malformed |= !json_is_string(value);
    const char *copy = arena_string(r->arena, document_string(value));
    return copy ? copy : "";
}

static uint64_t read_number(struct manifest_reader *r, const json_t *value) {
    r->malformed |= !json_is_integer(value) || json_integer_value(value) < 0;
    return (uint64_t)json_integer_value(value);
}

static const json_t *read_list(struct manifest_reader *r, const json_t *object,
                               const char *member) {
    const json_t *list = json_object_get(object, member);
    r->malformed |= !json_is_array(list);
    return list;
}

static struct names read_names(struct manifest_reader *r, const json_t *object,
                               const char *member) {
    const json_t *list = read_list(r, object, member);
    struct names names = {0};
    for (size_t i = 0; i < json_array_size(list); i++) {
        r->malformed |= !json_is_string(json_array_get(list, i));
        struct bytes name = arena_bytes(r->arena, document_string(json_array_get(list, i)));
        (void)arena_push(r->arena, &names, name);
    }
    return names;
}

/* A name becomes part of a key, so it must not lead out of its folder. */
static const char *read_file_name(struct manifest_reader *r, const json_t *object) {
    const char *name = read_string(r, object, "name");
    r->malformed |= !*name || strchr(name, '/') || !path_is_safe(bytes_str(name));
    return name;
}

static struct pinned_file read_file(struct manifest_reader *r, const json_t *object) {
    struct pinned_file file = {.name = read_file_name(r, object)};
    file.etag = read_string(r, object, "etag");
    file.size = read_number(r, json_object_get(object, "size"));
    return file;
}

static void read_content(struct manifest_reader *r, const json_t *object,
                         struct projected_group *group) {
    group->file = read_file(r, json_object_get(object, "file"));
    group->tail_size = read_number(r, json_object_get(object, "tail_size"));
    group->records = read_number(r, json_object_get(object, "records"));
    const json_t *tags = read_list(r, object, "tags");
    for (size_t i = 0; i < min_u64(r->manifest->by.count, MAX_SORT_FIELDS); i++)
        group->tags[i] = (unsigned)read_number(r, json_array_get(tags, i));
    const json_t *schemas = read_list(r, object, "schemas");
    for (size_t i = 0; i < json_array_size(schemas); i++) {
        size_t position = read_number(r, json_array_get(schemas, i));
        r->malformed |= position >= r->manifest->schemas.count;
        (void)arena_push(r->arena, &group->schemas, position);
    }
}

static void read_sources(struct manifest_reader *r, const json_t *object,
                         struct projected_group *group) {
    if (json_object_get(object, "base"))
        group->base = read_file(r, json_object_get(object, "base"));
    const json_t *logs = read_list(r, object, "logs");
    for (size_t i = 0; i < json_array_size(logs); i++)
        (void)arena_push(r->arena, &group->logs, read_file(r, json_array_get(logs, i)));
    group->applied = read_names(r, object, "applied");
    group->skipped = read_names(r, object, "skipped");
    names_sort(&group->applied);
    for (size_t i = 0; i < group->applied.count; i++)
        (void)arena_push(r->arena, &r->manifest->applied, group->applied.items[i]);
}

static void read_groups(struct manifest_reader *r, const json_t *list) {
    const char *previous = "";
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *object = json_array_get(list, i);
        struct projected_group group = {.id = read_string(r, object, "id")};
        r->malformed |= strcmp(previous, group.id) >= 0;
        previous = group.id;
        read_content(r, object, &group);
        read_sources(r, object, &group);
        (void)arena_push(r->arena, &r->manifest->groups, group);
    }
    names_sort(&r->manifest->applied);
}

static void read_retired(struct manifest_reader *r, const json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *object = json_array_get(list, i);
        struct retired_file file = {.name = read_file_name(r, object)};
        file.since = read_number(r, json_object_get(object, "since"));
        (void)arena_push(r->arena, &r->manifest->retired, file);
    }
}

static enum csv_type read_type(struct manifest_reader *r, const json_t *object,
                               const char *member) {
    enum csv_type type;
    if (csv_type_of_name(document_member(object, member), &type))
        return type;
    r->malformed = true;
    return CSV_STRING;
}

static void read_dataset(struct manifest_reader *r, const json_t *object) {
    struct projected_files *dataset = &r->manifest->dataset;
    uint64_t buckets = read_number(r, json_object_get(object, "buckets"));
    dataset->buckets = (unsigned)buckets;
    const json_t *columns = read_list(r, object, "columns"), *files = read_list(r, object, "files");
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *item = json_array_get(columns, i);
        struct csv_column column = {bytes_str(read_string(r, item, "name")),
                                    .type = read_type(r, item, "inferred")};
        (void)arena_push(r->arena, &dataset->inferred, column);
        column.is_declared = json_object_get(item, "declared") != NULL;
        column.type = column.is_declared ? read_type(r, item, "declared") : column.type;
        (void)arena_push(r->arena, &dataset->columns, column);
    }
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *name = json_array_get(json_array_get(files, i), 0);
        const char *version = json_string_value(json_array_get(json_array_get(files, i), 1));
        r->malformed |= !json_is_string(name) || !version;
        struct source_file file = {arena_string(r->arena, document_string(name)),
                                   version ? strtoull(version, NULL, 16) : 0};
        (void)arena_push(r->arena, &dataset->files, file);
    }
    r->malformed |= buckets > MAX_BUCKETS || dataset->columns.count == 0 ||
                    dataset->columns.count > MAX_CSV_COLUMNS;
}

static bool read_manifest(struct manifest *manifest, const json_t *root, struct err *err) {
    struct manifest_reader r = {.manifest = manifest, .arena = &manifest->arena};
    manifest->built = read_number(&r, json_object_get(root, "built"));
    manifest->table = read_string(&r, root, "table");
    manifest->index = bytes_str(read_string(&r, root, "index"));
    manifest->by = read_names(&r, root, "by");
    manifest->definition = read_string(&r, root, "definition");
    manifest->first_time = read_string(&r, root, "first_time");
    manifest->first_mark = read_string(&r, root, "first_mark");
    const json_t *schemas = read_list(&r, root, "schemas");
    for (size_t i = 0, position; i < json_array_size(schemas); i++) {
        if (!manifest_add_schema(manifest, document_string(json_array_get(schemas, i)), &position,
                                 err))
            return false;
        r.malformed |= position != i;
    }
    read_groups(&r, read_list(&r, root, "groups"));
    read_retired(&r, read_list(&r, root, "retired"));
    if (json_object_get(root, "dataset"))
        read_dataset(&r, json_object_get(root, "dataset"));
    r.malformed |= manifest->by.count > MAX_SORT_FIELDS;
    return arena_ok(r.arena, err) &&
           (!r.malformed || err_set(err, ERR_CORRUPT, "the manifest is malformed"));
}

static bool check_envelope(struct bytes file, const json_t *root, struct err *err) {
    json_int_t version = json_integer_value(json_object_get(root, "version"));
    if (version > MANIFEST_VERSION)
        return err_set(err, ERR_UNSUPPORTED,
                       "the manifest has version %lld, and this keyhole reads version %d: upgrade, "
                       "or drop the projection",
                       version, MANIFEST_VERSION);
    struct bytes content = bytes_head(file, bytes_find_last(file, BYTES(CHECKSUM_MEMBER)));
    return (version == MANIFEST_VERSION &&
            bytes_is(document_member(root, "checksum"), digest_of(&content, 1).text)) ||
           err_set(err, ERR_CORRUPT, "the manifest does not match its checksum");
}

/* The cache knows a value's memory only by its `cost`, so that must include the arena and the
 * schemas. */
static void adopt_parts(struct manifest *manifest) {
    shared_adopt_arena(&manifest->shared, &manifest->arena);
    for (size_t i = 0; i < manifest->schemas.count; i++) {
        struct shared *schema = &manifest->schemas.items[i]->shared;
        manifest->shared.cost += schema->cost;
        schema->cost = 0;
    }
}

struct manifest *manifest_parse(struct bytes file, struct budget *budget, struct err *err) {
    struct document document = {0};
    struct manifest *manifest = manifest_new(budget, err);
    bool ok = manifest && document_parse(&document, file, budget, err) &&
              check_envelope(file, document.root, err) &&
              read_manifest(manifest, document.root, err);
    document_free(&document);
    if (!ok) {
        manifest_release(manifest);
        return NULL;
    }
    adopt_parts(manifest);
    return manifest;
}

/* Writing */

/* `before` is the punctuation and the member's name. */
static void put_string(struct text *out, const char *before, const char *value) {
    text_puts(out, before);
    text_json_string(out, bytes_str(value));
}

static void put_names(struct text *out, const char *member, const struct names *names) {
    text_printf(out, ",\"%s\":[", member);
    for (size_t i = 0; i < names->count; i++) {
        text_puts(out, i ? "," : "");
        text_json_string(out, names->items[i]);
    }
    text_putc(out, ']');
}

static void put_file(struct text *out, const char *before, const struct pinned_file *file) {
    text_puts(out, before);
    put_string(out, "{\"name\":", file->name);
    put_string(out, ",\"etag\":", file->etag);
    text_printf(out, ",\"size\":%" PRIu64 "}", file->size);
}

static void put_group(struct text *out, const struct projected_group *group, size_t fields) {
    put_string(out, "{\"id\":", group->id);
    put_file(out, ",\"file\":", &group->file);
    text_printf(out, ",\"tail_size\":%" PRIu64 ",\"records\":%" PRIu64 ",\"tags\":[",
                group->tail_size, group->records);
    for (size_t i = 0; i < fields; i++)
        text_printf(out, "%s%u", i ? "," : "", group->tags[i]);
    text_puts(out, "],\"schemas\":[");
    for (size_t i = 0; i < group->schemas.count; i++)
        text_printf(out, "%s%zu", i ? "," : "", group->schemas.items[i]);
    text_puts(out, "],\"logs\":[");
    for (size_t i = 0; i < group->logs.count; i++)
        put_file(out, i ? "," : "", &group->logs.items[i]);
    text_putc(out, ']');
    if (group->base.name)
        put_file(out, ",\"base\":", &group->base);
    put_names(out, "applied", &group->applied);
    put_names(out, "skipped", &group->skipped);
    text_putc(out, '}');
}

static void put_dataset(struct text *out, const struct projected_files *dataset) {
    text_printf(out, ",\n\"dataset\":{\"buckets\":%u,\"columns\":[", dataset->buckets);
    for (size_t i = 0; i < dataset->columns.count; i++) {
        const struct csv_column *column = &dataset->columns.items[i];
        text_puts(out, i ? ",{\"name\":" : "{\"name\":");
        text_json_string(out, column->name);
        put_string(out, ",\"inferred\":", csv_type_name(dataset->inferred.items[i].type));
        if (column->is_declared)
            put_string(out, ",\"declared\":", csv_type_name(column->type));
        text_putc(out, '}');
    }
    text_puts(out, "],\n\"files\":[");
    for (size_t i = 0; i < dataset->files.count; i++) {
        put_string(out, i ? ",\n[" : "\n[", dataset->files.items[i].name);
        text_printf(out, ",\"%016" PRIx64 "\"]", dataset->files.items[i].version);
    }
    text_puts(out, "]}");
}

void manifest_write(const struct manifest *manifest, struct text *out) {
    size_t start = out->len;
    text_printf(out, "{\"version\":%d,\"built\":%" PRIu64, MANIFEST_VERSION, manifest->built);
    put_string(out, ",\"table\":", manifest->table);
    text_puts(out, ",\"index\":");
    text_json_string(out, manifest->index);
    put_names(out, "by", &manifest->by);
    put_string(out, ",\"definition\":", manifest->definition);
    put_string(out, ",\"first_time\":", manifest->first_time);
    put_string(out, ",\"first_mark\":", manifest->first_mark);
    if (manifest_is_of_dataset(manifest))
        put_dataset(out, &manifest->dataset);

    text_puts(out, ",\n\"groups\":[");
    for (size_t i = 0; i < manifest->groups.count; i++) {
        text_puts(out, i ? ",\n" : "\n");
        put_group(out, &manifest->groups.items[i], manifest->by.count);
    }
    text_puts(out, "],\n\"retired\":[");
    for (size_t i = 0; i < manifest->retired.count; i++) {
        put_string(out, i ? ",{\"name\":" : "{\"name\":", manifest->retired.items[i].name);
        text_printf(out, ",\"since\":%" PRIu64 "}", manifest->retired.items[i].since);
    }
    text_puts(out, "],\n\"schemas\":[");
    for (size_t i = 0; i < manifest->schemas.count; i++) {
        text_puts(out, i ? ",\n" : "");
        text_json_string(out, manifest->schemas.items[i]->text);
    }
    text_putc(out, ']');

    struct bytes content = bytes_skip(text_bytes(out), start);
    text_printf(out, CHECKSUM_MEMBER "\"%s\"}\n", digest_of(&content, 1).text);
}
