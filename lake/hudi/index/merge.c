#include "lake/hudi/index/merge.h"

#include "base/escape.h"
#include "lake/hudi/index/fold.h"
#include "lake/hudi/index/lost_files.h"
#include "lake/hudi/index/sources.h"

/* Each source of a batch holds a decoded block, which is Hudi's 1 MiB unless the file is smaller.
 */
#define BATCH_MEMORY (96 * MIB)
#define USUAL_BLOCK_MEMORY (3 * MIB / 2)
enum { USUAL_COMPRESSION = 4, WORK_PER_ENTRY = 64 };

/* One stored record of the current key. */
struct record_version {
    size_t offset, length; /* In the merge's `held`. */
    const struct avro_schema *schema;
};

struct merge {
    struct table *table;
    const struct index_query *query;
    bool newest_wins;        /* Without a look inside. */
    struct sources *sources; /* For each group of the query. */
    size_t batch_start, batch_end;
    struct source_heap heap;

    struct text held; /* The current key, then its versions. */
    size_t key_length;
    size_t group; /* Of the current key, within the batch. */
    struct {
        ARRAY_OF(struct record_version);
    } versions;
    struct text combined;
    struct merged_record record;
    struct avro_value *tree; /* Of the record, once decoded. */
    struct arena trees;
    struct arena arena;
};

struct merge *merge_start(struct table *table, const struct index_query *query, struct err *err) {
    struct budget *budget = table->store->budget;
    struct merge *merge = calloc(1, sizeof *merge);
    if (!merge) {
        (void)err_no_memory(err);
        return NULL;
    }
    merge->table = table;
    merge->query = query;
    merge->newest_wins = bytes_is(query->index->name, RECORD_INDEX);
    merge->held.budget = merge->combined.budget = budget;
    merge->trees.budget = merge->arena.budget = budget;
    merge->sources = arena_alloc(&merge->arena, query->groups.count, sizeof *merge->sources);
    if (arena_ok(&merge->arena, err) && lost_files_expect(table, query->index, err) &&
        sources_choose(table, query, &merge->arena, merge->sources, err) &&
        lost_files_check(table, query->index, err))
        return merge;
    merge_free(merge);
    return NULL;
}

void merge_free(struct merge *merge) {
    if (!merge)
        return;
    source_heap_close(&merge->heap);
    text_free(&merge->held);
    text_free(&merge->combined);
    arena_free(&merge->trees);
    arena_free(&merge->arena);
    free(merge);
}

/* Estimated from the slice's own files even if a projection replaces them, so that the batches, and
 * with them the order of the records, are the same with and without projections. */
static uint64_t memory_to_read(const struct merge *merge, size_t group) {
    const struct file_slice *slice = merge->query->groups.items[group].slice;
    uint64_t memory = 0;
    for (size_t i = 0; i < slice_file_count(slice); i++) {
        uint64_t size = min_u64(slice_file(slice, i)->size, USUAL_BLOCK_MEMORY);
        memory += min_u64(USUAL_COMPRESSION * size, USUAL_BLOCK_MEMORY);
    }
    return memory;
}

static bool open_next_batch(struct merge *merge, struct err *err) {
    source_heap_close(&merge->heap);
    merge->batch_start = merge->batch_end;
    merge->key_length = merge->group = 0;
    uint64_t memory = memory_to_read(merge, merge->batch_end++);
    while (merge->batch_end < merge->query->groups.count &&
           (memory += memory_to_read(merge, merge->batch_end)) <= BATCH_MEMORY)
        merge->batch_end++;
    return source_heap_open(&merge->heap, merge->table, &merge->sources[merge->batch_start],
                            merge->batch_end - merge->batch_start, err);
}

static bool hold_entry(struct merge *merge, struct source_cursor *cursor, struct err *err) {
    if (cursor->deletes || merge->newest_wins)
        merge->versions.count = 0;
    if (cursor->deletes)
        return true;
    struct bytes value = cursor->record.value;
    struct record_version version = {merge->held.len, value.len,
                                     source_heap_schema(&merge->heap, cursor, err)};
    text_put(&merge->held, value);
    return version.schema &&
           (arena_push(&merge->arena, &merge->versions, version) || arena_ok(&merge->arena, err));
}

static struct bytes current_key(const struct merge *merge) {
    return bytes_head(text_bytes(&merge->held), merge->key_length);
}

/* Takes all entries of the next key, and keeps the versions that follow its last deletion. */
static bool gather_versions(struct merge *merge, struct err *err) {
    struct source_cursor *cursor = source_heap_front(&merge->heap);
    size_t group = merge->group = cursor->group;
    merge->key_length = cursor->record.key.len;
    merge->held.len = merge->versions.count = 0;
    text_put(&merge->held, cursor->record.key);
    do {
        if (!store_allow_work(merge->table->store, WORK_PER_ENTRY + cursor->record.value.len,
                              err) ||
            !hold_entry(merge, cursor, err) || !text_ok(&merge->held, err) ||
            !source_heap_advance(&merge->heap, err))
            return false;
        cursor = source_heap_front(&merge->heap);
        merge->record.key = current_key(merge);
    } while (cursor && cursor->group == group &&
             bytes_equal(cursor->record.key, merge->record.key));
    merge->record.group = merge->query->groups.items[merge->batch_start + group].slice;
    return true;
}

static struct bytes datum_of(const struct merge *merge, const struct record_version *version) {
    return bytes_head(bytes_skip(text_bytes(&merge->held), version->offset), version->length);
}

/* Returns the trees of all versions, and leaves the newest in `tree`. */
static struct avro_value *decode_versions(struct merge *merge, struct err *err) {
    size_t count = merge->versions.count;
    struct avro_value *trees = arena_alloc(&merge->trees, count, sizeof *trees);
    bool ok = arena_ok(&merge->trees, err);
    for (size_t i = 0; ok && i < count; i++) {
        const struct record_version *version = &merge->versions.items[i];
        ok = avro_decode(version->schema->root, datum_of(merge, version), &merge->trees, &trees[i],
                         err) ||
             err_wrap(err, "the record %s of the index %s", quoted(merge->record.key).text,
                      quoted(merge->query->index->name).text);
    }
    merge->tree = ok ? &trees[count - 1] : NULL;
    return ok ? trees : NULL;
}

/* Makes the record from the versions. STEP_END if they delete it. */
static enum step resolve(struct merge *merge, struct err *err) {
    if (merge->versions.count == 0)
        return STEP_END;
    const struct record_version *newest = &merge->versions.items[merge->versions.count - 1];
    merge->record.value = datum_of(merge, newest);
    merge->record.schema = newest->schema;
    if (merge->newest_wins)
        return STEP_MORE;
    struct avro_value *trees = decode_versions(merge, err);
    if (!trees)
        return STEP_FAILED;
    enum folded folded = fold_versions(trees, merge->versions.count, &merge->trees);
    if (!arena_ok(&merge->trees, err))
        return STEP_FAILED;
    if (folded == FOLDED_COMBINED) {
        merge->combined.len = 0;
        if (!avro_encode(newest->schema->root, merge->tree, &merge->combined, err))
            return STEP_FAILED;
        merge->record.value = text_bytes(&merge->combined);
    }
    return folded == FOLDED_DELETED ? STEP_END : STEP_MORE;
}

static bool is_before_current_key(const struct merge *merge, const struct source_cursor *cursor) {
    int order = bytes_compare(cursor->record.key, current_key(merge));
    return order ? order < 0 : cursor->group < merge->group;
}

/* Opens the batch again with other sources, and passes over what it has already given. */
static bool retreat(struct merge *merge, struct err *err) {
    struct projection_usage *projections = &merge->table->projections;
    struct index_query query = *merge->query;
    query.groups.items += merge->batch_start;
    query.groups.count = merge->batch_end - merge->batch_start;
    query.where = NULL;
    query.unprojected = projections->retreat == RETREAT_TO_OWN_FILES;
    projections->retreat = RETREAT_NONE;
    err_clear(err);

    source_heap_close(&merge->heap);
    struct sources *sources = &merge->sources[merge->batch_start];
    memset(sources, 0, query.groups.count * sizeof *sources);
    bool ok = sources_choose(merge->table, &query, &merge->arena, sources, err) &&
              source_heap_open(&merge->heap, merge->table, sources, query.groups.count, err);
    while (ok && source_heap_front(&merge->heap) &&
           is_before_current_key(merge, source_heap_front(&merge->heap)))
        ok = store_allow_work(merge->table->store, WORK_PER_ENTRY, err) &&
             source_heap_advance(&merge->heap, err);
    return ok;
}

enum step merge_next(struct merge *merge, struct merged_record *record, struct err *err) {
    enum step step = STEP_END;
    while (step == STEP_END) {
        arena_clear(&merge->trees);
        merge->tree = NULL;
        if (source_heap_front(&merge->heap))
            step = gather_versions(merge, err) ? resolve(merge, err) : STEP_FAILED;
        else if (merge->batch_end == merge->query->groups.count)
            return STEP_END;
        else if (!open_next_batch(merge, err))
            step = STEP_FAILED;
        while (step == STEP_FAILED && merge->table->projections.retreat)
            step = retreat(merge, err) ? STEP_END : STEP_FAILED;
    }
    *record = merge->record;
    return step;
}

const struct avro_value *merge_value(struct merge *merge, struct err *err) {
    if (!merge->tree)
        decode_versions(merge, err);
    return merge->tree;
}

bool merge_each(struct table *table, const struct index_query *query, record_visitor *visit,
                void *context, struct err *err) {
    struct merge *merge = merge_start(table, query, err);
    struct merged_record record;
    enum step step = merge ? STEP_MORE : STEP_FAILED;
    while (step == STEP_MORE && (step = merge_next(merge, &record, err)) == STEP_MORE) {
        const struct avro_value *value = merge_value(merge, err);
        if (!value || !visit(context, record.key, value, err))
            step = STEP_FAILED;
    }
    merge_free(merge);
    return step == STEP_END;
}
