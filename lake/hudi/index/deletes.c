#include "lake/hudi/index/deletes.h"

#include "base/shared_arena.h"
#include "seek/avro/reader.h"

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
