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
        avro_fail(&d->reader, AVRO_DAMAGED); /* This stops decoding. The arena reports why. */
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

static bool put_value(struct text *out, const struct avro_type *type,
                      const struct avro_value *value);

static bool fits(const struct avro_type *type, const struct avro_value *value) {
    return avro_is(value, type->kind) && bytes_equal(type->name, value->type->name);
}

static void put_bytes(struct text *out, struct bytes bytes) {
    text_zigzag(out, (int64_t)bytes.len);
    text_put(out, bytes);
}

static void put_real(struct text *out, const struct avro_value *value) {
    union {
        float value;
        uint32_t bits;
    } single = {avro_is(value, AVRO_FLOAT) ? (float)value->real : 0};
    union {
        double value;
        uint64_t bits;
    } wide = {value->real};
    if (avro_is(value, AVRO_FLOAT))
        text_be32(out, __builtin_bswap32(single.bits));
    else
        text_be64(out, __builtin_bswap64(wide.bits));
}

static bool put_choice(struct text *out, const struct avro_type *type,
                       const struct avro_value *value) {
    for (size_t i = 0; i < type->count; i++) {
        const struct avro_member *member = &type->members[i];
        if (member->type ? fits(member->type, value) : bytes_equal(member->name, value->bytes)) {
            text_zigzag(out, (int64_t)i);
            return !member->type || put_value(out, member->type, value);
        }
    }
    return false;
}

static bool put_record(struct text *out, const struct avro_type *type,
                       const struct avro_value *value) {
    for (size_t i = 0; i < type->count; i++) {
        const struct avro_member *field = &type->members[i];
        const struct avro_value *item =
            value->type == type ? &value->items[i] : avro_field_named(value, field->name);
        if (item == &avro_null && field->type->kind == AVRO_BOOLEAN)
            text_putc(out, 0);
        else if (!put_value(out, field->type, item))
            return false;
    }
    return true;
}

static bool put_collection(struct text *out, const struct avro_type *type,
                           const struct avro_value *value) {
    bool is_map = type->kind == AVRO_MAP;
    if (value->count)
        text_zigzag(out, (int64_t)value->count);
    for (size_t i = 0; i < value->count; i++) {
        if (is_map)
            put_bytes(out, avro_map_key(value, i));
        if (!put_value(out, type->items, is_map ? avro_map_value(value, i) : &value->items[i]))
            return false;
    }
    text_zigzag(out, 0);
    return true;
}

static bool put_value(struct text *out, const struct avro_type *type,
                      const struct avro_value *value) {
    if (type->kind != AVRO_UNION && !avro_is(value, type->kind))
        return false;
    switch (type->kind) {
    case AVRO_NULL:
        return true;
    case AVRO_BOOLEAN:
        text_putc(out, value->integer != 0);
        return true;
    case AVRO_INT:
    case AVRO_LONG:
        text_zigzag(out, value->integer);
        return true;
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        put_real(out, value);
        return true;
    case AVRO_BYTES:
    case AVRO_STRING:
        put_bytes(out, value->bytes);
        return true;
    case AVRO_FIXED:
        text_put(out, value->bytes);
        return value->bytes.len == type->count;
    case AVRO_ENUM:
    case AVRO_UNION:
        return put_choice(out, type, value);
    case AVRO_RECORD:
        return put_record(out, type, value);
    default:
        return put_collection(out, type, value);
    }
}

bool avro_encode(const struct avro_type *type, const struct avro_value *value, struct text *out,
                 struct err *err) {
    if (!put_value(out, type, value))
        return err_set(err, ERR_UNSUPPORTED, "an Avro value does not fit the schema it must take");
    return text_ok(out, err);
}
