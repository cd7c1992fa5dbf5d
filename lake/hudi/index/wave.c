#include "lake/hudi/index/wave.h"

#include "base/escape.h"
#include "base/path.h"

static struct quoted file_of(const struct lane *lane) {
    return quoted(path_file_name(bytes_str(lane->source->window.object->key)));
}

static struct want want_deletes(const struct lane *lane) {
    struct hfile_window window = lane->source->window;
    return (struct want){
        window.object, {window.offset, window.offset + window.length}, .why = PURPOSE_INDEX};
}

static bool lacks_deletes(const struct lane *lane) {
    return lane->source->kind == SOURCE_DELETES && !lane->deletes;
}

static bool decode_deletes(struct store *store, struct lane *lane, const struct want *block,
                           struct err *err) {
    if (!store_allow_work(store, block->got.bytes.len, err))
        return false;
    lane->deletes = deletes_parse(block->got.bytes, store->budget, err);
    if (!lane->deletes)
        return err_wrap(err, "%s", file_of(lane).text);
    store_put_decoded(store, block, FORM_DOCUMENT, &lane->deletes->shared);
    return true;
}

/* A delete block has no index, so it is read whole. */
static bool load_deletes(struct wave *wave, struct table *table, struct err *err) {
    struct want *wants = arena_alloc(&wave->arena, wave->lane_count, sizeof *wants);
    if (!wants)
        return arena_ok(&wave->arena, err);
    struct lane *end = wave->lanes + wave->lane_count;
    size_t count = 0;
    for (struct lane *lane = wave->lanes; lane < end; lane++)
        if (lacks_deletes(lane)) {
            wants[count] = want_deletes(lane);
            lane->deletes =
                (struct deletes *)store_get_decoded(wave->store, &wants[count], FORM_DOCUMENT);
            count += !lane->deletes;
        }
    bool ok = table_read(table, wants, count, err);
    const struct want *next = wants;
    for (struct lane *lane = wave->lanes; ok && lane < end; lane++)
        if (lacks_deletes(lane))
            ok = decode_deletes(wave->store, lane, next++, err);
    wants_release(wants, count);
    return ok;
}

static bool open_hfiles(struct wave *wave, struct err *err) {
    struct seek_target *targets = arena_alloc(&wave->arena, wave->lane_count, sizeof *targets);
    if (!targets)
        return arena_ok(&wave->arena, err);
    size_t count = 0;
    for (struct lane *lane = wave->lanes; lane < wave->lanes + wave->lane_count; lane++)
        if (lane->source->kind == SOURCE_HFILE) {
            lane->position = count;
            targets[count++] = (struct seek_target){lane->source->window, lane->source->selector};
        }
    if (count > 0)
        wave->seek = seek_new(wave->store, targets, count, IN_KEY_ORDER, err);
    return count == 0 || wave->seek;
}

static bool open_projections(struct wave *wave, struct table *table, struct err *err) {
    const struct cover **covers = arena_alloc(&wave->arena, wave->lane_count, sizeof *covers);
    if (!covers)
        return arena_ok(&wave->arena, err);
    size_t count = 0;
    for (struct lane *lane = wave->lanes; lane < wave->lanes + wave->lane_count; lane++)
        if (lane->source->kind == SOURCE_PROJECTED) {
            lane->position = count;
            covers[count++] = lane->source->cover;
        }
    if (count > 0)
        wave->projected = wave->projector->open(table, covers, count, err);
    return count == 0 || wave->projected;
}

static enum step next_deletion(struct lane *lane) {
    const struct names *keys = &lane->deletes->keys;
    while (lane->position < keys->count) {
        struct bytes key = keys->items[lane->position], next;
        enum selected selected = selector_step(lane->source->selector, &lane->walk, key, &next);
        if (selected == SELECTED_NEVER)
            break;
        if (selected == SELECTED_HERE) {
            lane->position++;
            lane->record = (struct record){.key = key};
            return STEP_MORE;
        }
        lane->position = names_search(keys, next);
    }
    return STEP_END;
}

static enum step step_lane(struct wave *wave, struct lane *lane, struct err *err) {
    if (lane->source->kind == SOURCE_PROJECTED)
        return wave->projector->next(wave->projected, lane->position, &lane->record, &lane->schema,
                                     err);
    return lane->deletes ? next_deletion(lane)
                         : seek_next(wave->seek, lane->position, &lane->record, err);
}

static bool precedes(const struct lane *a, const struct lane *b) {
    int order = bytes_compare(a->record.key, b->record.key);
    return order ? order < 0 : a < b;
}

static void sift_down(struct wave *wave, size_t at) {
    struct lane **heap = wave->heap, *moving = heap[at];
    for (size_t child; (child = 2 * at + 1) < wave->heap_count; at = child) {
        child += child + 1 < wave->heap_count && precedes(heap[child + 1], heap[child]);
        if (precedes(moving, heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

static bool fill_heap(struct wave *wave, struct err *err) {
    for (size_t i = 0; i < wave->lane_count; i++) {
        enum step step = step_lane(wave, &wave->lanes[i], err);
        if (step == STEP_FAILED)
            return false;
        if (step == STEP_MORE)
            wave->heap[wave->heap_count++] = &wave->lanes[i];
    }
    for (size_t i = wave->heap_count / 2; i-- > 0;)
        sift_down(wave, i);
    return true;
}

bool wave_open(struct wave *wave, struct table *table, const struct sources *groups, size_t count,
               struct err *err) {
    *wave = (struct wave){.store = table->store,
                          .projector = table_projector(table),
                          .arena.budget = table->store->budget};
    size_t total = 0;
    for (size_t group = 0; group < count; group++)
        total += groups[group].count;
    wave->lanes = arena_alloc(&wave->arena, total, sizeof *wave->lanes);
    wave->heap = arena_alloc(&wave->arena, total, sizeof *wave->heap);
    if (!wave->lanes || !wave->heap)
        return arena_ok(&wave->arena, err);
    for (size_t group = 0; group < count; group++)
        for (size_t i = 0; i < groups[group].count; i++)
            wave->lanes[wave->lane_count++] =
                (struct lane){.group = group, .source = &groups[group].items[i]};
    return load_deletes(wave, table, err) && open_hfiles(wave, err) &&
           open_projections(wave, table, err) && fill_heap(wave, err);
}

void wave_close(struct wave *wave) {
    seek_free(wave->seek);
    if (wave->projected)
        wave->projector->close(wave->projected);
    for (size_t i = 0; i < wave->lane_count; i++)
        deletes_release(wave->lanes[i].deletes);
    arena_free(&wave->arena);
    *wave = (struct wave){0};
}

bool wave_advance(struct wave *wave, struct err *err) {
    enum step step = step_lane(wave, wave->heap[0], err);
    if (step == STEP_FAILED)
        return false;
    if (step == STEP_END)
        wave->heap[0] = wave->heap[--wave->heap_count];
    sift_down(wave, 0);
    return true;
}

const struct avro_schema *wave_schema(struct wave *wave, struct lane *lane, struct err *err) {
    if (!lane->schema &&
        hfile_schema(wave->store, seek_file(wave->seek, lane->position), &lane->schema, err) &&
        !lane->schema)
        err_record(err, ERR_CORRUPT, "the metadata file %s has no schema", file_of(lane).text);
    return lane->schema;
}
