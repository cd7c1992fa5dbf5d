#include "seek/avro/value.h"

#include "seek/avro/reader.h"

static const struct avro_type null_type = {.kind = AVRO_NULL};
static const struct avro_type map_key_type = {.kind = AVRO_STRING};

const struct avro_value avro_null = {.type = &null_type};

struct decoder {
    struct avro_reader reader;
    struct arena *arena;
};

static void decode_value(struct decoder *d, const struct avro_type *type, struct avro_value *out);

static struct avro_value *new_values(struct decoder *d, size_t count) {
    struct avro_value *values = arena_alloc(d->arena, count, sizeof *values);
    if (!values)
        avro_fail(&d->reader, AVRO_DAMAGED); /* To stop; the arena tells the real cause. */
    return values;
}

static void decode_record(struct decoder *d, const struct avro_type *type, struct avro_value *out) {
    if (!avro_burn(&d->reader, type->count * AVRO_FUEL_PER_VALUE))
        return;
    out->items = new_values(d, type->count);
    out->count = type->count;
    for (size_t i = 0; out->items && i < type->count && !d->reader.cursor.overrun; i++)
        decode_value(d, type->members[i].type, &out->items[i]);
}

static void decode_collection(struct decoder *d, const struct avro_type *type,
                              struct avro_value *out) {
    size_t width = type->kind == AVRO_MAP ? 2 : 1;
    size_t capacity = 0;
    for (uint64_t left; (left = avro_read_block(&d->reader)) > 0;) {
        if (left > capacity - out->count) {
            capacity = max_u64(out->count + left, 2 * capacity);
            struct avro_value *grown = new_values(d, capacity * width);
            if (!grown)
                return;
            if (out->count)
                memcpy(grown, out->items, out->count * width * sizeof *grown);
            out->items = grown;
        }
        for (; left > 0 && !d->reader.cursor.overrun; left--) {
            struct avro_value *item = &out->items[width * out->count++];
            if (type->kind == AVRO_MAP)
                decode_value(d, &map_key_type, item++);
            decode_value(d, type->items, item);
        }
    }
}

static void decode_nested(struct decoder *d, const struct avro_type *type, struct avro_value *out) {
    if (!avro_enter(&d->reader))
        return;
    if (type->kind == AVRO_RECORD)
        decode_record(d, type, out);
    else
        decode_collection(d, type, out);
    d->reader.depth--;
}

static void decode_value(struct decoder *d, const struct avro_type *type, struct avro_value *out) {
    struct avro_reader *r = &d->reader;
    const struct avro_member *member;
    if (type->kind == AVRO_UNION) {
        member = avro_read_member(r, type);
        type = member ? member->type : &null_type;
    }
    *out = (struct avro_value){.type = type, .bytes = {0}};
    switch (type->kind) {
    case AVRO_NULL:
        break;
    case AVRO_BOOLEAN:
    case AVRO_INT:
    case AVRO_LONG:
        out->integer = avro_read_integer(r, type->kind);
        break;
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        out->real = avro_read_real(r, type->kind);
        break;
    case AVRO_BYTES:
    case AVRO_STRING:
        out->bytes = avro_read_bytes(r);
        break;
    case AVRO_FIXED:
        out->bytes = cursor_take(&r->cursor, type->count);
        break;
    case AVRO_ENUM:
        member = avro_read_member(r, type);
        if (member)
            out->bytes = member->name;
        break;
    default:
        decode_nested(d, type, out);
    }
}

bool avro_decode(const struct avro_type *type, struct bytes datum, struct arena *arena,
                 struct avro_value *out, struct err *err) {
    struct decoder decoder = {avro_reader_over(datum), arena};
    decode_value(&decoder, type, out);
    if (arena_ok(arena, err) && avro_reader_finish(&decoder.reader, err))
        return true;
    *out = avro_null;
    return false;
}

const struct avro_value *avro_field_named(const struct avro_value *record, struct bytes name) {
    const struct avro_member *field = avro_type_field(record->type, name);
    return field ? &record->items[field - record->type->members] : &avro_null;
}
