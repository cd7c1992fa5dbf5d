#include "lake/hudi/index/blocks.h"

#include "base/escape.h"
#include "base/map.h"
#include "lake/hudi/index/lost_files.h"
#include "lake/hudi/index/projector.h"

/* The blocks of one instant, which apply together. */
struct instant_blocks {
    struct bytes instant;
    size_t place; /* Where the instant first appears, or the last one that it replaces. */
    struct applied_blocks blocks;
    struct instant_blocks *replaced_by;
    const struct table_file *torn_log; /* One of its blocks is torn, and was not written again. */
    bool was_cancelled;
};

struct block_chooser {
    const struct snapshot *snapshot;
    const struct file_slice *slice;
    struct map by_instant;
    struct {
        ARRAY_OF(struct instant_blocks *);
    } writes;
    size_t next_place;
    struct arena *arena;
    struct err *err;
};

static bool refuse_log(struct block_chooser *c, enum err_kind kind, const struct table_file *log,
                       const char *why) {
    return err_set(c->err, kind, "the metadata log %s %s: rebuild the index %s",
                   quoted(log->name).text, why, quoted(c->slice->partition).text);
}

static bool refuse_torn(struct block_chooser *c, const struct table_file *log) {
    return refuse_log(c, ERR_CORRUPT, log, "is torn, and committed data is lost");
}

static struct instant_blocks *blocks_of(struct block_chooser *c, struct bytes instant) {
    struct instant_blocks *write = map_get(&c->by_instant, instant);
    if (write)
        return write;
    write = arena_alloc(c->arena, 1, sizeof *write);
    if (!write || !arena_push(c->arena, &c->writes, write) ||
        !map_put(&c->by_instant, instant, write)) {
        (void)(arena_ok(c->arena, c->err) && err_no_memory(c->err));
        return NULL;
    }
    write->instant = instant;
    return write;
}

/* For a torn block whose header is lost. From version 8 a log has one writer, whom its name tells.
 * Version 6 appends, so any writer that died may have left the block behind. */
static bool may_be_failed_write(const struct block_chooser *c, const struct table_file *log) {
    if (c->snapshot->config.version > 6)
        return !snapshot_applies(c->snapshot, log->time);
    const struct timeline *timeline = &c->snapshot->metadata;
    for (size_t i = timeline_search(timeline, log->time); i < timeline->count; i++) {
        const struct instant *instant = &timeline->items[i];
        if (!instant_is_completed(instant) || instant->action == ACTION_ROLLBACK)
            return true;
    }
    return false;
}

static bool take_block(struct block_chooser *c, struct applied_block found) {
    const struct log_block *block = found.block;
    if (block->kind == BLOCK_ROLLBACK) {
        struct instant_blocks *write = map_get(&c->by_instant, block->target);
        if (write)
            *write = (struct instant_blocks){.instant = write->instant, .was_cancelled = true};
        return true;
    }
    if (block->instant.len == 0)
        return may_be_failed_write(c, found.log) || refuse_torn(c, found.log);
    if (!snapshot_applies(c->snapshot, block->instant))
        return true;
    if (block->kind == BLOCK_FOREIGN)
        return refuse_log(c, ERR_UNSUPPORTED, found.log, "has a block that is not an HFile");
    if (block->kind == BLOCK_TORN && c->snapshot->config.version > 6)
        return refuse_torn(c, found.log);
    struct instant_blocks *write = blocks_of(c, block->instant);
    if (!write)
        return false;
    write->torn_log = block->kind == BLOCK_TORN ? found.log : NULL;
    if (write->torn_log)
        return true;
    if (write->blocks.count == 0)
        write->place = c->next_place++;
    struct log_block *copy = arena_alloc(c->arena, 1, sizeof *copy);
    if (copy) {
        *copy = (struct log_block){block->kind, arena_bytes(c->arena, block->instant), BYTES(""),
                                   arena_bytes(c->arena, block->compacted), block->content};
        found.block = copy;
        (void)arena_push(c->arena, &write->blocks, found);
    }
    return arena_ok(c->arena, c->err);
}

static struct instant_blocks *final_replacement(struct instant_blocks *write) {
    while (write->replaced_by)
        write = write->replaced_by;
    return write;
}

/* A log compaction's blocks stand in for the instants that they list. */
static void apply_log_compaction(struct block_chooser *c, struct instant_blocks *write) {
    size_t last_place = 0;
    bool replaces = false;
    for (size_t i = 0; i < write->blocks.count; i++)
        for (struct bytes rest = write->blocks.items[i].block->compacted; rest.len;) {
            struct instant_blocks *old =
                map_get(&c->by_instant, bytes_trim(bytes_split(&rest, ',')));
            if (!old || old->blocks.count == 0 || final_replacement(write) == old)
                continue;
            old->replaced_by = final_replacement(old) == old ? write : old->replaced_by;
            last_place = max_u64(last_place, old->place);
            replaces = true;
        }
    if (replaces)
        write->place = last_place;
}

static int compare_places(const void *a, const void *b) {
    return compare_u64((*(struct instant_blocks *const *)a)->place,
                       (*(struct instant_blocks *const *)b)->place);
}

static bool put_in_order(struct block_chooser *c, struct applied_blocks *out) {
    array_sort(&c->writes, compare_places);
    for (size_t i = 0; i < c->writes.count; i++)
        apply_log_compaction(c, c->writes.items[i]);
    array_sort(&c->writes, compare_places);
    for (size_t i = 0; i < c->writes.count; i++) {
        const struct instant_blocks *write = c->writes.items[i];
        if (write->replaced_by)
            continue;
        if (write->torn_log)
            return refuse_torn(c, write->torn_log);
        out->cancels_commit |= write->was_cancelled && write->blocks.count == 0 &&
                               instant_is_commit(timeline_find(&c->snapshot->data, write->instant));
        for (size_t b = 0; b < write->blocks.count; b++)
            if (!arena_push(c->arena, out, write->blocks.items[b]))
                return arena_ok(c->arena, c->err);
    }
    return true;
}

/* `objects` and `files` are those of the slice's logs. */
static bool choose(struct block_chooser *c, struct object *const *objects,
                   struct log_file *const *files, struct applied_blocks *out) {
    bool ok = true;
    for (size_t i = 0; ok && i < c->slice->log_count; i++) {
        const struct table_file *log = &c->slice->logs[i];
        for (size_t b = 0; ok && b < files[i]->blocks.count; b++)
            ok = take_block(c, (struct applied_block){&files[i]->blocks.items[b], log, objects[i]});
    }
    ok = ok && put_in_order(c, out);
    map_free(&c->by_instant);
    return ok;
}

struct open_logs {
    struct {
        ARRAY_OF(struct object *);
    } objects;
    struct log_file **files;
    struct arena arena;
};

static bool add_logs(struct open_logs *logs, struct table *table, const struct table_index *index,
                     const struct file_slice *slice, struct err *err) {
    for (size_t i = 0; i < slice->log_count; i++) {
        struct object *object = table_index_object(table, index, &slice->logs[i], err);
        if (!object ||
            !(arena_push(&logs->arena, &logs->objects, object) || arena_ok(&logs->arena, err)))
            return false;
    }
    return store_allow_work(table->store, slice->log_count * KIB, err);
}

static bool read_logs(struct open_logs *logs, struct table *table, struct err *err) {
    logs->files = arena_alloc(&logs->arena, logs->objects.count, sizeof *logs->files);
    return arena_ok(&logs->arena, err) &&
           log_files_read(table, logs->objects.items, logs->objects.count, logs->files, err);
}

static void free_logs(struct open_logs *logs) {
    log_files_release(logs->files, logs->files ? logs->objects.count : 0);
    arena_free(&logs->arena);
}

bool blocks_find(struct table *table, const struct table_index *index,
                 const struct file_slice *const *slices, size_t count, struct arena *arena,
                 struct applied_blocks *out, struct err *err) {
    struct open_logs logs = {.arena.budget = table->store->budget};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = add_logs(&logs, table, index, slices[i], err);
    ok = ok && read_logs(&logs, table, err);
    for (size_t i = 0, first = 0; ok && i < count; first += slices[i++]->log_count) {
        struct block_chooser chooser = {table->snapshot, slices[i], .arena = arena, .err = err};
        out[i] = (struct applied_blocks){0};
        if (slices[i]->log_count > 0)
            ok = choose(&chooser, logs.objects.items + first, logs.files + first, &out[i]);
    }
    free_logs(&logs);
    return ok;
}

static bool expect_base_tail(struct table *table, const struct table_index *index,
                             const struct file_slice *slice, struct err *err) {
    const struct table_file *base = slice->base;
    if (!base)
        return true;
    struct range tail = {base->size - min_u64(base->size, table->store->tail_size), base->size};
    struct want want = {table_index_object(table, index, base, err), tail, .why = PURPOSE_INDEX};
    return want.object && table_expect(table, want, err);
}

static bool add_slice(struct open_logs *logs, struct table *table, const struct table_index *index,
                      const struct file_slice *slice, struct err *err) {
    const struct index_projector *projector = table_projector(table);
    bool is_projected = false; /* Then its own files are probably not needed. */
    if (projector && !projector->has_projection(table, index->name, &is_projected, err))
        return false;
    return is_projected ||
           (add_logs(logs, table, index, slice, err) && expect_base_tail(table, index, slice, err));
}

bool blocks_prefetch(struct table *table, const struct index_query *first, struct err *err) {
    if (!table->is_cold)
        return true;
    const struct table_index *files = snapshot_index(table->snapshot, BYTES(FILES_INDEX));
    struct open_logs logs = {.arena.budget = table->store->budget};
    bool ok = lost_files_expect(table, files, err) &&
              (!first || lost_files_expect(table, first->index, err));
    for (size_t i = 0; ok && first && i < first->groups.count; i++)
        ok = add_slice(&logs, table, first->index, first->groups.items[i].slice, err);
    for (size_t i = 0; ok && i < files->groups.count; i++)
        ok = add_slice(&logs, table, files, &files->groups.items[i], err);
    ok = ok && read_logs(&logs, table, err) && table_read_expected(table, err);
    free_logs(&logs);
    return ok;
}
