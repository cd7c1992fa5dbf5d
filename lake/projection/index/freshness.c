#include "lake/projection/index/freshness.h"

#include "lake/hudi/index/log_file.h"
#include "seek/hfile/hfile.h"

static struct short_digest definition_digest(const struct snapshot *snapshot,
                                             const struct table_index *index) {
    const struct index_definition *definition = index->definition;
    uint8_t version = definition ? (uint8_t)definition->version : 0;
    struct bytes parts[] = {snapshot->config.create_schema, bytes_of(&version, 1),
                            definition ? definition->column : BYTES("")};
    return digest_of(parts, COUNT_OF(parts));
}

/* Every metadata table starts with the same instant times, but completes them at its own. */
static struct short_digest instant_mark(const struct instant *instant) {
    struct bytes parts[] = {instant->completion, bytes_str(instant->file.etag)};
    return digest_of(parts, COUNT_OF(parts));
}

void manifest_describe_table(struct manifest *manifest, const struct snapshot *snapshot,
                             const struct table_index *index) {
    struct arena *arena = &manifest->arena;
    manifest->index = arena_bytes(arena, index->name);
    manifest->definition = arena_string(arena, bytes_str(definition_digest(snapshot, index).text));
    manifest->first_time = manifest->first_mark = "";
    const struct instant *first = snapshot->metadata.count ? snapshot->metadata.items : NULL;
    if (instant_is_completed(first)) {
        manifest->first_time = arena_string(arena, first->time);
        manifest->first_mark = arena_string(arena, bytes_str(instant_mark(first).text));
    }
}

enum mismatch table_mismatch(const struct manifest *manifest, const struct snapshot *snapshot,
                             const struct table_index *index) {
    const struct instant *first =
        timeline_find(&snapshot->metadata, bytes_str(manifest->first_time));
    if (first && strcmp(instant_mark(first).text, manifest->first_mark) != 0)
        return MISMATCH_RECREATED;
    if (strcmp(definition_digest(snapshot, index).text, manifest->definition) != 0)
        return MISMATCH_SCHEMA;
    return MISMATCH_NONE;
}

static size_t count_applying(const struct snapshot *snapshot, const struct names *instants) {
    size_t count = 0;
    for (size_t i = 0; i < instants->count; i++)
        count += snapshot_applies(snapshot, instants->items[i]);
    return count;
}

enum mismatch projection_mismatch(const struct manifest *manifest, const struct snapshot *snapshot,
                                  const struct table_index *index) {
    enum mismatch mismatch = table_mismatch(manifest, snapshot, index);
    if (!mismatch && count_applying(snapshot, &manifest->applied) < manifest->applied.count)
        return MISMATCH_ROLLBACK;
    return mismatch;
}

bool index_accumulates(const struct table_index *index) {
    return !bytes_is(index->name, RECORD_INDEX) && !bytes_is(index->name, FILES_INDEX) &&
           !bytes_is(index->name, "bloom_filters") &&
           !bytes_starts_with(index->name, BYTES(SECONDARY_INDEX_PREFIX));
}

/* What the listing and the timelines say */

static bool is_same_version(const struct pinned_file *pinned, const struct table_file *file) {
    return file->size == pinned->size && bytes_is(bytes_str(file->etag), pinned->etag);
}

static enum mismatch base_mismatch(const struct pinned_file *pinned,
                                   const struct table_file *base) {
    if (!pinned->name)
        return base ? MISMATCH_COMPACTED : MISMATCH_NONE;
    if (base && bytes_is(base->name, pinned->name))
        return is_same_version(pinned, base) ? MISMATCH_NONE : MISMATCH_CHANGED;
    struct table_file old;
    bool is_newer = base && table_file_parse(bytes_str(pinned->name), pinned->size, &old) &&
                    bytes_compare(base->time, old.time) > 0;
    return is_newer ? MISMATCH_COMPACTED : MISMATCH_ROLLBACK;
}

/* A log of a slice from the first uncovered one on. */
struct later_log {
    struct group_state *state;
    size_t position;
    bool is_covered;
};

struct checking {
    struct table *table;
    const struct table_index *index;
    const struct manifest *manifest;
    struct {
        ARRAY_OF(struct later_log);
    } logs;
    struct {
        ARRAY_OF(struct hfile_window);
    } windows; /* Of the newer blocks, with each one's group in `owners`. */
    struct {
        ARRAY_OF(struct group_state *);
    } owners;
    struct arena arena;
};

static enum mismatch match_logs(struct checking *c, struct group_state *state) {
    const struct projected_group *group = state->group;
    size_t covered = 0;
    for (size_t i = 0; i < state->slice->log_count; i++) {
        const struct table_file *log = &state->slice->logs[i];
        bool is_covered =
            covered < group->logs.count && bytes_is(log->name, group->logs.items[covered].name);
        if (is_covered && !is_same_version(&group->logs.items[covered++], log))
            return MISMATCH_CHANGED;
        if (covered <= i)
            (void)arena_push(&c->arena, &c->logs, (struct later_log){state, i, is_covered});
    }
    return covered < group->logs.count ? MISMATCH_ROLLBACK : MISMATCH_NONE;
}

static enum mismatch match_files(struct checking *c, struct group_state *state) {
    const struct snapshot *snapshot = c->table->snapshot;
    const struct projected_group *group = state->group;
    if (!group)
        return MISMATCH_CHANGED;
    enum mismatch mismatch = base_mismatch(&group->base, state->slice->base);
    if (mismatch)
        return mismatch;
    if (count_applying(snapshot, &group->applied) < group->applied.count)
        return MISMATCH_ROLLBACK;
    if (count_applying(snapshot, &group->skipped) > 0)
        return MISMATCH_REORDERED;
    return match_logs(c, state);
}

/* What the later logs say */

static enum mismatch block_mismatch(const struct later_log *log, const struct log_block *block,
                                    bool applies) {
    const struct names *applied = &log->state->group->applied;
    if (block->kind == BLOCK_ROLLBACK)
        return names_contain(applied, block->target) ? MISMATCH_ROLLBACK : MISMATCH_NONE;
    for (struct bytes rest = block->compacted; applies && rest.len > 0;)
        if (names_contain(applied, bytes_trim(bytes_split(&rest, ','))))
            return MISMATCH_COMPACTED;
    /* The blocks of one instant apply together, wherever they lie. */
    return !log->is_covered && names_contain(applied, block->instant) ? MISMATCH_REORDERED
                                                                      : MISMATCH_NONE;
}

/* A commit that finished late has its log before covered ones. Applying those a second time, after
 * it, gives the right result unless records accumulate. */
static void inspect_log(struct checking *c, const struct later_log *log, struct object *object,
                        const struct log_file *file) {
    struct group_state *state = log->state;
    if (log->is_covered && !group_is_behind(state))
        return;
    if (log->is_covered && index_accumulates(c->index) && !state->mismatch)
        state->mismatch = MISMATCH_REORDERED;
    for (size_t i = 0; !state->mismatch && i < file->blocks.count; i++) {
        const struct log_block *block = &file->blocks.items[i];
        bool applies =
            block->instant.len == 0 || snapshot_applies(c->table->snapshot, block->instant);
        state->mismatch = block_mismatch(log, block, applies);
        if (!applies || block->kind == BLOCK_ROLLBACK)
            continue;
        state->first_newer = min_u64(state->first_newer, log->position);
        struct hfile_window window = {object, block->content.start, range_size(block->content)};
        if (block->kind == BLOCK_HFILE && window.length > 0 &&
            arena_push(&c->arena, &c->windows, window))
            (void)arena_push(&c->arena, &c->owners, state);
    }
}

static bool inspect_logs(struct checking *c, struct err *err) {
    size_t count = c->logs.count;
    struct object **objects = arena_alloc(&c->arena, count, sizeof *objects);
    struct log_file **files = arena_alloc(&c->arena, count, sizeof *files);
    if (!arena_ok(&c->arena, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct later_log *log = &c->logs.items[i];
        const struct table_file *file = &log->state->slice->logs[log->position];
        objects[i] = table_index_object(c->table, c->index, file, err);
        if (!objects[i])
            return false;
    }
    if (!log_files_read(c->table, objects, count, files, err))
        return false;
    for (size_t i = 0; i < count; i++)
        inspect_log(c, &c->logs.items[i], objects[i], files[i]);
    log_files_release(files, count);
    return true;
}

/* The merge is about to open the same files, so this reads nothing that it would not. */
static bool inspect_schemas(struct checking *c, struct err *err) {
    const struct manifest *manifest = c->manifest;
    if (c->windows.count == 0 || manifest->schemas.count == 0)
        return true;
    struct hfile **files = arena_alloc(&c->arena, c->windows.count, sizeof *files);
    if (!arena_ok(&c->arena, err) ||
        !hfile_open(c->table->store, c->windows.items, c->windows.count, files, err))
        return false;
    for (size_t i = 0; i < c->windows.count; i++) {
        struct bytes schema;
        if (hfile_info(files[i], "schema", &schema) &&
            manifest_find_schema(manifest, schema) == manifest->schemas.count)
            c->owners.items[i]->mismatch = MISMATCH_SCHEMA;
        hfile_release(files[i]);
    }
    return true;
}

bool groups_check(struct table *table, const struct table_index *index,
                  const struct manifest *manifest, struct group_state *states, size_t count,
                  struct err *err) {
    struct checking c = {table, index, manifest, .arena.budget = table->store->budget};
    for (struct group_state *state = states; state < states + count; state++) {
        size_t logs_before = c.logs.count;
        state->group = manifest_group(manifest, state->slice->file_id);
        state->first_newer = state->slice->log_count;
        state->mismatch = match_files(&c, state);
        if (state->mismatch)
            c.logs.count = logs_before;
    }
    bool ok = (c.logs.count == 0 || (inspect_logs(&c, err) && inspect_schemas(&c, err))) &&
              arena_ok(&c.arena, err);
    arena_free(&c.arena);
    return ok;
}
