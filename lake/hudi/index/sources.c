#include "lake/hudi/index/sources.h"

#include "base/escape.h"
#include "base/path.h"
#include "lake/hudi/index/blocks.h"

/* The base file or a projection, then the log blocks that apply. */
static bool add_slice(struct table *table, const struct index_query *query,
                      const struct group_query *group, const struct cover *cover,
                      const struct applied_blocks *blocks, struct arena *arena, struct sources *out,
                      struct err *err) {
    if (query->must_be_complete && blocks->cancels_commit)
        return err_set(err, ERR_CORRUPT, "the index %s has rolled back a commit that the table has",
                       quoted(query->index->name).text);
    if (cover) {
        (void)arena_push(arena, out, (struct index_source){SOURCE_PROJECTED, .cover = cover});
    } else if (group->slice->base) {
        struct object *base = table_index_object(table, query->index, group->slice->base, err);
        if (!base)
            return false;
        struct index_source source = {SOURCE_HFILE, whole_object(base), group->selector, NULL};
        (void)arena_push(arena, out, source);
    }
    for (size_t i = 0; i < blocks->count; i++) {
        const struct log_block *block = blocks->items[i].block;
        struct index_source source = {
            block->kind == BLOCK_HFILE ? SOURCE_HFILE : SOURCE_DELETES,
            {blocks->items[i].object, block->content.start, range_size(block->content)},
            group->selector,
            NULL};
        if (source.window.length > 0) /* Hudi writes no content for a block without records. */
            (void)arena_push(arena, out, source);
    }
    return arena_ok(arena, err);
}

bool sources_choose(struct table *table, const struct index_query *query, struct arena *arena,
                    struct sources *out, struct err *err) {
    size_t count = query->groups.count;
    const struct file_slice **slices = arena_alloc(arena, count, sizeof *slices);
    struct applied_blocks *blocks = arena_alloc(arena, count, sizeof *blocks);
    const struct cover **covers = arena_alloc(arena, count, sizeof *covers);
    if (!slices || !blocks || !covers)
        return arena_ok(arena, err);
    const struct index_projector *projector = table_projector(table);
    if (projector && !projector->find_covers(table, query, arena, covers, err))
        return false;
    for (size_t i = 0; i < count; i++)
        slices[i] = projector && covers[i] ? projector->newer_logs(covers[i])
                                           : query->groups.items[i].slice;
    bool ok = blocks_find(table, query->index, slices, count, arena, blocks, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = add_slice(table, query, &query->groups.items[i], covers[i], &blocks[i], arena, &out[i],
                       err);
    return ok;
}

/* Reading the sources */

static struct quoted file_of(const struct source_cursor *cursor) {
    return quoted(path_file_name(bytes_str(cursor->source->window.object->key)));
}

static struct want want_deletes(const struct source_cursor *cursor) {
    struct hfile_window window = cursor->source->window;
    return (struct want){
        window.object, {window.offset, window.offset + window.length}, .why = PURPOSE_INDEX};
}

static bool lacks_deletes(const struct source_cursor *cursor) {
    return cursor->source->kind == SOURCE_DELETES && !cursor->deletes;
}

static bool decode_deletes(struct store *store, struct source_cursor *cursor,
                           const struct want *block, struct err *err) {
    if (!store_allow_work(store, block->got.bytes.len, err))
        return false;
    cursor->deletes = deletes_parse(block->got.bytes, store->budget, err);
    if (!cursor->deletes)
        return err_wrap(err, "%s", file_of(cursor).text);
    store_put_decoded(store, block, FORM_DOCUMENT, &cursor->deletes->shared);
    return true;
}

/* A delete block has no index, so it is read whole. */
static bool load_deletes(struct source_heap *heap, struct table *table, struct err *err) {
    struct want *wants = arena_alloc(&heap->arena, heap->cursor_count, sizeof *wants);
    if (!wants)
        return arena_ok(&heap->arena, err);
    struct source_cursor *end = heap->cursors + heap->cursor_count;
    size_t count = 0;
    for (struct source_cursor *cursor = heap->cursors; cursor < end; cursor++)
        if (lacks_deletes(cursor)) {
            wants[count] = want_deletes(cursor);
            cursor->deletes =
                (struct deletes *)store_get_decoded(heap->store, &wants[count], FORM_DOCUMENT);
            count += !cursor->deletes;
        }
    bool ok = table_read(table, wants, count, err);
    const struct want *next = wants;
    for (struct source_cursor *cursor = heap->cursors; ok && cursor < end; cursor++)
        if (lacks_deletes(cursor))
            ok = decode_deletes(heap->store, cursor, next++, err);
    wants_release(wants, count);
    return ok;
}

static bool open_hfiles(struct source_heap *heap, struct err *err) {
    struct seek_target *targets = arena_alloc(&heap->arena, heap->cursor_count, sizeof *targets);
    if (!targets)
        return arena_ok(&heap->arena, err);
    size_t count = 0;
    for (struct source_cursor *cursor = heap->cursors; cursor < heap->cursors + heap->cursor_count;
         cursor++)
        if (cursor->source->kind == SOURCE_HFILE) {
            cursor->position = count;
            targets[count++] =
                (struct seek_target){cursor->source->window, cursor->source->selector};
        }
    if (count > 0)
        heap->seek = seek_new(heap->store, targets, count, IN_KEY_ORDER, err);
    return count == 0 || heap->seek;
}

static bool open_projections(struct source_heap *heap, struct table *table, struct err *err) {
    const struct cover **covers = arena_alloc(&heap->arena, heap->cursor_count, sizeof *covers);
    if (!covers)
        return arena_ok(&heap->arena, err);
    size_t count = 0;
    for (struct source_cursor *cursor = heap->cursors; cursor < heap->cursors + heap->cursor_count;
         cursor++)
        if (cursor->source->kind == SOURCE_PROJECTED) {
            cursor->position = count;
            covers[count++] = cursor->source->cover;
        }
    if (count > 0)
        heap->projected = heap->projector->open(table, covers, count, err);
    return count == 0 || heap->projected;
}

static enum step next_deletion(struct source_cursor *cursor) {
    const struct names *keys = &cursor->deletes->keys;
    while (cursor->position < keys->count) {
        struct bytes key = keys->items[cursor->position], next;
        enum selected selected = selector_step(cursor->source->selector, &cursor->walk, key, &next);
        if (selected == SELECTED_NEVER)
            break;
        if (selected == SELECTED_HERE) {
            cursor->position++;
            cursor->record = (struct record){.key = key};
            return STEP_MORE;
        }
        cursor->position = names_search(keys, next);
    }
    return STEP_END;
}

static enum step step_cursor(struct source_heap *heap, struct source_cursor *cursor,
                             struct err *err) {
    if (cursor->source->kind == SOURCE_PROJECTED)
        return heap->projector->next(heap->projected, cursor->position, &cursor->record,
                                     &cursor->schema, err);
    return cursor->deletes ? next_deletion(cursor)
                           : seek_next(heap->seek, cursor->position, &cursor->record, err);
}

static bool precedes(const struct source_cursor *a, const struct source_cursor *b) {
    int order = bytes_compare(a->record.key, b->record.key);
    return order ? order < 0 : a < b;
}

static void sift_down(struct source_heap *heap, size_t at) {
    struct source_cursor **active = heap->active, *moving = active[at];
    for (size_t child; (child = 2 * at + 1) < heap->active_count; at = child) {
        child += child + 1 < heap->active_count && precedes(active[child + 1], active[child]);
        if (precedes(moving, active[child]))
            break;
        active[at] = active[child];
    }
    active[at] = moving;
}

static bool fill_heap(struct source_heap *heap, struct err *err) {
    for (size_t i = 0; i < heap->cursor_count; i++) {
        enum step step = step_cursor(heap, &heap->cursors[i], err);
        if (step == STEP_FAILED)
            return false;
        if (step == STEP_MORE)
            heap->active[heap->active_count++] = &heap->cursors[i];
    }
    for (size_t i = heap->active_count / 2; i-- > 0;)
        sift_down(heap, i);
    return true;
}

bool source_heap_open(struct source_heap *heap, struct table *table, const struct sources *groups,
                      size_t count, struct err *err) {
    *heap = (struct source_heap){.store = table->store,
                                 .projector = table_projector(table),
                                 .arena.budget = table->store->budget};
    size_t total = 0;
    for (size_t group = 0; group < count; group++)
        total += groups[group].count;
    heap->cursors = arena_alloc(&heap->arena, total, sizeof *heap->cursors);
    heap->active = arena_alloc(&heap->arena, total, sizeof *heap->active);
    if (!heap->cursors || !heap->active)
        return arena_ok(&heap->arena, err);
    for (size_t group = 0; group < count; group++)
        for (size_t i = 0; i < groups[group].count; i++)
            heap->cursors[heap->cursor_count++] =
                (struct source_cursor){.group = group, .source = &groups[group].items[i]};
    return load_deletes(heap, table, err) && open_hfiles(heap, err) &&
           open_projections(heap, table, err) && fill_heap(heap, err);
}

void source_heap_close(struct source_heap *heap) {
    seek_free(heap->seek);
    if (heap->projected)
        heap->projector->close(heap->projected);
    for (size_t i = 0; i < heap->cursor_count; i++)
        deletes_release(heap->cursors[i].deletes);
    arena_free(&heap->arena);
    *heap = (struct source_heap){0};
}

bool source_heap_advance(struct source_heap *heap, struct err *err) {
    enum step step = step_cursor(heap, heap->active[0], err);
    if (step == STEP_FAILED)
        return false;
    if (step == STEP_END)
        heap->active[0] = heap->active[--heap->active_count];
    sift_down(heap, 0);
    return true;
}

const struct avro_schema *source_heap_schema(struct source_heap *heap, struct source_cursor *cursor,
                                             struct err *err) {
    if (!cursor->schema &&
        hfile_schema(heap->store, seek_file(heap->seek, cursor->position), &cursor->schema, err) &&
        !cursor->schema)
        err_record(err, ERR_CORRUPT, "the metadata file %s has no schema", file_of(cursor).text);
    return cursor->schema;
}
