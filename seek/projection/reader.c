#include "seek/projection/reader.h"

#include "base/cursor.h"
#include "seek/projection/inventory.h"
#include "seek/table/index/merge.h"

/* Records that are found in an order by fields are held, to be put in key order. A filter that
 * finds more than this is served as well by a scan. */
#define MAX_HELD (96 * MIB)
enum { BUDGET_SHARE = 4 };

struct entry {
    struct bytes key, value;
    const struct avro_schema *schema;
};

enum mode {
    STREAMING, /* From the seek. */
    HOLDING,   /* From `held`. */
    ABANDONED, /* From `merge`. */
};

struct stream {
    const struct cover *cover;
    enum mode mode;
    struct {
        ARRAY_OF(struct entry);
    } held;
    size_t next_held;
    bool has_begun;
    struct text last_key; /* That was streamed. */
    struct group_query part;
    struct index_query query;
    struct merge *merge; /* NULL until needed. */
};

struct cover_reader {
    struct table *table;
    struct seek *seek; /* Kept after it has failed, since callers still hold its records. */
    struct {
        ARRAY_OF(struct avro_schema *);
    } schemas; /* Of the merges. */
    struct arena held;
    struct arena arena;
    size_t count;
    struct stream streams[];
};

/* After the seek has failed, turns all streams that still need it to the index's own files. */
static bool recover(struct cover_reader *reader, struct err *err) {
    enum mismatch reason = mismatch_of_failure(err);
    if (reason == MISMATCH_NONE)
        return false;
    /* A read is for all files at once, so the failure can be pinned on one projection only if they
     * are all its own. */
    struct manifest *suspect = reader->streams[0].cover->manifest;
    for (struct stream *stream = reader->streams; stream < reader->streams + reader->count;
         stream++) {
        if (stream->mode == STREAMING)
            stream->mode = ABANDONED;
        if (stream->cover->manifest != suspect)
            suspect = NULL;
    }
    if (suspect && reason == MISMATCH_DAMAGED)
        suspect->damaged = true;
    inventory_spoil(reader->table);
    projection_usage_disable(&reader->table->projections, reason);
    err_clear(err);
    return true;
}

static enum step read_entry(struct cover_reader *reader, const struct stream *stream,
                            struct entry *entry, struct err *err) {
    struct record record;
    enum step step = seek_next(reader->seek, (size_t)(stream - reader->streams), &record, err);
    if (step != STEP_MORE)
        return step;
    const struct manifest *manifest = stream->cover->manifest;
    const struct projected_group *group = stream->cover->group;
    struct cursor value = cursor_over(record.value);
    uint64_t choice = group->schemas.count > 1 ? cursor_varint(&value) : 0;
    if (value.overrun || choice >= group->schemas.count ||
        !sort_key_record_key(record.key, manifest->by.count, &entry->key)) {
        err_record(err, ERR_CORRUPT, "a record of the projection is malformed");
        return STEP_FAILED;
    }
    entry->value = value.rest;
    entry->schema = manifest->schemas.items[group->schemas.items[choice]];
    return STEP_MORE;
}

static int compare_entries(const void *a, const void *b) {
    return bytes_compare(((const struct entry *)a)->key, ((const struct entry *)b)->key);
}

static bool hold_all(struct cover_reader *reader, struct stream *stream, struct err *err) {
    const struct budget *budget = reader->held.budget;
    uint64_t limit = budget ? min_u64(MAX_HELD, budget->limit / BUDGET_SHARE) : MAX_HELD;
    struct entry entry;
    enum step step = STEP_MORE;
    while (reader->held.size <= limit &&
           (step = read_entry(reader, stream, &entry, err)) == STEP_MORE) {
        if (!selector_matches(stream->cover->keys, entry.key))
            continue;
        entry.key = arena_bytes(&reader->held, entry.key);
        entry.value = arena_bytes(&reader->held, entry.value);
        (void)arena_push(&reader->held, &stream->held, entry);
        if (!arena_ok(&reader->held, err))
            return false;
    }
    if (step == STEP_FAILED)
        return false;
    stream->mode = step == STEP_END ? HOLDING : ABANDONED;
    array_sort(&stream->held, compare_entries);
    return true;
}

/* The manifest says how long a tail holds each root index, which saves the second round that a
 * guess would often need. */
static bool open_files(struct cover_reader *reader, struct err *err) {
    const struct projection_store *place = &reader->table->options->projections;
    struct store *store = reader->table->store;
    struct seek_target *targets = arena_alloc(&reader->arena, reader->count, sizeof *targets);
    uint64_t tail_size = 0, usual_tail_size = store->tail_size;
    for (size_t i = 0; i < reader->count; i++) {
        const struct cover *cover = reader->streams[i].cover;
        const struct pinned_file *file = &cover->group->file;
        const char *key = arena_printf(&reader->arena, "%s%s", cover->folder, file->name);
        if (!arena_ok(&reader->arena, err))
            return false;
        struct object *object =
            store_object(store, place->bucket, key, file->etag, file->size, err);
        if (!object)
            return false;
        targets[i] = (struct seek_target){whole_object(object),
                                          cover->sort_keys ? cover->sort_keys : cover->keys};
        tail_size = max_u64(tail_size, cover->group->tail_size);
    }
    store->tail_size = max_u64(tail_size, 4 * KIB);
    reader->seek = seek_new(store, targets, reader->count, IN_KEY_ORDER, err);
    store->tail_size = usual_tail_size;
    return reader->seek != NULL;
}

static bool start(struct cover_reader *reader, struct err *err) {
    struct stream *end = reader->streams + reader->count;
    bool ok = open_files(reader, err);
    for (struct stream *stream = reader->streams; ok && stream < end; stream++)
        ok = !stream->cover->sort_keys || hold_all(reader, stream, err);
    if (!ok)
        return recover(reader, err);
    for (const struct stream *stream = reader->streams; stream < end; stream++)
        if (stream->mode != ABANDONED)
            projection_usage_note(&reader->table->projections, stream->cover->newer.log_count
                                                                   ? PROJECTION_STALE
                                                                   : PROJECTION_USED);
    return true;
}

struct cover_reader *cover_reader_open(struct table *table, const struct cover *const *covers,
                                       size_t count, struct err *err) {
    struct cover_reader *reader = calloc(1, sizeof *reader + count * sizeof *reader->streams);
    if (!reader) {
        (void)err_no_memory(err);
        return NULL;
    }
    reader->table = table;
    reader->count = count;
    reader->held.budget = reader->arena.budget = table->store->budget;
    for (size_t i = 0; i < count; i++)
        reader->streams[i].cover = covers[i];
    if (start(reader, err))
        return reader;
    cover_reader_free(reader);
    return NULL;
}

void cover_reader_free(struct cover_reader *reader) {
    if (!reader)
        return;
    for (size_t i = 0; i < reader->count; i++) {
        merge_free(reader->streams[i].merge);
        text_free(&reader->streams[i].last_key);
    }
    for (size_t i = 0; i < reader->schemas.count; i++)
        avro_schema_release(reader->schemas.items[i]);
    seek_free(reader->seek);
    arena_free(&reader->held);
    arena_free(&reader->arena);
    free(reader);
}

static enum step next_streamed(struct cover_reader *reader, struct stream *stream,
                               struct entry *entry, struct err *err) {
    enum step step = read_entry(reader, stream, entry, err);
    if (step == STEP_END)
        stream->mode = HOLDING; /* Nothing, and no later failure concerns it. */
    if (step != STEP_MORE)
        return step;
    stream->has_begun = true;
    stream->last_key.len = 0;
    text_put(&stream->last_key, entry->key);
    return text_ok(&stream->last_key, err) ? STEP_MORE : STEP_FAILED;
}

static enum step next_held(struct stream *stream, struct entry *entry) {
    if (stream->next_held == stream->held.count)
        return STEP_END;
    *entry = stream->held.items[stream->next_held++];
    return STEP_MORE;
}

static bool keep_schema(struct cover_reader *reader, const struct avro_schema *schema,
                        struct err *err) {
    for (size_t i = 0; i < reader->schemas.count; i++)
        if (reader->schemas.items[i] == schema)
            return true;
    if (!arena_push(&reader->arena, &reader->schemas, (struct avro_schema *)schema))
        return arena_ok(&reader->arena, err);
    avro_schema_retain((struct avro_schema *)schema);
    return true;
}

static enum step next_merged(struct cover_reader *reader, struct stream *stream,
                             struct entry *entry, struct err *err) {
    if (!stream->merge) {
        stream->part = (struct group_query){&stream->cover->covered, stream->cover->keys};
        stream->query = (struct index_query){
            .index = stream->cover->index, .groups = {&stream->part, 1, 1}, .unprojected = true};
        stream->merge = merge_start(reader->table, &stream->query, err);
        if (!stream->merge)
            return STEP_FAILED;
    }
    struct merged_record record;
    enum step step;
    do
        step = merge_next(stream->merge, &record, err);
    while (step == STEP_MORE && stream->has_begun &&
           bytes_compare(record.key, text_bytes(&stream->last_key)) <= 0);
    if (step != STEP_MORE)
        return step;
    *entry = (struct entry){record.key, record.value, record.schema};
    /* The merge lets go of its schemas when it ends, and the caller may need one after that. */
    return keep_schema(reader, record.schema, err) ? STEP_MORE : STEP_FAILED;
}

enum step cover_reader_next(struct cover_reader *reader, size_t cover, struct record *record,
                            const struct avro_schema **schema, struct err *err) {
    struct stream *stream = &reader->streams[cover];
    struct entry entry = {0};
    enum step step = STEP_END;
    if (stream->mode == HOLDING)
        step = next_held(stream, &entry);
    else if (stream->mode == STREAMING)
        step = next_streamed(reader, stream, &entry, err);
    if (step == STEP_FAILED && !recover(reader, err))
        return STEP_FAILED;
    if (stream->mode == ABANDONED)
        step = next_merged(reader, stream, &entry, err);
    *record = (struct record){entry.key, entry.value, NOT_A_KEY};
    *schema = entry.schema;
    return step;
}
