#include "lake/hudi/index/locations.h"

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
    if (index == NO_FILE_INDEX)
        return bytes_of(out, len);
    char number[DECIMAL_SIZE];
    char *end = stpcpy(out + len, index < 0 ? "--" : "-");
    end = stpcpy(end, format_u64(number, index < 0 ? -(uint64_t)index : (uint64_t)index));
    return bytes_of(out, (size_t)(end - out));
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

static int compare_shared(struct bytes a, struct bytes b) {
    return a.ptr == b.ptr && a.len == b.len ? 0 : bytes_compare(a, b);
}

int location_compare(const void *left, const void *right) {
    const struct location *a = left, *b = right;
    int order = compare_shared(a->partition, b->partition);
    return order ? order : compare_shared(a->file_id, b->file_id);
}

/* The locations of one partition, which end up side by side. */
struct partition_run {
    size_t count;
    size_t next, end; /* Of its places that are still to be filled. */
    char name[];
};

enum { RECENT_FILE_IDS = 1024 };

struct finder {
    const struct selector *keys;
    const struct names *partitions;
    size_t last_key;
    struct map run_by_name;
    struct names run_names;
    /* Many keys share a file id, and so its copy. A map of them all would be larger than the
     * copies that it saves. */
    struct bytes *recent_file_ids;
    size_t recent_count;
    struct arena *arena, *scratch;
    struct locations *out;
};

static struct partition_run *run_of(struct bytes partition) {
    return CONTAINER_OF(partition.ptr, struct partition_run, name);
}

static struct partition_run *add_run(struct finder *finder, struct bytes partition) {
    struct partition_run *run = arena_alloc(finder->arena, 1, sizeof *run + partition.len + 1);
    if (!run)
        return NULL;
    if (partition.len)
        memcpy(run->name, partition.ptr, partition.len);
    struct bytes name = bytes_of(run->name, partition.len);
    bool ok = map_put(&finder->run_by_name, name, run) &&
              arena_push(finder->scratch, &finder->run_names, name);
    return ok ? run : NULL;
}

static bool keep_location(struct finder *finder, struct location location) {
    struct partition_run *run = map_get(&finder->run_by_name, location.partition);
    if (!run && !(run = add_run(finder, location.partition)))
        return false;
    struct bytes *copy =
        &finder->recent_file_ids[map_hash(location.file_id) % finder->recent_count];
    if (!copy->ptr || !bytes_equal(*copy, location.file_id))
        *copy = arena_bytes(finder->arena, location.file_id);
    run->count++;
    location.partition.ptr = (const uint8_t *)run->name;
    location.file_id = *copy;
    return copy->ptr && arena_push(finder->arena, finder->out, location);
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
    location.key = finder->last_key = selector_find_key_after(finder->keys, finder->last_key, key);
    return keep_location(finder, location) ||
           (arena_ok(finder->arena, err) && arena_ok(finder->scratch, err) && err_no_memory(err));
}

/* Swaps each location in the run's places to a place of its own run. */
static void fill_run(struct location *locations, struct partition_run *run) {
    while (run->next < run->end) {
        struct location *here = &locations[run->next], moving = *here;
        struct location *place = &locations[run_of(moving.partition)->next++];
        *here = *place;
        *place = moving;
    }
}

/* One sort of a million locations would miss the CPU's cache at nearly every comparison. */
static void sort_locations(struct finder *finder) {
    names_sort(&finder->run_names);
    size_t end = 0;
    for (size_t i = 0; i < finder->run_names.count; i++) {
        struct partition_run *run = run_of(finder->run_names.items[i]);
        run->next = end;
        run->end = end += run->count;
    }
    for (size_t i = 0; i < finder->run_names.count; i++) {
        struct partition_run *run = run_of(finder->run_names.items[i]);
        fill_run(finder->out->items, run);
        qsort(&finder->out->items[run->end - run->count], run->count, sizeof(struct location),
              location_compare);
    }
}

bool locations_find(struct table *table, const struct table_index *record_index,
                    const struct selector *keys, const struct names *partitions,
                    struct arena *arena, struct locations *out, struct err *err) {
    struct arena scratch = {.budget = arena->budget};
    struct finder finder = {.keys = keys,
                            .partitions = partitions,
                            .recent_count = min_u64(keys->keys.count + 1, RECENT_FILE_IDS),
                            .arena = arena,
                            .scratch = &scratch,
                            .out = out};
    struct index_query query;
    finder.recent_file_ids = arena_alloc(&scratch, finder.recent_count, sizeof(struct bytes));
    out->count = 0;
    out->capacity = keys->keys.count;
    out->items = arena_alloc(arena, out->capacity, sizeof *out->items);
    bool ok = arena_ok(arena, err) && arena_ok(&scratch, err) &&
              route_selector(record_index, keys, partitions, &scratch, &query, err) &&
              blocks_prefetch(table, &query, err) &&
              merge_each(table, &query, add_location, &finder, err);
    if (ok)
        sort_locations(&finder);
    map_free(&finder.run_by_name);
    arena_free(&scratch);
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
