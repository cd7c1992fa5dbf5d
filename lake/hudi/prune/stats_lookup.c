#include "lake/hudi/prune/stats_lookup.h"

#include "lake/hudi/index/keys.h"
#include "lake/hudi/index/merge.h"
#include "lake/hudi/index/stats.h"
#include "lake/hudi/paths.h"
#include "lake/hudi/prune/trust.h"

enum { WORK_PER_KEY = 256 };

struct stats_request {
    struct bytes key;
    const struct column *column;
    size_t result;
    enum stats_origin origin;
    bool is_other_column; /* The file is from when the name meant another column. */
};

static void describe_file(struct stats_request *request, struct bytes name) {
    struct table_file file;
    bool is_hudis = table_file_parse(name, 0, &file);
    request->origin = name.len == 0 ? STATS_OF_PARTITION
                      : !is_hudis   ? STATS_OF_EXTERNAL_FILE
                      : file.is_log ? STATS_OF_LOG
                                    : STATS_OF_BASE_FILE;
    request->is_other_column =
        bytes_compare(is_hudis ? file.time : BYTES(""), request->column->named_since) < 0;
}

bool stats_lookup_ask(struct stats_lookup *lookup, const struct column *column,
                      struct bytes partition, struct bytes file, struct err *err) {
    struct text *key = &lookup->key;
    key->len = 0;
    key_put_name_hash(key, column->name);
    key_put_name_hash(key, partition_to_key(partition));
    if (file.len)
        key_put_file_hash(key, file);
    struct stats_request request = {.key = arena_bytes(&lookup->arena, text_bytes(key)),
                                    .column = column,
                                    .result = lookup->requests.count};
    describe_file(&request, file);
    (void)arena_push(&lookup->arena, &lookup->requests, request);
    return text_ok(key, err) && arena_ok(&lookup->arena, err) &&
           store_allow_work(lookup->table->store, WORK_PER_KEY, err);
}

static struct value copy_bound(struct value bound, struct arena *arena) {
    if (bound.kind == VALUE_STRING || bound.kind == VALUE_BYTES || bound.kind == VALUE_DECIMAL)
        bound.bytes = arena_bytes(arena, bound.bytes);
    return bound;
}

static int compare_requests(const void *a, const void *b) {
    return bytes_compare(((const struct stats_request *)a)->key,
                         ((const struct stats_request *)b)->key);
}

static bool take_stats(void *context, struct bytes key, const struct avro_value *record,
                       struct err *err) {
    struct stats_lookup *lookup = context;
    struct stats_request wanted = {.key = key};
    const struct stats_request *request = bsearch(
        &wanted, lookup->requests.items, lookup->requests.count, sizeof wanted, compare_requests);
    struct column_stats stats =
        trusted_stats(stats_payload(record), request->column, request->origin);
    stats.min = copy_bound(stats.min, &lookup->arena);
    stats.max = copy_bound(stats.max, &lookup->arena);
    /* A filter may name a column twice, in two spellings. */
    while (request > lookup->requests.items && compare_requests(request - 1, &wanted) == 0)
        request--;
    const struct stats_request *end = lookup->requests.items + lookup->requests.count;
    for (; request < end && compare_requests(request, &wanted) == 0; request++)
        lookup->results[request->result] = stats;
    return arena_ok(&lookup->arena, err);
}

static void forget_results(struct stats_lookup *lookup) {
    for (size_t i = 0; i < lookup->requests.count; i++)
        lookup->results[i] = column_stats_unknown();
}

bool stats_lookup_run(struct stats_lookup *lookup, const struct table_index *index,
                      struct err *err) {
    lookup->results = arena_alloc(&lookup->arena, lookup->requests.count, sizeof *lookup->results);
    if (!arena_ok(&lookup->arena, err))
        return false;
    forget_results(lookup);
    if (!index || lookup->requests.count == 0)
        return true;
    array_sort(&lookup->requests, compare_requests);
    struct selector keys = selector_empty(lookup->arena.budget);
    struct index_query query;
    bool ok = true;
    for (size_t i = 0; ok && i < lookup->requests.count; i++)
        if (!lookup->requests.items[i].is_other_column)
            ok = selector_add_key(&keys, lookup->requests.items[i].key, err);
    selector_seal(&keys);
    ok = ok && route_selector(index, &keys, NULL, &keys.arena, &query, err) &&
         merge_each(lookup->table, &query, take_stats, lookup, err);
    selector_free(&keys);
    if (ok || !err_is_unreadable(err))
        return ok;
    err_clear(err);
    forget_results(lookup);
    return true;
}

void stats_lookup_free(struct stats_lookup *lookup) {
    text_free(&lookup->key);
    arena_free(&lookup->arena);
}

struct hashed_partition {
    char hash[NAME_HASH_SIZE];
    struct bytes name;
};

static int compare_hashes(const void *left, const void *right) {
    const struct hashed_partition *a = left, *b = right;
    int order = memcmp(a->hash, b->hash, sizeof a->hash);
    return order ? order : bytes_compare(a->name, b->name);
}

bool stats_sort_partitions(struct names *partitions, struct budget *budget, struct err *err) {
    struct arena arena = {.budget = budget};
    struct text hash = {0};
    struct hashed_partition *hashed = arena_alloc(&arena, partitions->count, sizeof *hashed);
    for (size_t i = 0; hashed && i < partitions->count && !hash.failed; i++) {
        hash.len = 0;
        key_put_name_hash(&hash, partition_to_key(partitions->items[i]));
        memcpy(hashed[i].hash, text_str(&hash), min_u64(hash.len, NAME_HASH_SIZE));
        hashed[i].name = partitions->items[i];
    }
    bool ok = arena_ok(&arena, err) && text_ok(&hash, err);
    if (ok && hashed) {
        qsort(hashed, partitions->count, sizeof *hashed, compare_hashes);
        for (size_t i = 0; i < partitions->count; i++)
            partitions->items[i] = hashed[i].name;
    }
    text_free(&hash);
    arena_free(&arena);
    return ok;
}
