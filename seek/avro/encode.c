#include "seek/avro/value.h"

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
