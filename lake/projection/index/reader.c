#include "lake/projection/index/reader.h"

#include "base/cursor.h"
#include "lake/projection/inventory.h"

/* Records that are found in an order by fields are held, to be put in key order. A filter that
 * finds more than this is served as well by a scan. */
#define MAX_HELD (96 * MIB)
enum { BUDGET_SHARE = 4 };

struct entry {
    struct bytes key, value;
    const struct avro_schema *schema;
};

struct stream {
    const struct cover *cover;
    struct {
        ARRAY_OF(struct entry);
    } held; /* Only in an order by fields. */
    size_t next_held;
};

struct cover_reader {
    struct table *table;
    struct seek *seek; /* Its targets are the streams. */
    struct arena arena;
    size_t count;
    struct stream streams[];
};

static void note_failure(struct cover_reader *reader, const struct err *err) {
    struct projection_usage *usage = &reader->table->projections;
    enum mismatch reason = mismatch_of_failure(err);
    if (reason == MISMATCH_NONE || usage->retreat)
        return;
    /* One read covers all files and does not say which one failed. So a projection is marked as
     * damaged only if all of those files are its own. */
    struct manifest *manifest = reader->streams[0].cover->manifest;
    size_t own = 0;
    for (size_t i = 0; i < reader->count; i++)
        own += reader->streams[i].cover->manifest == manifest;
    if (own == reader->count && reason == MISMATCH_DAMAGED)
        manifest->damaged = true;
    inventory_spoil(usage);
    projection_usage_disable(usage, reason);
    usage->retreat = RETREAT_TO_OWN_FILES;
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
    struct arena *arena = &reader->arena;
    uint64_t limit =
        min_u64(MAX_HELD, arena->budget ? arena->budget->limit / BUDGET_SHARE : MAX_HELD);
    struct entry entry;
    enum step step;
    while ((step = read_entry(reader, stream, &entry, err)) == STEP_MORE) {
        if (!selector_matches(stream->cover->keys, entry.key))
            continue;
        entry.key = arena_bytes(arena, entry.key);
        entry.value = arena_bytes(arena, entry.value);
        (void)arena_push(arena, &stream->held, entry);
        if (arena->failed || arena->size > limit) {
            reader->table->projections.retreat = RETREAT_TO_KEY_ORDER;
            return err_set(err, ERR_LIMIT, "too many records match to put them in key order");
        }
    }
    array_sort(&stream->held, compare_entries);
    return step == STEP_END;
}

static bool open_files(struct cover_reader *reader, struct err *err) {
    struct group_selection *selections =
        arena_alloc(&reader->arena, reader->count, sizeof *selections);
    if (!arena_ok(&reader->arena, err))
        return false;
    for (size_t i = 0; i < reader->count; i++) {
        const struct cover *cover = reader->streams[i].cover;
        selections[i] = (struct group_selection){cover->folder, cover->group,
                                                 cover->sort_keys ? cover->sort_keys : cover->keys};
    }
    reader->seek = seek_in_groups(reader->table->store, reader->table->options->projections.bucket,
                                  selections, reader->count, &reader->arena, err);
    return reader->seek != NULL;
}

static bool start(struct cover_reader *reader, struct err *err) {
    struct stream *end = reader->streams + reader->count;
    bool ok = open_files(reader, err);
    for (struct stream *stream = reader->streams; ok && stream < end; stream++)
        ok = !stream->cover->sort_keys || hold_all(reader, stream, err);
    for (const struct stream *stream = reader->streams; ok && stream < end; stream++) {
        bool is_behind = stream->cover->newer.log_count > 0;
        projection_usage_note(&reader->table->projections,
                              is_behind ? PROJECTION_STALE : PROJECTION_USED);
    }
    return ok;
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
    reader->arena.budget = table->store->budget;
    for (size_t i = 0; i < count; i++)
        reader->streams[i].cover = covers[i];
    if (start(reader, err))
        return reader;
    note_failure(reader, err);
    cover_reader_free(reader);
    return NULL;
}

void cover_reader_free(struct cover_reader *reader) {
    if (!reader)
        return;
    seek_free(reader->seek);
    arena_free(&reader->arena);
    free(reader);
}

static enum step next_held(struct stream *stream, struct entry *entry) {
    if (stream->next_held == stream->held.count)
        return STEP_END;
    *entry = stream->held.items[stream->next_held++];
    return STEP_MORE;
}

enum step cover_reader_next(struct cover_reader *reader, size_t cover, struct record *record,
                            const struct avro_schema **schema, struct err *err) {
    struct stream *stream = &reader->streams[cover];
    struct entry entry = {0};
    enum step step = stream->cover->sort_keys ? next_held(stream, &entry)
                                              : read_entry(reader, stream, &entry, err);
    if (step == STEP_FAILED)
        note_failure(reader, err);
    *record = (struct record){entry.key, entry.value, NOT_A_KEY};
    *schema = entry.schema;
    return step;
}
