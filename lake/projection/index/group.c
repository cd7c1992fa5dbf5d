#include "lake/projection/index/group.h"

#include "base/escape.h"
#include "lake/projection/sorter.h"
#include "lake/hudi/index/log_file.h"
#include "lake/hudi/index/merge.h"
#include "lake/hudi/index/record_fields.h"
#include "lake/hudi/index/sources.h"
#include "proxy/storage/scratch.h"
#include "seek/hfile/writer.h"

/* A block of record index entries compresses to about 4 KiB. The index stays at one level, and so
 * comes with the file's tail, up to some ten million of those entries. */
#define BLOCK_SIZE (12 * KIB)
#define INDEX_BLOCK_SIZE (4 * MIB)

struct writing {
    struct project *project;
    struct manifest *manifest;
    struct projected_group *group;
    struct file_slice slice; /* Without the logs of writes that are still under way. */
    struct group_query part;
    struct index_query query;
    struct hfile_writer *writer;
    struct sorter *sorter; /* NULL in key order. */
    struct text key, value;
    const struct avro_schema *last_schema;
    size_t last_choice;
    struct arena arena;
    struct err *err;
};

/* Describing the sources */

static struct pinned_file pin(const struct table_file *file, struct arena *arena) {
    return (struct pinned_file){arena_string(arena, file->name),
                                arena_string(arena, bytes_str(file->etag)), file->size};
}

/* From version 8 a log has one writer. Left out now, it can go on top once that commits. */
static bool choose_files(struct writing *w, const struct file_slice *slice) {
    const struct snapshot *snapshot = w->project->table.snapshot;
    struct arena *kept = &w->manifest->arena;
    struct table_files logs = {0};
    for (size_t i = 0; i < slice->log_count; i++) {
        const struct table_file *log = &slice->logs[i];
        if ((snapshot->config.version == 6 || snapshot_applies(snapshot, log->time)) &&
            arena_push(&w->arena, &logs, *log))
            (void)arena_push(kept, &w->group->logs, pin(log, kept));
    }
    w->slice = *slice;
    w->slice.logs = logs.items;
    w->slice.log_count = logs.count;
    w->group->id = arena_string(kept, slice->file_id);
    if (slice->base)
        w->group->base = pin(slice->base, kept);
    return arena_ok(&w->arena, w->err) && arena_ok(kept, w->err);
}

static void note_instants(struct writing *w, const struct log_file *log) {
    for (size_t i = 0; i < log->blocks.count; i++) {
        const struct log_block *block = &log->blocks.items[i];
        if (block->kind == BLOCK_ROLLBACK || block->instant.len == 0)
            continue;
        bool applies = snapshot_applies(w->project->table.snapshot, block->instant);
        names_add_copy(applies ? &w->group->applied : &w->group->skipped, &w->manifest->arena,
                       block->instant, w->err);
    }
}

static bool describe_instants(struct writing *w) {
    struct table *table = &w->project->table;
    size_t count = w->slice.log_count;
    struct object **objects = arena_alloc(&w->arena, count, sizeof *objects);
    struct log_file **logs = arena_alloc(&w->arena, count, sizeof *logs);
    bool ok = arena_ok(&w->arena, w->err);
    for (size_t i = 0; ok && i < count; i++) {
        objects[i] = table_index_object(table, w->query.index, &w->slice.logs[i], w->err);
        ok = objects[i] != NULL;
    }
    if (!ok || !log_files_read(table, objects, count, logs, w->err))
        return false;
    for (size_t i = 0; i < count; i++)
        note_instants(w, logs[i]);
    log_files_release(logs, count);
    names_sort(&w->group->applied);
    names_sort(&w->group->skipped);
    return arena_ok(&w->manifest->arena, w->err);
}

/* Where the manifest's schema at `position` is among the group's, or their count. */
static size_t choice_of(const struct projected_group *group, size_t position) {
    size_t choice = 0;
    while (choice < group->schemas.count && group->schemas.items[choice] != position)
        choice++;
    return choice;
}

static bool add_schema(struct writing *w, const struct hfile *file) {
    struct bytes text;
    size_t position;
    if (!hfile_info(file, "schema", &text))
        return true; /* The merge objects if the file has records. */
    if (!manifest_add_schema(w->manifest, text, &position, w->err))
        return false;
    if (choice_of(w->group, position) == w->group->schemas.count)
        (void)arena_push(&w->manifest->arena, &w->group->schemas, position);
    return arena_ok(&w->manifest->arena, w->err);
}

/* Records keep the schema that they were written with, or answers would gain or lose fields. */
static bool describe_schemas(struct writing *w) {
    struct table *table = &w->project->table;
    struct sources sources = {0};
    if (!sources_choose(table, &w->query, &w->arena, &sources, w->err))
        return false;
    struct hfile_window *windows = arena_alloc(&w->arena, sources.count, sizeof *windows);
    struct hfile **files = arena_alloc(&w->arena, sources.count, sizeof *files);
    if (!arena_ok(&w->arena, w->err))
        return false;
    size_t count = 0;
    for (size_t i = 0; i < sources.count; i++)
        if (sources.items[i].kind == SOURCE_HFILE)
            windows[count++] = sources.items[i].window;
    bool ok = count == 0 || hfile_open(table->store, windows, count, files, w->err);
    for (size_t i = 0; i < count; i++) {
        ok = ok && add_schema(w, files[i]);
        hfile_release(files[i]);
    }
    return ok;
}

/* Writing the records */

static struct bytes stored_value(struct writing *w, const struct merged_record *record) {
    if (w->group->schemas.count == 1)
        return record->value;
    if (record->schema != w->last_schema)
        w->last_choice =
            choice_of(w->group, manifest_find_schema(w->manifest, record->schema->text));
    w->last_schema = record->schema;
    w->value.len = 0;
    text_varint(&w->value, w->last_choice);
    text_put(&w->value, record->value);
    return text_bytes(&w->value);
}

static bool make_sort_key(struct writing *w, struct merge *merge, struct bytes key) {
    const struct names *by = &w->project->by;
    struct record_fields fields = {.key = key, .record = merge_value(merge, w->err)};
    if (!fields.record)
        return false;
    w->key.len = 0;
    for (size_t i = 0; i < by->count; i++) {
        struct value value = record_field(&fields, by->items[i]);
        w->group->tags[i] |= 1U << sort_key_put(&w->key, &value);
    }
    text_put(&w->key, key);
    return text_ok(&w->key, w->err) &&
           (w->key.len <= MAX_KEY_SIZE ||
            err_set(w->err, ERR_LIMIT,
                    "the record %s and its --by fields take more than %d bytes: use shorter fields",
                    quoted(key).text, MAX_KEY_SIZE));
}

static bool add_record(struct writing *w, struct merge *merge, const struct merged_record *record) {
    struct bytes value = stored_value(w, record);
    w->group->records++;
    if (!text_ok(&w->value, w->err))
        return false;
    if (!w->sorter)
        return hfile_writer_add(w->writer, record->key, value, w->err);
    return make_sort_key(w, merge, record->key) &&
           sorter_add(w->sorter, text_bytes(&w->key), value, w->err);
}

static bool add_merged(struct writing *w) {
    struct merge *merge = merge_start(&w->project->table, &w->query, w->err);
    struct merged_record record;
    enum step step = merge ? STEP_MORE : STEP_FAILED;
    while (step == STEP_MORE && (step = merge_next(merge, &record, w->err)) == STEP_MORE)
        step = add_record(w, merge, &record) ? STEP_MORE : STEP_FAILED;
    merge_free(merge);
    return step == STEP_END;
}

static bool add_sorted(struct writing *w) {
    w->sorter = sorter_new(w->project->sort_memory, w->err);
    bool ok = w->sorter && add_merged(w) && sorter_finish(w->sorter, w->err);
    struct bytes key, value;
    enum step step = ok ? STEP_MORE : STEP_FAILED;
    while (step == STEP_MORE && (step = sorter_next(w->sorter, &key, &value, w->err)) == STEP_MORE)
        step = hfile_writer_add(w->writer, key, value, w->err) ? STEP_MORE : STEP_FAILED;
    sorter_free(w->sorter);
    return step == STEP_END;
}

static bool write_to_scratch(void *file, struct bytes bytes, struct err *err) {
    return scratch_write(file, bytes, err);
}

static bool write_file(struct writing *w, FILE *out) {
    struct projected_group *group = w->group;
    struct hfile_options options = {
        .codec = CODEC_ZSTD, .block_size = BLOCK_SIZE, .index_block_size = INDEX_BLOCK_SIZE};
    if (group->schemas.count == 1)
        options.schema = w->manifest->schemas.items[group->schemas.items[0]]->text;
    w->writer = hfile_writer_new(&options, (struct sink){write_to_scratch, out}, w->err);
    if (!w->writer || !(w->project->by.count > 0 ? add_sorted(w) : add_merged(w)))
        return false;
    uint64_t before_tail = hfile_writer_size(w->writer);
    if (!hfile_writer_finish(w->writer, w->err))
        return false;
    group->file.size = hfile_writer_size(w->writer);
    group->tail_size = group->file.size - before_tail;
    return true;
}

bool group_write(struct project *project, const struct table_index *index,
                 const struct file_slice *slice, struct manifest *manifest, FILE *out,
                 struct projected_group *group, struct err *err) {
    *group = (struct projected_group){0};
    struct writing w = {.project = project, .manifest = manifest, .group = group, .err = err};
    w.part = (struct group_query){&w.slice, selector_everything()};
    w.query = (struct index_query){
        .index = index, .groups = {&w.part, 1, 1}, .must_be_complete = true, .unprojected = true};
    bool ok = choose_files(&w, slice) && describe_instants(&w) && describe_schemas(&w) &&
              write_file(&w, out);
    hfile_writer_free(w.writer);
    text_free(&w.key);
    text_free(&w.value);
    arena_free(&w.arena);
    return ok;
}
