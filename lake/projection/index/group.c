#include "lake/projection/index/group.h"

#include "base/escape.h"
#include "lake/hudi/index/log_file.h"
#include "lake/hudi/index/merge.h"
#include "lake/hudi/index/record_fields.h"
#include "lake/hudi/index/sources.h"
#include "lake/projection/sorter.h"

struct index_group_writer {
    struct build *build;
    struct table *table;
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

/* From table version 8 a log has one writer. The log of a write that is still under way is left
 * out, so that requests can apply it on top once that write commits. */
static bool choose_files(struct index_group_writer *w, const struct file_slice *slice) {
    const struct snapshot *snapshot = w->table->snapshot;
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

static void note_instants(struct index_group_writer *w, const struct log_file *log) {
    for (size_t i = 0; i < log->blocks.count; i++) {
        const struct log_block *block = &log->blocks.items[i];
        if (block->kind == BLOCK_ROLLBACK || block->instant.len == 0)
            continue;
        bool applies = snapshot_applies(w->table->snapshot, block->instant);
        names_add_copy(applies ? &w->group->applied : &w->group->skipped, &w->manifest->arena,
                       block->instant, w->err);
    }
}

static bool describe_instants(struct index_group_writer *w) {
    struct table *table = w->table;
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

static bool add_schema(struct index_group_writer *w, const struct hfile *file) {
    struct bytes text;
    size_t position;
    if (!hfile_info(file, "schema", &text))
        return true; /* If it has records, the merge will refuse it. */
    if (!manifest_add_schema(w->manifest, text, &position, w->err))
        return false;
    if (choice_of(w->group, position) == w->group->schemas.count)
        (void)arena_push(&w->manifest->arena, &w->group->schemas, position);
    return arena_ok(&w->manifest->arena, w->err);
}

/* Records keep the schema that they were written with, or answers would gain or lose fields. */
static bool describe_schemas(struct index_group_writer *w) {
    struct table *table = w->table;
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

static struct bytes stored_value(struct index_group_writer *w, const struct merged_record *record) {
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

static bool make_sort_key(struct index_group_writer *w, struct merge *merge, struct bytes key) {
    const struct names *by = &w->build->project->spec->by;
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

static bool add_record(struct index_group_writer *w, struct merge *merge,
                       const struct merged_record *record) {
    struct bytes value = stored_value(w, record);
    if (!text_ok(&w->value, w->err) ||
        (++w->group->records % RECORDS_A_REPORT == 0 && !build_carry_on(w->build, w->err)))
        return false;
    if (!w->sorter)
        return hfile_writer_add(w->writer, record->key, value, w->err);
    return make_sort_key(w, merge, record->key) &&
           sorter_add(w->sorter, text_bytes(&w->key), value, w->err);
}

static bool add_merged(struct index_group_writer *w) {
    struct merge *merge = merge_start(w->table, &w->query, w->err);
    struct merged_record record;
    enum step step = merge ? STEP_MORE : STEP_FAILED;
    while (step == STEP_MORE && (step = merge_next(merge, &record, w->err)) == STEP_MORE)
        step = add_record(w, merge, &record) ? STEP_MORE : STEP_FAILED;
    merge_free(merge);
    return step == STEP_END;
}

static bool add_sorted(struct index_group_writer *w) {
    w->sorter = sorter_new(w->build->project->workspace->scratch,
                           w->build->project->spec->sort_memory, NULL, w->err);
    bool ok = w->sorter && add_merged(w) && sorter_finish(w->sorter, w->err);
    struct bytes key, value;
    enum step step = ok ? STEP_MORE : STEP_FAILED;
    while (step == STEP_MORE && (step = sorter_next(w->sorter, &key, &value, w->err)) == STEP_MORE)
        step = hfile_writer_add(w->writer, key, value, w->err) ? STEP_MORE : STEP_FAILED;
    sorter_free(w->sorter);
    return step == STEP_END;
}

static bool fill_file(void *context, struct hfile_writer *writer, struct err *err) {
    struct index_group_writer *w = context;
    assert(err == w->err);
    w->writer = writer;
    return w->build->project->spec->by.count > 0 ? add_sorted(w) : add_merged(w);
}

bool index_group_write(struct build *build, struct table *table, const struct table_index *index,
                       const struct file_slice *slice, struct err *err) {
    struct projected_group group = {0};
    struct index_group_writer w = {build, table, build->manifest, &group, .err = err};
    w.part = (struct group_query){&w.slice, selector_everything()};
    w.query = (struct index_query){
        .index = index, .groups = {&w.part, 1, 1}, .must_be_complete = true, .unprojected = true};
    bool ok = choose_files(&w, slice) && describe_instants(&w) && describe_schemas(&w) &&
              build_write_group(build, &group, fill_file, &w, err);
    text_free(&w.key);
    text_free(&w.value);
    arena_free(&w.arena);
    return ok;
}
