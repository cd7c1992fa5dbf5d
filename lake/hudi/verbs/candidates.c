#include "lake/hudi/verbs/candidates.h"

#include "lake/hudi/bucket.h"
#include "lake/hudi/index/keys.h"
#include "lake/hudi/index/merge.h"
#include "lake/hudi/paths.h"
#include "lake/hudi/prune/stats_lookup.h"
#include "seek/hfile/bloom.h"
#include "seek/hfile/java_order.h"

#define BLOOM_FILTERS_INDEX "bloom_filters"

enum { WORK_PER_PROBE = 16 };

/* The keys that one slice may hold, as positions among the request's. */
struct slice_keys {
    uint32_t bucket;
    struct range base, logs; /* What their key ranges allow. */
    struct {
        ARRAY_OF(size_t);
    } passed; /* Those of `base` that its bloom filter lets through, if `has_filter`. */
    bool has_filter;
    size_t next_passed;
};

static struct table *table_of(const struct candidates_cursor *cursor) {
    return cursor->files.catalog->table;
}

static bool is_in_bucket(const struct candidates_cursor *cursor, const struct slice_keys *slice,
                         size_t key) {
    return !cursor->key_buckets || buckets_include(cursor->key_buckets[key], slice->bucket);
}

static const struct table_index *usable_index(const struct table *table, const char *name) {
    return table->source == SOURCE_STORAGE ? NULL
                                           : snapshot_index(table->snapshot, bytes_str(name));
}

/* Key ranges */

/* A log's bounds are in Java's order, which is that of bytes unless a bound has rare characters. */
static bool is_usable_bound(struct value bound) {
    return bound.kind == VALUE_STRING && !may_sort_differently_in_java(bound.bytes);
}

static struct range keys_within(const struct selector *selector, const struct column_stats *stats) {
    const struct names keys = {.items = selector->keys.items, .count = selector->keys.count};
    if (!is_usable_bound(stats->min) || !is_usable_bound(stats->max))
        return (struct range){0, keys.count};
    size_t first = names_search(&keys, stats->min.bytes),
           end = names_search(&keys, stats->max.bytes);
    end += end < keys.count && bytes_equal(keys.items[end], stats->max.bytes);
    return (struct range){first, max_u64(first, end)};
}

/* The least range that covers both. */
static struct range hull(struct range a, struct range b) {
    if (range_size(a) == 0 || range_size(b) == 0)
        return range_size(a) ? a : b;
    return (struct range){min_u64(a.start, b.start), max_u64(a.end, b.end)};
}

static bool narrow_by_ranges(struct candidates_cursor *cursor, struct stats_lookup *lookup,
                             struct err *err) {
    const struct column key_column = {.name = BYTES("_hoodie_record_key"), .kind = VALUE_STRING};
    const struct column_stats unknown = column_stats_unknown();
    const struct file_slices *batch = &cursor->files.slices;
    for (const struct file_slice *slice = batch->items; slice < batch->items + batch->count;
         slice++)
        for (size_t f = 0; f < slice_file_count(slice); f++)
            if (!stats_lookup_ask(lookup, &key_column, slice->partition, slice_file(slice, f)->name,
                                  err))
                return false;
    if (!stats_lookup_run(lookup, usable_index(lookup->table, COLUMN_STATS_INDEX), err))
        return false;
    const struct column_stats *stats = lookup->results;
    for (size_t i = 0; i < batch->count; i++) {
        const struct file_slice *slice = &batch->items[i];
        bool is_covered = catalog_indexes_cover(cursor->files.catalog, slice->partition);
        for (size_t f = 0; f < slice_file_count(slice); f++, stats++) {
            struct range *keys =
                slice_file(slice, f)->is_log ? &cursor->slices[i].logs : &cursor->slices[i].base;
            *keys = hull(*keys, keys_within(cursor->request.keys, is_covered ? stats : &unknown));
        }
    }
    return true;
}

/* Bloom filters */

struct filter_lookup {
    struct candidates_cursor *cursor;
    struct selector keys;         /* Of the index. */
    struct bytes *key_of;         /* For each slice. Empty if its filter is not wanted. */
    struct slice_keys **slice_of; /* For each of `keys`. */
};

static bool needs_filter(const struct candidates_cursor *cursor, const struct slice_keys *slice) {
    for (size_t key = slice->base.start; key < slice->base.end; key++)
        if (is_in_bucket(cursor, slice, key))
            return true;
    return false;
}

static bool ask_for_filters(struct filter_lookup *lookup, struct err *err) {
    const struct candidates_cursor *cursor = lookup->cursor;
    const struct file_slices *batch = &cursor->files.slices;
    struct arena *arena = &lookup->keys.arena;
    lookup->key_of = arena_alloc(arena, batch->count, sizeof *lookup->key_of);
    lookup->slice_of = arena_alloc(arena, batch->count, sizeof(struct slice_keys *));
    struct text key = {0};
    bool ok = arena_ok(arena, err);
    for (size_t i = 0; ok && i < batch->count; i++) {
        if (!needs_filter(cursor, &cursor->slices[i]))
            continue;
        key.len = 0;
        key_put_name_hash(&key, partition_to_key(batch->items[i].partition));
        key_put_file_hash(&key, batch->items[i].base->name);
        lookup->key_of[i] = arena_bytes(arena, text_bytes(&key));
        ok = text_ok(&key, err) && arena_ok(arena, err) &&
             selector_add_key(&lookup->keys, lookup->key_of[i], err);
    }
    text_free(&key);
    selector_seal(&lookup->keys);
    for (size_t i = 0; ok && i < batch->count; i++)
        if (lookup->key_of[i].len > 0)
            lookup->slice_of[selector_find_key(&lookup->keys, lookup->key_of[i])] =
                &cursor->slices[i];
    return ok;
}

/* A filter can take a megabyte, so each is tried and dropped as it arrives. */
static bool try_filter(void *context, struct bytes index_key, const struct avro_value *record,
                       struct err *err) {
    struct filter_lookup *lookup = context;
    struct candidates_cursor *cursor = lookup->cursor;
    struct store *store = table_of(cursor)->store;
    struct slice_keys *slice = lookup->slice_of[selector_find_key(&lookup->keys, index_key)];
    const struct avro_value *payload = avro_field(record, "BloomFilterMetadata");
    if (!store_allow_work(store, WORK_PER_PROBE * range_size(slice->base), err))
        return false;
    struct bloom *bloom =
        bloom_decode(avro_bytes(avro_field(payload, "type")),
                     avro_bytes(avro_field(payload, "bloomFilter")), store->budget, err);
    if (!bloom)
        return false;
    slice->has_filter = bloom->row_count > 0;
    for (size_t key = slice->base.start; slice->has_filter && key < slice->base.end; key++)
        if (is_in_bucket(cursor, slice, key) &&
            bloom_may_hold(bloom, cursor->request.keys->keys.items[key]))
            (void)arena_push(&cursor->batch_arena, &slice->passed, key);
    shared_release(&bloom->shared);
    return arena_ok(&cursor->batch_arena, err);
}

/* A base file never changes, so its filter holds even if the index lags or is damaged elsewhere. */
static bool narrow_by_filters(struct candidates_cursor *cursor, struct err *err) {
    struct table *table = table_of(cursor);
    const struct table_index *index = usable_index(table, BLOOM_FILTERS_INDEX);
    if (!index)
        return true;
    struct filter_lookup lookup = {.cursor = cursor, .keys = selector_empty(table->store->budget)};
    struct index_query query;
    bool ok = ask_for_filters(&lookup, err) &&
              route_selector(index, &lookup.keys, NULL, &lookup.keys.arena, &query, err) &&
              merge_each(table, &query, try_filter, &lookup, err);
    selector_free(&lookup.keys);
    if (ok || !err_is_unreadable(err))
        return ok;
    err_clear(err);
    return true;
}

/* The cursor */

static bool narrow_batch(struct candidates_cursor *cursor, struct err *err) {
    const struct file_slices *batch = &cursor->files.slices;
    struct table *table = table_of(cursor);
    uint32_t buckets = cursor->request.buckets;
    arena_free(&cursor->batch_arena);
    cursor->next_slice = 0;
    if (batch->count == 0)
        return true;
    cursor->slices = arena_alloc(&cursor->batch_arena, batch->count, sizeof *cursor->slices);
    bool ok = arena_ok(&cursor->batch_arena, err) &&
              store_allow_work(table->store, batch->count * cursor->request.keys->keys.count, err);
    for (size_t i = 0; ok && buckets > 0 && i < batch->count; i++)
        ok = bucket_of_group(batch->items[i].file_id, buckets, &cursor->slices[i].bucket, err);
    struct stats_lookup lookup = {.table = table, .arena.budget = table->store->budget};
    ok = ok && narrow_by_ranges(cursor, &lookup, err);
    stats_lookup_free(&lookup);
    return ok && narrow_by_filters(cursor, err);
}

static bool hash_keys(struct candidates_cursor *cursor, struct table *table, struct err *err) {
    const struct selector *keys = cursor->request.keys;
    cursor->key_buckets = arena_alloc(&table->arena, keys->keys.count, sizeof *cursor->key_buckets);
    for (size_t i = 0; cursor->key_buckets && i < keys->keys.count; i++)
        cursor->key_buckets[i] =
            buckets_of_key(&table->snapshot->config, keys->keys.items[i], cursor->request.buckets);
    return arena_ok(&table->arena, err);
}

bool candidates_open(struct candidates_cursor *cursor, struct catalog *catalog,
                     const struct candidates_request *request, struct err *err) {
    struct table *table = catalog->table;
    cursor->request = *request;
    cursor->batch_arena.budget = table->store->budget;
    return tally_open(&cursor->tally, request->keys, &table->arena, err) &&
           (request->buckets == 0 || hash_keys(cursor, table, err)) &&
           files_open(&cursor->files, catalog, &request->files, err) &&
           catalog_read_repairs(catalog, err) && narrow_batch(cursor, err);
}

/* The first position from `key` on that is in the range, or NOT_A_KEY. */
static size_t next_within(struct range range, size_t key) {
    key = max_u64(key, range.start);
    return key < range.end ? key : NOT_A_KEY;
}

/* The same for all that a slice's ranges and filter allow. `key` only ever rises. */
static size_t next_allowed(struct slice_keys *slice, size_t key) {
    while (slice->next_passed < slice->passed.count &&
           slice->passed.items[slice->next_passed] < key)
        slice->next_passed++;
    size_t in_base = !slice->has_filter ? next_within(slice->base, key)
                     : slice->next_passed < slice->passed.count
                         ? slice->passed.items[slice->next_passed]
                         : NOT_A_KEY;
    return min_u64(in_base, next_within(slice->logs, key));
}

static const struct located_key *next_of_slice(struct candidates_cursor *cursor) {
    struct slice_keys *slice = &cursor->slices[cursor->next_slice];
    size_t key = next_allowed(slice, cursor->next_key);
    while (key != NOT_A_KEY && !is_in_bucket(cursor, slice, key))
        key = next_allowed(slice, key + 1);
    if (key == NOT_A_KEY) {
        cursor->next_slice++;
        cursor->next_key = 0;
        return NULL;
    }
    cursor->next_key = key + 1;
    cursor->row = (struct located_key){key, &cursor->files.slices.items[cursor->next_slice]};
    tally_mark(&cursor->tally, key);
    return &cursor->row;
}

enum step candidates_next(struct candidates_cursor *cursor, const struct located_key **row,
                          struct err *err) {
    *row = NULL;
    if (cursor->is_past_slices) {
        if (!cursor->request.wants_missing || cursor->next_key == cursor->request.keys->keys.count)
            return STEP_END;
        cursor->row = (struct located_key){cursor->next_key++, NULL};
        *row = cursor->tally.is_found[cursor->row.key] ? NULL : &cursor->row;
        return STEP_MORE;
    }
    if (cursor->next_slice < cursor->files.slices.count) {
        *row = next_of_slice(cursor);
        return STEP_MORE;
    }
    enum step step = files_next_batch(&cursor->files, err);
    cursor->is_past_slices = step == STEP_END;
    return step == STEP_END || (step == STEP_MORE && narrow_batch(cursor, err)) ? STEP_MORE
                                                                                : STEP_FAILED;
}

void candidates_close(struct candidates_cursor *cursor) {
    files_close(&cursor->files);
    arena_free(&cursor->batch_arena);
}
