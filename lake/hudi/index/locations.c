#include "lake/hudi/index/locations.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/map.h"
#include "lake/hudi/index/blocks.h"
#include "lake/hudi/index/keys.h"
#include "lake/hudi/index/merge.h"
#include "lake/hudi/paths.h"

enum { FILE_ID_AS_UUID = 0, NO_FILE_INDEX = -1 };

static struct bytes format_file_id(const struct avro_value *entry, char out[static FILE_ID_SIZE]) {
    static const char digits[] = "0123456789abcdef";
    uint64_t halves[] = {avro_integer(avro_field(entry, "fileIdHighBits")),
                         avro_integer(avro_field(entry, "fileIdLowBits"))};
    size_t len = 0;
    for (unsigned i = 0; i < 32; i++) {
        if (i >= 8 && i <= 20 && i % 4 == 0)
            out[len++] = '-';
        out[len++] = digits[halves[i / 16] >> (60 - 4 * (i % 16)) & 0xf];
    }
    int64_t index = avro_integer(avro_field(entry, "fileIndex"));
    if (index != NO_FILE_INDEX)
        len += (size_t)snprintf(out + len, FILE_ID_SIZE - len, "-%" PRId64, index);
    return bytes_of(out, len);
}

struct location location_read(const struct avro_value *record, char file_id[static FILE_ID_SIZE]) {
    const struct avro_value *entry = avro_field(record, "recordIndexMetadata");
    bool is_uuid = avro_integer(avro_field(entry, "fileIdEncoding")) == FILE_ID_AS_UUID;
    return (struct location){.partition =
                                 partition_from_key(avro_bytes(avro_field(entry, "partitionName"))),
                             .file_id = is_uuid ? format_file_id(entry, file_id)
                                                : avro_bytes(avro_field(entry, "fileId")),
                             .written_at = avro_integer(avro_field(entry, "instantTime"))};
}

int location_compare(const void *left, const void *right) {
    const struct location *a = left, *b = right;
    int order = a->partition.ptr == b->partition.ptr && a->partition.len == b->partition.len
                    ? 0
                    : bytes_compare(a->partition, b->partition);
    return order ? order : bytes_compare(a->file_id, b->file_id);
}

struct finder {
    const struct selector *keys;
    const struct names *partitions;
    struct map copies; /* Many keys share a partition or a file id, so each is copied once. */
    struct arena *arena;
    struct locations *out;
};

static bool intern(struct finder *finder, struct bytes *text) {
    char *copy = map_get(&finder->copies, *text);
    if (!copy) {
        copy = arena_string(finder->arena, *text);
        if (!copy || !map_put(&finder->copies, bytes_of(copy, text->len), copy))
            return false;
    }
    *text = bytes_of(copy, text->len);
    return true;
}

static bool add_location(void *context, struct bytes key, const struct avro_value *record,
                         struct err *err) {
    struct finder *finder = context;
    char file_id[FILE_ID_SIZE];
    struct location location = location_read(record, file_id);
    if (!path_is_safe(location.partition))
        location.partition = partition_folder(location.partition, finder->arena);
    if (!path_is_safe(location.partition))
        return err_set(err, ERR_CORRUPT, "the record index names a partition outside the table");
    if (finder->partitions && !names_contain(finder->partitions, location.partition))
        return true;
    location.key = selector_find_key(finder->keys, key);
    return (intern(finder, &location.partition) && intern(finder, &location.file_id) &&
            arena_push(finder->arena, finder->out, location)) ||
           (arena_ok(finder->arena, err) && err_no_memory(err));
}

bool locations_find(struct table *table, const struct table_index *record_index,
                    const struct selector *keys, const struct names *partitions,
                    struct arena *arena, struct locations *out, struct err *err) {
    struct arena scratch = {.budget = arena->budget};
    struct finder finder = {.keys = keys, .partitions = partitions, .arena = arena, .out = out};
    struct index_query query;
    out->count = 0;
    out->capacity = keys->keys.count;
    out->items = arena_alloc(arena, out->capacity, sizeof *out->items);
    bool ok = arena_ok(arena, err) &&
              route_selector(record_index, keys, partitions, &scratch, &query, err) &&
              blocks_prefetch(table, &query, err) &&
              merge_each(table, &query, add_location, &finder, err);
    map_free(&finder.copies);
    arena_free(&scratch);
    array_sort(out, location_compare);
    return ok;
}

bool locations_partitions(const struct locations *locations, struct arena *arena, struct names *out,
                          struct err *err) {
    *out = (struct names){0};
    for (size_t i = 0; i < locations->count; i++) {
        struct bytes partition = locations->items[i].partition;
        if ((out->count == 0 || !bytes_equal(out->items[out->count - 1], partition)) &&
            !names_add(out, arena, partition, err))
            return false;
    }
    return true;
}

const struct table_index *secondary_index_on(const struct snapshot *snapshot, struct bytes column) {
    for (size_t i = 0; i < snapshot->config.indexes.count; i++) {
        const struct table_index *index = &snapshot->indexes[i];
        if (bytes_starts_with(index->name, BYTES(SECONDARY_INDEX_PREFIX)) && index->definition &&
            index->definition->column.len &&
            bytes_is_nocase(column, (const char *)index->definition->column.ptr))
            return index;
    }
    return NULL;
}

struct key_collector {
    struct selector *keys;
    struct text scratch;
};

static bool add_record_key(void *context, struct bytes key, const struct avro_value *record,
                           struct err *err) {
    (void)record;
    struct key_collector *collector = context;
    struct selector *keys = collector->keys;
    if (keys->keys.count == MAX_KEYS)
        return err_set(err, ERR_LIMIT,
                       "more than 1,000,000 records have these values: ask for fewer");
    collector->scratch.len = 0;
    key_put_secondary_target(&collector->scratch, key);
    struct bytes copy = arena_bytes(&keys->arena, text_bytes(&collector->scratch));
    return text_ok(&collector->scratch, err) && arena_ok(&keys->arena, err) &&
           selector_add_key(keys, copy, err);
}

static bool select_values(const struct names *values, struct text *scratch, struct selector *out,
                          struct err *err) {
    for (size_t i = 0; i < values->count; i++) {
        scratch->len = 0;
        if (bytes_equal(values->items[i], BYTES("\0")))
            text_put(scratch, BYTES("\0$"));
        else
            key_put_secondary_prefix(scratch, values->items[i]);
        struct bytes prefix = arena_bytes(&out->arena, text_bytes(scratch));
        if (!text_ok(scratch, err) || !arena_ok(&out->arena, err) ||
            !selector_add_prefix(out, prefix, err))
            return false;
    }
    selector_seal(out);
    return true;
}

bool secondary_find_keys(struct table *table, const struct table_index *index,
                         const struct names *values, struct selector *keys, struct err *err) {
    struct selector prefixes = selector_empty(table->store->budget);
    struct key_collector collector = {.keys = keys};
    struct index_query query;
    bool ok = select_values(values, &collector.scratch, &prefixes, err) &&
              route_selector(index, &prefixes, NULL, &prefixes.arena, &query, err) &&
              merge_each(table, &query, add_record_key, &collector, err);
    selector_seal(keys);
    selector_free(&prefixes);
    text_free(&collector.scratch);
    return ok;
}
