#include "lake/object_name.h"

#include <ctype.h>

#include "base/encode.h"
#include "base/path.h"
#include "base/util.h"

const char *const area_names[] = {
    [AREA_METADATA] = "metadata",
    [AREA_TIMELINE] = "timeline",
    [AREA_DATA] = "data",
};

struct object_place object_place_of(struct bytes path) {
    const struct bytes folder = BYTES("/.hoodie");
    size_t at = bytes_find(path, BYTES("/.hoodie/"));
    if (at == BYTES_NOT_FOUND && bytes_ends_with(path, folder))
        at = path.len - folder.len;
    if (at == BYTES_NOT_FOUND)
        return (struct object_place){.area = AREA_DATA};

    struct object_place place = {.area = AREA_TIMELINE, .table = bytes_head(path, at)};
    struct bytes rest = bytes_skip(path, at + folder.len + 1);
    if (!bytes_is(bytes_split(&rest, '/'), "metadata"))
        return place;
    struct bytes name = bytes_split(&rest, '/');
    if (bytes_is(name, ".hoodie"))
        return place;
    place.area = AREA_METADATA;
    if (name.len > 0)
        place.index = bytes_of(path.ptr, (size_t)(name.ptr - path.ptr) + name.len);
    return place;
}

bool is_hfile_name(struct bytes key) {
    return bytes_ends_with(key, BYTES(".hfile"));
}

/* Removes the last part of `*path`, with the slash before it, and returns that part. */
static struct bytes pop_name(struct bytes *path) {
    size_t slash = bytes_find_last(*path, BYTES("/"));
    struct bytes name = slash == BYTES_NOT_FOUND ? *path : bytes_skip(*path, slash + 1);
    path->len = slash == BYTES_NOT_FOUND ? 0 : slash;
    return name;
}

static bool is_hidden(struct bytes name) {
    return bytes_starts_with(name, BYTES("."));
}

static bool is_log_name(struct bytes name) {
    return is_hidden(name) && bytes_find(name, BYTES(".log.")) != BYTES_NOT_FOUND &&
           !bytes_ends_with(name, BYTES(".crc"));
}

/* The key ends in .hoodie/metadata/<index>/<file>. The metadata table's own .hoodie is no index. */
static bool is_metadata_file(struct bytes key) {
    struct bytes name = pop_name(&key), index = pop_name(&key);
    return (is_hfile_name(name) || is_log_name(name)) && !is_hidden(index) &&
           bytes_is(pop_name(&key), "metadata") && bytes_is(pop_name(&key), ".hoodie");
}

enum { SHORTEST_INSTANT = 14 }; /* yyyyMMddHHmmss. Later releases add milliseconds. */

static size_t file_id_length(struct bytes text) {
    size_t n = 0;
    while (n < text.len && (isalnum(text.ptr[n]) || text.ptr[n] == '-'))
        n++;
    return n;
}

static size_t uuid_length(struct bytes text) {
    const struct bytes form = BYTES("xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx");
    for (size_t i = 0; i < form.len; i++)
        if (i == text.len || (form.ptr[i] == 'x' ? !isxdigit(text.ptr[i]) : text.ptr[i] != '-'))
            return 0;
    return form.len;
}

/* How much of the start of `text` one symbol of a shape stands for. 0 if it does not fit. */
static size_t symbol_length(uint8_t symbol, struct bytes text) {
    switch (symbol) {
    case '#':
        return count_digits(text);
    case 'T':
        return count_digits(text) >= SHORTEST_INSTANT ? count_digits(text) : 0;
    case 'F':
        return file_id_length(text);
    case 'U':
        return uuid_length(text);
    default:
        return text.len > 0 && text.ptr[0] == symbol;
    }
}

/* Removes `shape` from the start of `*text`. In a shape, # is a number, T the time of a Hudi
 * instant, F a Hudi file id and U a UUID. */
static bool strip_shape(struct bytes *text, struct bytes shape) {
    for (size_t i = 0; i < shape.len; i++) {
        size_t n = symbol_length(shape.ptr[i], *text);
        if (n == 0)
            return false;
        *text = bytes_skip(*text, n);
    }
    return true;
}

/* Whether all of `text` has one of the shapes, which are separated by bars. */
static bool has_shape(struct bytes text, const char *shapes) {
    for (struct bytes list = bytes_str(shapes); list.len;) {
        struct bytes rest = text;
        if (strip_shape(&rest, bytes_split(&list, '|')) && rest.len == 0)
            return true;
    }
    return false;
}

struct name_rule {
    const char *folder; /* How the file's folder ends, below the table. NULL for any folder. */
    const char *stem;
    const char *endings; /* What may follow the stem. */
    enum object_kind kind;
    bool is_commit;
};

/* A savepoint is left out: it takes the time of the commit that it saves, and can be made again. */
#define HUDI_ACTIONS "commit|deltacommit|replacecommit|clean|rollback|restore|indexing"
#define ICEBERG_METADATA "metadata.json|gz.metadata.json"

/* A UUID alone is not enough, since programs also name files after what they describe, and
 * overwrite them. Each rule is the whole name that a format's own writer makes. */
static const struct name_rule name_rules[] = {
    /* Hudi 1.1: FSUtils.makeBaseFileName and makeLogFileName. The three numbers are the write
     * token, which differs between the attempts of a task. */
    {NULL, "F_#-#-#_T.", "parquet|orc|hfile|lance", KIND_DATA, false},
    {NULL, ".F_T.log.#_", "#-#-#|#-#-#.cdc", KIND_DATA, false},
    /* ActiveTimelineV2.createCompleteFileInMetaPath takes a new completion time for each file.
     * Table version 6 has none, so a retried compaction writes the same name again. */
    {".hoodie/timeline/", "T_T.", HUDI_ACTIONS, KIND_TIMELINE, true},
    {".hoodie/", "T.", HUDI_ACTIONS, KIND_NUMBERED, true},

    /* Iceberg: OutputFileFactory.generateFilename, whose operation id is a UUID, to which Spark
     * adds an epoch. PyIceberg's WriteTask.generate_data_file_filename has no file count. */
    {NULL, "#-#-U", ".parquet|-#.parquet|-#.orc|-#.avro|-#-#.parquet|-#-#.orc|-#-#.avro", KIND_DATA,
     false},
    {NULL, "#-#-U-#-deletes.", "parquet|orc|avro|puffin", KIND_DATA, false},
    /* SnapshotProducer names manifests and their lists, and BaseMetastoreTableOperations the
     * table's metadata. A table without a catalog only numbers that. */
    {"metadata/", "U-m#.", "avro", KIND_TIMELINE, false},
    {"metadata/", "snap-#-#-U.", "avro", KIND_TIMELINE, false},
    {"metadata/", "#-U.", ICEBERG_METADATA, KIND_TIMELINE, true},
    {"metadata/", "v#.", ICEBERG_METADATA, KIND_NUMBERED, true},

    /* Delta Lake's PROTOCOL.md: "Data files MUST be uniquely named and MUST NOT be overwritten",
     * which its writers ensure with a GUID. Of checkpoints, only the UUID-named ones are unique. */
    {NULL, "part-#-U", "-c#.parquet|.c#.parquet|-c#.F.parquet|.c#.F.parquet", KIND_DATA, false},
    {NULL, "deletion_vector_U.", "bin", KIND_DATA, false},
    {"_delta_log/", "#.checkpoint.U.", "json|parquet", KIND_TIMELINE, false},
    {"_delta_log/", "#.", "json", KIND_NUMBERED, true},
};

/* Cuts `ending`, as whole folders, from `*folder`. */
static bool strip_folders(struct bytes *folder, struct bytes ending) {
    if (!bytes_ends_with(*folder, ending))
        return false;
    folder->len -= ending.len;
    return folder->len == 0 || bytes_ends_with(*folder, BYTES("/"));
}

static const struct name_rule *find_rule(struct bytes key, struct bytes *table) {
    struct bytes name = path_file_name(key);
    for (size_t i = 0; i < COUNT_OF(name_rules); i++) {
        const struct name_rule *rule = &name_rules[i];
        struct bytes rest = name;
        *table = bytes_head(key, key.len - name.len);
        if (strip_shape(&rest, bytes_str(rule->stem)) && has_shape(rest, rule->endings) &&
            strip_folders(table, bytes_str(rule->folder)))
            return rule;
    }
    return NULL;
}

enum object_kind object_kind_of(struct bytes key) {
    if (is_metadata_file(key))
        return KIND_METADATA;
    struct bytes table;
    const struct name_rule *rule = find_rule(key, &table);
    return rule ? rule->kind : KIND_NONE;
}

bool is_version_6_instant(struct bytes key) {
    struct bytes name = pop_name(&key);
    return bytes_is(pop_name(&key), ".hoodie") && strip_shape(&name, BYTES("T."));
}

bool is_commit_file(struct bytes key, struct bytes *table) {
    const struct name_rule *rule = find_rule(key, table);
    return rule && rule->is_commit;
}

bool is_index_or_timeline(struct bytes key) {
    return is_hfile_name(key) || bytes_find(key, BYTES(".hoodie/")) != BYTES_NOT_FOUND ||
           (object_kind_of(key) & (KIND_TIMELINE | KIND_NUMBERED));
}
