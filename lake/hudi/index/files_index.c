#include "lake/hudi/index/files_index.h"

#include "base/escape.h"
#include "lake/hudi/index/merge.h"
#include "lake/hudi/paths.h"

#define ALL_PARTITIONS BYTES("__all_partitions__")

struct listing_collector {
    struct table *table;
    struct arena *arena;
    const struct names *asked;
    struct table_files *files;
    struct names *partitions, *other_names, *misnamed;
    bool found;
};

/* Every commit adds to this index, so every compaction leaves it a base file. */
static bool check_base(const struct snapshot *snapshot, const struct table_index *index,
                       struct err *err) {
    if (index->groups.count == 0)
        return err_set(err, ERR_CORRUPT, "the files index has no committed files");
    for (size_t i = 0; !index->groups.items[0].base && i < snapshot->metadata.count; i++) {
        const struct instant *instant = &snapshot->metadata.items[i];
        if (instant_is_completed(instant) && instant->action == ACTION_COMMIT)
            return err_set(err, ERR_CORRUPT, "the files index has lost its base file");
    }
    return true;
}

static bool visit_records(struct table *table, struct selector *keys, record_visitor *visit,
                          struct listing_collector *collector, struct err *err) {
    const struct table_index *index = snapshot_index(table->snapshot, BYTES(FILES_INDEX));
    struct index_query query;
    selector_seal(keys);
    if (!check_base(table->snapshot, index, err) ||
        !route_selector(index, keys, NULL, &keys->arena, &query, err))
        return false;
    query.must_be_complete = true;
    return merge_each(table, &query, visit, collector, err);
}

static bool refuse_path(struct bytes path, struct err *err) {
    return err_set(err, ERR_CORRUPT, "the files index names a path outside the table: %s",
                   quoted(path).text);
}

static bool collect_partitions(void *context, struct bytes key, const struct avro_value *record,
                               struct err *err) {
    (void)key;
    struct listing_collector *collector = context;
    const struct avro_value *map = avro_field(record, "filesystemMetadata");
    collector->found = true;
    for (size_t i = 0; i < avro_count(map, AVRO_MAP); i++) {
        struct bytes name = partition_from_key(avro_map_key(map, i));
        struct bytes partition = partition_folder(name, collector->arena);
        if (!path_is_safe(partition))
            return refuse_path(partition, err);
        if (!arena_ok(collector->arena, err) ||
            !names_add(collector->partitions, collector->arena, partition, err) ||
            (partition.len != name.len &&
             !names_add_copy(collector->other_names, &collector->table->arena, name, err)))
            return false;
    }
    return true;
}

bool files_index_partitions(struct table *table, struct arena *arena, struct names *out,
                            struct names *other_names, bool *found, struct err *err) {
    struct listing_collector collector = {
        .table = table, .arena = arena, .partitions = out, .other_names = other_names};
    struct selector keys = selector_empty(arena->budget);
    bool ok = selector_add_key(&keys, ALL_PARTITIONS, err) &&
              visit_records(table, &keys, collect_partitions, &collector, err);
    *found = collector.found;
    selector_free(&keys);
    return ok;
}

static bool collect_files(void *context, struct bytes key, const struct avro_value *record,
                          struct err *err) {
    struct listing_collector *collector = context;
    struct arena *arena = collector->arena;
    const struct avro_value *map = avro_field(record, "filesystemMetadata");
    struct bytes partition = partition_folder(partition_from_key(key), arena);
    if (!arena_ok(arena, err))
        return false;
    if (partition.len != partition_from_key(key).len)
        return names_add(collector->misnamed, arena, partition, err);
    struct table_files *files = &collector->files[names_search(collector->asked, partition)];
    size_t count = avro_count(map, AVRO_MAP);
    *files = (struct table_files){arena_alloc(arena, count, sizeof *files->items), 0, count};
    for (size_t i = 0; !arena->failed && i < count; i++) {
        struct bytes name = avro_map_key(map, i);
        int64_t size = avro_integer(avro_field(avro_map_value(map, i), "size"));
        struct table_file file;
        if (table_file_copy(name, size > 0 ? size : 0, arena, &file))
            (void)arena_push(arena, files, file);
        else if (!arena->failed && (file.is_external || !path_is_safe(name)))
            return refuse_path(name, err);
    }
    return arena_ok(arena, err);
}

/* Without the list of names, it asks for the likely one: with a slash at the end. */
static bool select_other_names(const struct names *partitions, const struct names *other_names,
                               struct selector *keys, struct err *err) {
    for (size_t i = 0; i < (other_names ? other_names : partitions)->count; i++) {
        struct bytes name =
            other_names
                ? other_names->items[i]
                : bytes_str(arena_printf(&keys->arena, "%.*s/", BYTES_ARG(partitions->items[i])));
        bool is_asked = names_contain(partitions, partition_folder(name, &keys->arena));
        if (!arena_ok(&keys->arena, err) || (is_asked && !selector_add_key(keys, name, err)))
            return false;
    }
    return true;
}

/* Any slash of a folder that the index seems to lack may be a doubled one in its name there. */
static bool add_unfound(const struct listing_collector *collector, struct err *err) {
    const struct names *asked = collector->asked;
    for (size_t i = 0; i < asked->count; i++)
        if (!collector->files[i].items &&
            bytes_find(asked->items[i], BYTES("/")) != BYTES_NOT_FOUND &&
            !names_add(collector->misnamed, collector->arena, asked->items[i], err))
            return false;
    return true;
}

bool files_index_files(struct table *table, const struct names *partitions,
                       const struct names *other_names, struct arena *arena,
                       struct table_files *out, struct names *misnamed, struct err *err) {
    struct listing_collector collector = {
        .arena = arena, .asked = partitions, .files = out, .misnamed = misnamed};
    struct selector keys = selector_empty(arena->budget);
    bool ok = select_other_names(partitions, other_names, &keys, err);
    for (size_t i = 0; ok && i < partitions->count; i++)
        if (!bytes_equal(partitions->items[i], ALL_PARTITIONS))
            ok = selector_add_key(&keys, partition_to_key(partitions->items[i]), err);
    ok = ok && visit_records(table, &keys, collect_files, &collector, err) &&
         (other_names || add_unfound(&collector, err));
    selector_free(&keys);
    names_sort(misnamed);
    return ok;
}
