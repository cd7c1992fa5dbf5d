#include "lake/hudi/index/log_file.h"

#include "base/cursor.h"
#include "base/escape.h"
#include "base/shared_arena.h"
#include "lake/hudi/paths.h"
#include "seek/avro/reader.h"

/* A block is: magic, length, format version, type, header map, content length, content, footer
 * map, and the length again, this time with the magic's. */
#define MAGIC BYTES("#HUDI#")
#define MAX_HEADER_SIZE (16 * MIB)
#define HEAD_SIZE (16 * KIB)   /* Holds a header with the usual schema. */
#define SHORT_REST (256 * KIB) /* Cheaper to read than to risk another round for. */
#define SEARCH_SIZE MIB

enum { MAGIC_SIZE = 6, LEAD_SIZE = MAGIC_SIZE + 8, LENGTH_SIZE = 8, FOOTER_SIZE = 4 + LENGTH_SIZE };
enum { TYPE_COMMAND = 0, TYPE_DELETE = 1, TYPE_HFILE = 4 };
enum { HEADER_INSTANT = 0, HEADER_TARGET = 1, HEADER_COMMAND = 3, HEADER_COMPACTED = 4 };

enum walk_state { AT_HEADER, AT_BLOCK_END, SEARCHING, WALKED };

struct log_walk {
    struct object *object;
    struct log_file *file;
    enum walk_state state;
    uint64_t start;         /* Of the block, or of the search for one. */
    uint64_t end;           /* Of the block. */
    struct log_block block; /* Added once its end has been checked. */
    struct want window;     /* The last read. */
    struct want tail;
    struct range needed; /* Empty unless the walk waits for it. */
};

/* The bytes at hand from `offset` on. */
static struct bytes held_from(const struct log_walk *walk, uint64_t offset) {
    struct bytes best = {0};
    const struct want *held[] = {&walk->window, &walk->tail};
    for (size_t i = 0; i < COUNT_OF(held); i++) {
        if (offset < held[i]->range.start)
            continue;
        struct bytes rest = bytes_skip(held[i]->got.bytes, offset - held[i]->range.start);
        if (rest.len > best.len)
            best = rest;
    }
    return best;
}

/* These, and the steps below, return whether the walk can go on without a read. */
static bool need(struct log_walk *walk, uint64_t start, uint64_t end) {
    uint64_t size = walk->object->size;
    walk->needed = (struct range){start, size - min_u64(end, size) <= SHORT_REST ? size : end};
    return false;
}

static bool add_block(struct log_walk *walk, enum walk_state next, uint64_t next_start) {
    struct arena *arena = &walk->file->arena;
    (void)arena_push(arena, &walk->file->blocks, walk->block);
    walk->state = next;
    walk->start = next_start;
    return !arena->failed;
}

static bool add_torn_block(struct log_walk *walk) {
    walk->block.kind = BLOCK_TORN;
    return add_block(walk, SEARCHING, walk->start + MAGIC_SIZE);
}

/* Reads from the format version to the content length. The views point into the cursor's bytes. */
static void parse_header(struct cursor *c, struct log_block *block, uint64_t *content_size) {
    uint32_t version = cursor_be32(c), type = cursor_be32(c);
    struct bytes command = BYTES("0");
    for (uint32_t left = cursor_be32(c); left > 0 && !c->overrun; left--) {
        uint32_t key = cursor_be32(c);
        struct bytes value = cursor_take(c, cursor_be32(c));
        if (key == HEADER_INSTANT)
            block->instant = value;
        else if (key == HEADER_TARGET)
            block->target = value;
        else if (key == HEADER_COMMAND)
            command = value;
        else if (key == HEADER_COMPACTED)
            block->compacted = value;
    }
    *content_size = cursor_be64(c);
    block->kind = version != 1                                     ? BLOCK_FOREIGN
                  : type == TYPE_HFILE                             ? BLOCK_HFILE
                  : type == TYPE_DELETE                            ? BLOCK_DELETES
                  : type == TYPE_COMMAND && bytes_is(command, "0") ? BLOCK_ROLLBACK
                                                                   : BLOCK_FOREIGN;
}

static bool step_header(struct log_walk *walk) {
    uint64_t left = walk->object->size - walk->start;
    if (left < MAGIC_SIZE && walk->start > 0) {
        walk->state = WALKED;
        return true;
    }
    struct bytes held = held_from(walk, walk->start);
    struct cursor c = cursor_over(held);
    bool has_magic = bytes_equal(cursor_take(&c, MAGIC_SIZE), MAGIC);
    uint64_t length = cursor_be64(&c), content_size;
    struct log_block block = {0};
    parse_header(&c, &block, &content_size);
    uint64_t longest = min_u64(min_u64(left, MAX_HEADER_SIZE), max_u64(length, HEAD_SIZE));
    if (c.overrun && held.len < longest)
        return need(walk, walk->start, walk->start + max_u64(HEAD_SIZE, 8 * held.len));

    struct arena *arena = &walk->file->arena;
    bool has_instant = has_magic && is_instant_time(block.instant);
    walk->block = (struct log_block){.kind = block.kind};
    if (has_instant)
        walk->block.instant = arena_bytes(arena, block.instant);
    uint64_t header_size = held.len - c.rest.len;
    if (!has_instant || c.overrun || length > left - LEAD_SIZE || content_size > length ||
        header_size + content_size + FOOTER_SIZE > LEAD_SIZE + length)
        return add_torn_block(walk);
    walk->block.target = arena_bytes(arena, block.target);
    walk->block.compacted = arena_bytes(arena, block.compacted);
    walk->block.content.start = walk->start + header_size;
    walk->block.content.end = walk->block.content.start + content_size;
    walk->end = walk->start + LEAD_SIZE + length;
    walk->state = AT_BLOCK_END;
    return true;
}

/* One read brings the end of an embedded HFile, the closing length and the next header. */
static bool step_block_end(struct log_walk *walk, uint64_t tail_size) {
    bool is_last = walk->object->size - walk->end < MAGIC_SIZE;
    struct cursor c = cursor_over(held_from(walk, walk->end - LENGTH_SIZE));
    uint64_t length = cursor_be64(&c);
    bool next_is_sound = is_last || bytes_equal(cursor_take(&c, MAGIC_SIZE), MAGIC);
    if (c.overrun) {
        struct range content = walk->block.content;
        uint64_t start = content.end - min_u64(range_size(content), tail_size);
        return need(walk, start, walk->end + HEAD_SIZE);
    }
    if (length != walk->end - walk->start - LENGTH_SIZE || !next_is_sound)
        return add_torn_block(walk);
    return add_block(walk, AT_HEADER, walk->end);
}

static bool step_search(struct log_walk *walk) {
    uint64_t size = walk->object->size;
    struct bytes held = held_from(walk, walk->start);
    size_t at = bytes_find(held, MAGIC);
    if (at != BYTES_NOT_FOUND) {
        walk->start += at;
        walk->state = AT_HEADER;
    } else if (walk->start + held.len >= size) {
        walk->state = WALKED;
    } else {
        walk->start += held.len - min_u64(held.len, MAGIC_SIZE - 1);
        return need(walk, walk->start, walk->start + SEARCH_SIZE);
    }
    return true;
}

static bool advance(struct log_walk *walk, uint64_t tail_size, struct err *err) {
    walk->needed = (struct range){0};
    for (bool going = true; going && walk->state != WALKED;)
        going = walk->state == AT_HEADER      ? step_header(walk)
                : walk->state == AT_BLOCK_END ? step_block_end(walk, tail_size)
                                              : step_search(walk);
    return arena_ok(&walk->file->arena, err);
}

static struct want want_of(struct object *object, struct range range) {
    return (struct want){.object = object, .range = range, .why = PURPOSE_INDEX};
}

static void finish_log_file(struct shared *shared) {
    arena_free(&((struct log_file *)shared)->arena);
}

/* Most logs are one block, so their two ends tell everything. */
static bool start_walk(struct store *store, struct log_walk *walk, struct err *err) {
    uint64_t size = walk->object->size, tail_size = store->tail_size + FOOTER_SIZE;
    walk->file =
        shared_new(sizeof *walk->file, sizeof *walk->file, store->budget, finish_log_file, err);
    if (!walk->file)
        return false;
    walk->file->arena.budget = store->budget;
    walk->needed = (struct range){0, size};
    if (size > HEAD_SIZE + tail_size) {
        walk->needed.end = HEAD_SIZE;
        walk->tail = want_of(walk->object, (struct range){size - tail_size, size});
    }
    return size > 0 || advance(walk, 0, err);
}

static bool is_tail_due(const struct log_walk *walk) {
    return walk->tail.object && walk->tail.got.bytes.len == 0;
}

static bool receive(struct store *store, struct log_walk *walk, struct err *err) {
    if (walk->window.got.bytes.len != range_size(walk->needed))
        return err_set(err, ERR_CHANGED, "the log file %s is not as long as it was listed",
                       quoted(path_file_name(bytes_str(walk->object->key))).text);
    return store_allow_work(store, range_size(walk->needed), err) &&
           advance(walk, store->tail_size, err);
}

/* Reads what every unfinished walk needs, and takes each as far as that allows. `wants` has room
 * for two a walk. */
static bool run_round(struct table *table, struct log_walk *walks, size_t count, struct want *wants,
                      bool *is_over, struct err *err) {
    size_t used = 0;
    for (struct log_walk *walk = walks; walk < walks + count; walk++) {
        if (walk->state == WALKED)
            continue;
        wants[used++] = want_of(walk->object, walk->needed);
        if (is_tail_due(walk))
            wants[used++] = walk->tail;
    }
    *is_over = used == 0;
    if (!table_read(table, wants, used, err))
        return false;
    bool ok = true;
    for (struct log_walk *walk = walks; walk < walks + count; walk++) {
        if (walk->state == WALKED)
            continue;
        slice_release(&walk->window.got);
        walk->window = *wants++;
        if (is_tail_due(walk))
            walk->tail = *wants++;
        ok = ok && receive(table->store, walk, err);
    }
    return ok;
}

static void end_walk(struct store *store, struct log_walk *walk, bool ok) {
    slice_release(&walk->window.got);
    slice_release(&walk->tail.got);
    if (!ok)
        return;
    struct want whole = want_of(walk->object, (struct range){0, walk->object->size});
    shared_adopt_arena(&walk->file->shared, &walk->file->arena);
    store_put_decoded(store, &whole, FORM_LOG, &walk->file->shared);
}

bool log_files_read(struct table *table, struct object *const *objects, size_t count,
                    struct log_file **files, struct err *err) {
    struct store *store = table->store;
    struct arena scratch = {.budget = store->budget};
    struct log_walk *walks = arena_alloc(&scratch, count, sizeof *walks);
    struct want *wants = arena_alloc(&scratch, 2 * count, sizeof *wants);
    size_t walking = 0;
    bool ok = (walks && wants) || err_over_budget(err);
    for (size_t i = 0; i < count; i++) {
        struct want whole = want_of(objects[i], (struct range){0, objects[i]->size});
        files[i] = ok ? (struct log_file *)store_get_decoded(store, &whole, FORM_LOG) : NULL;
        if (ok && !files[i]) {
            walks[walking].object = objects[i];
            ok = start_walk(store, &walks[walking], err);
            files[i] = walks[walking++].file;
        }
    }
    for (bool is_over = false; ok && !is_over;)
        ok = run_round(table, walks, walking, wants, &is_over, err);
    for (size_t i = 0; i < walking; i++)
        end_walk(store, &walks[i], ok);
    if (!ok)
        log_files_release(files, count);
    arena_free(&scratch);
    return ok;
}

void log_files_release(struct log_file **files, size_t count) {
    for (size_t i = 0; i < count; i++) {
        shared_release(files[i] ? &files[i]->shared : NULL);
        files[i] = NULL;
    }
}

struct log_file *log_file_read(struct store *store, struct object *object, struct err *err) {
    struct table none = {.store = store}; /* The walk uses only its store. */
    struct log_file *file;
    return log_files_read(&none, &object, 1, &file, err) ? file : NULL;
}

bool log_file_recognize(struct store *store, struct object *object, bool *is_log, struct err *err) {
    struct want head = want_of(object, (struct range){0, MAGIC_SIZE});
    if (!store_read(store, &head, 1, err))
        return false;
    *is_log = bytes_equal(head.got.bytes, MAGIC);
    slice_release(&head.got);
    return true;
}

/* Delete blocks */

enum { AVRO_PAYLOAD_VERSION = 3 };

/* The payload has no schema with it. Each of its records is a nullable key, a nullable partition
 * and an ordering value, which is a union of wrappers around these types. */
static const enum avro_kind ordering_kinds[] = {
    AVRO_NULL,   AVRO_BOOLEAN, AVRO_INT,   AVRO_LONG, AVRO_FLOAT, AVRO_DOUBLE, AVRO_BYTES,
    AVRO_STRING, AVRO_INT,     AVRO_BYTES, AVRO_LONG, AVRO_LONG,  AVRO_ARRAY,
};

static bool is_present(struct avro_reader *r) {
    int64_t branch = cursor_zigzag(&r->cursor);
    return branch == 1 || (branch != 0 && avro_fail(r, AVRO_DAMAGED));
}

static void skip_ordering_value(struct avro_reader *r, bool may_be_array) {
    uint64_t branch = (uint64_t)cursor_zigzag(&r->cursor);
    if (branch >= COUNT_OF(ordering_kinds) - !may_be_array) {
        avro_fail(r, AVRO_DAMAGED);
        return;
    }
    enum avro_kind kind = ordering_kinds[branch];
    if (kind == AVRO_FLOAT || kind == AVRO_DOUBLE) {
        avro_read_real(r, kind);
    } else if (kind == AVRO_BYTES || kind == AVRO_STRING) {
        avro_read_bytes(r);
    } else if (kind != AVRO_ARRAY && kind != AVRO_NULL) {
        avro_read_integer(r, kind);
    } else if (kind == AVRO_ARRAY && is_present(r)) {
        for (uint64_t left; (left = avro_read_block(r)) > 0;)
            while (left-- > 0 && !r->cursor.overrun)
                skip_ordering_value(r, false);
    }
}

static bool read_keys(struct deletes *deletes, struct bytes content, struct err *err) {
    struct cursor c = cursor_over(content);
    uint32_t version = cursor_be32(&c);
    struct avro_reader r = avro_reader_over(cursor_take(&c, cursor_be32(&c)));
    if (version == 1 || version == 2)
        return err_set(err, ERR_UNSUPPORTED,
                       "a delete block is in the Kryo form of old writers (version %u): compact "
                       "the metadata table",
                       version);
    if (c.overrun || version != AVRO_PAYLOAD_VERSION)
        return err_set(err, ERR_CORRUPT, "a delete block is damaged");
    for (uint64_t left; (left = avro_read_block(&r)) > 0;)
        while (left-- > 0 && !r.cursor.overrun) {
            if (is_present(&r) &&
                !names_add_copy(&deletes->keys, &deletes->arena, avro_read_bytes(&r), err))
                return false;
            if (is_present(&r))
                avro_read_bytes(&r);
            skip_ordering_value(&r, true);
        }
    return avro_reader_finish(&r, err) || err_wrap(err, "a delete block is damaged");
}

static void finish_deletes(struct shared *shared) {
    arena_free(&((struct deletes *)shared)->arena);
}

struct deletes *deletes_parse(struct bytes content, struct budget *budget, struct err *err) {
    struct deletes *deletes =
        shared_new(sizeof *deletes, sizeof *deletes, budget, finish_deletes, err);
    if (!deletes)
        return NULL;
    deletes->arena.budget = budget;
    if (!read_keys(deletes, content, err)) {
        deletes_release(deletes);
        return NULL;
    }
    names_sort(&deletes->keys);
    shared_adopt_arena(&deletes->shared, &deletes->arena);
    return deletes;
}
