#include "lake/hudi/config.h"

#include "base/escape.h"
#include "base/path.h"
#include "lake/hudi/document.h"
#include "lake/hudi/properties.h"

/* What a key generator does to keys and to partition paths. */
struct generator {
    bool verbatim_paths;
    enum key_style key_style;
};

static bool is_true(const struct params *properties, const char *name) {
    return bytes_is_nocase(properties_get(properties, name), "true");
}

static struct generator find_generator(const struct params *properties) {
    static const struct {
        const char *type, *class_name;
        struct generator generator;
    } known[] = {
        {"SIMPLE", "Simple", {true, KEYS_SIMPLE}},
        {"NON_PARTITION", "Nonpartitioned", {true, KEYS_SIMPLE}},
        {"COMPLEX", "Complex", {true, KEYS_NAMED}},
        {"TIMESTAMP", "TimestampBased", {false, KEYS_SIMPLE}},
        {"CUSTOM", "Custom", {false, KEYS_NAMED}},
    };
    struct bytes type = properties_get(properties, "hoodie.table.keygenerator.type");
    struct bytes class_name = properties_get(properties, "hoodie.table.keygenerator.class");
    if (type.len == 0 && class_name.len == 0)
        return known[0].generator;
    if (bytes_ends_with(type, BYTES("_AVRO")))
        type.len -= strlen("_AVRO");
    bool is_hudis = bytes_strip(&class_name, BYTES("org.apache.hudi.keygen."));
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (bytes_is_nocase(type, known[i].type) ||
            (is_hudis && bytes_starts_with(class_name, bytes_str(known[i].class_name))))
            return known[i].generator;
    return (struct generator){false, KEYS_UNKNOWN};
}

static bool split_list(struct bytes list, struct arena *arena, struct names *out, struct err *err) {
    while (list.len) {
        struct bytes item = bytes_trim(bytes_split(&list, ','));
        if (item.len && !names_add_copy(out, arena, item, err))
            return false;
    }
    return true;
}

static bool read_version(struct table_config *config, const struct params *properties,
                         struct err *err) {
    struct bytes text = properties_get(properties, "hoodie.table.version");
    uint64_t version = 0;
    if (text.len == 0)
        return err_set(err, ERR_CORRUPT, "it does not give hoodie.table.version");
    if (!bytes_to_u64(text, &version) || version < 3 || version == 7 || version > 9)
        return err_set(err, ERR_UNSUPPORTED,
                       "table version %s is not supported: keyhole reads versions 3 to 6, 8 and 9",
                       quoted(text).text);
    config->version = (unsigned)version;
    return true;
}

static bool read_path(const struct params *properties, const char *name, const char *otherwise,
                      struct bytes *path, struct err *err) {
    *path = properties_get(properties, name);
    if (path->len == 0)
        *path = bytes_str(otherwise);
    return path_is_safe(*path) ||
           err_set(err, ERR_CORRUPT, "%s leads out of the table: %s", name, quoted(*path).text);
}

static bool read_folders(struct table_config *config, const struct params *properties,
                         struct arena *arena, struct err *err) {
    struct bytes timeline, definitions;
    bool is_old = config->version <= 6;
    if (!read_path(properties, "hoodie.timeline.path", "timeline", &timeline, err) ||
        !read_path(properties, "hoodie.table.index.defs.path", DEFAULT_DEFINITIONS_PATH,
                   &definitions, err))
        return false;
    config->definitions_path = arena_string(arena, definitions);
    config->timeline_folder =
        is_old ? ".hoodie/" : arena_printf(arena, ".hoodie/%.*s/", BYTES_ARG(timeline));
    struct bytes archive = properties_get(properties, is_old ? "hoodie.archivelog.folder"
                                                             : "hoodie.timeline.history.path");
    if (archive.len == 0 || !path_is_safe(archive))
        archive = bytes_str(is_old ? "archived" : "history");
    if (config->timeline_folder)
        config->archive_folder =
            arena_printf(arena, "%s%.*s/", config->timeline_folder, BYTES_ARG(archive));
    config->metadata_timeline_folder =
        is_old ? ".hoodie/metadata/.hoodie/" : ".hoodie/metadata/.hoodie/timeline/";
    return arena_ok(arena, err);
}

static bool read_indexes(struct table_config *config, const struct params *properties,
                         struct arena *arena, struct err *err) {
    struct names listed = {0}, unfinished = {0};
    if (!split_list(properties_get(properties, "hoodie.table.metadata.partitions"), arena, &listed,
                    err) ||
        !split_list(properties_get(properties, "hoodie.table.metadata.partitions.inflight"), arena,
                    &unfinished, err))
        return false;
    names_sort(&listed);
    names_sort(&unfinished);
    for (size_t i = 0; i < listed.count; i++)
        if (path_is_safe(listed.items[i]) && !names_contain(&unfinished, listed.items[i]) &&
            !names_add(&config->indexes, arena, listed.items[i], err))
            return false;
    if (config->version < 6 || !names_contain(&config->indexes, BYTES("files")))
        config->indexes.count = 0;
    return true;
}

static bool read_fields(struct table_config *config, const struct params *properties,
                        struct arena *arena, struct err *err) {
    struct generator generator = find_generator(properties);
    bool rewritten =
        is_true(properties, "hoodie.datasource.write.slash.separated.date.partitioning");
    config->key_style = generator.key_style;
    struct names fields = {0};
    if (!split_list(properties_get(properties, "hoodie.table.partition.fields"), arena, &fields,
                    err))
        return false;
    for (size_t i = 0; i < fields.count; i++) {
        struct bytes type = fields.items[i];
        struct partition_field field = {bytes_split(&type, ':'), generator.verbatim_paths};
        if (type.len)
            field.is_verbatim = bytes_is_nocase(type, "SIMPLE");
        field.is_verbatim &= !rewritten;
        if (!arena_push(arena, &config->partition_fields, field))
            return arena_ok(arena, err);
    }
    return split_list(properties_get(properties, "hoodie.table.recordkey.fields"), arena,
                      &config->key_fields, err);
}

/* Hudi's own payloads and mergers pick each value from one version of a row. */
static bool has_custom_merge(const struct params *properties) {
    struct bytes payload = properties_get(properties, "hoodie.compaction.payload.class");
    struct bytes strategy = properties_get(properties, "hoodie.record.merge.strategy.id");
    bool is_by_payload =
        strategy.len == 0 || bytes_is(strategy, "00000000-0000-0000-0000-000000000000");
    return (payload.len > 0 && !bytes_starts_with(payload, BYTES("org.apache."))) ||
           (bytes_is(properties_get(properties, "hoodie.record.merge.mode"), "CUSTOM") &&
            !is_by_payload);
}

bool config_parse(struct table_config *config, struct bytes properties, struct arena *arena,
                  struct err *err) {
    struct params all = {0};
    *config = (struct table_config){0};
    if (!properties_parse(properties, arena, &all, err) || !read_version(config, &all, err))
        return false;
    config->merge_on_read =
        bytes_is_nocase(properties_get(&all, "hoodie.table.type"), "MERGE_ON_READ");
    config->hive_style = is_true(&all, "hoodie.datasource.write.hive_style_partitioning");
    config->url_encoded = is_true(&all, "hoodie.datasource.write.partitionpath.urlencode");
    struct bytes format = properties_get(&all, "hoodie.table.base.file.format");
    config->base_files_have_stats = format.len == 0 || bytes_is_nocase(format, "PARQUET");
    config->has_meta_fields =
        !bytes_is_nocase(properties_get(&all, "hoodie.populate.meta.fields"), "false");
    config->is_bootstrapped = properties_get(&all, "hoodie.bootstrap.base.path").len > 0;
    config->has_custom_merge = has_custom_merge(&all);
    config->create_schema = properties_get(&all, "hoodie.table.create.schema");
    return read_folders(config, &all, arena, err) && read_indexes(config, &all, arena, err) &&
           read_fields(config, &all, arena, err);
}

static struct index_definition read_definition(const char *name, const json_t *json,
                                               struct arena *arena) {
    struct index_definition definition = {.name = arena_bytes(arena, bytes_str(name))};
    struct bytes version = document_member(json, "version");
    struct bytes function = document_member(json, "indexFunction");
    const json_t *fields = json_object_get(json, "sourceFields");
    definition.version = version.len == 0 || bytes_is(version, "V1") ? 1
                         : bytes_is(version, "V2")                   ? 2
                                                                     : 0;
    if (json_array_size(fields) == 1 && (function.len == 0 || bytes_is(function, "identity")))
        definition.column = arena_bytes(arena, document_string(json_array_get(fields, 0)));
    for (size_t i = 0; i < json_array_size(fields); i++)
        (void)arena_push(arena, &definition.columns,
                         arena_bytes(arena, document_string(json_array_get(fields, i))));
    names_sort(&definition.columns);
    return definition;
}

bool config_add_definitions(struct table_config *config, struct bytes file, struct arena *arena,
                            struct err *err) {
    struct document document;
    struct err problem = {0};
    document_parse(&document, file, arena->budget, &problem);
    const char *name;
    json_t *json, *all = json_object_get(document.root, "indexDefinitions");
    json_object_foreach(all, name, json) {
        if (!arena_push(arena, &config->definitions, read_definition(name, json, arena)))
            break;
    }
    document_free(&document);
    return problem.kind == ERR_MEMORY ? err_over_budget(err) : arena_ok(arena, err);
}

const struct index_definition *config_definition(const struct table_config *config,
                                                 struct bytes index) {
    for (size_t i = 0; i < config->definitions.count; i++)
        if (bytes_equal(config->definitions.items[i].name, index))
            return &config->definitions.items[i];
    return NULL;
}
