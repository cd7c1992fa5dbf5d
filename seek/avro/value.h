/* A datum as a tree, for logic that needs its fields. */
#pragma once

#include "base/text.h"
#include "seek/avro/schema.h"

/* It points into its datum, its schema and an arena, which must all outlive it. */
struct avro_value {
    const struct avro_type *type; /* Never a union: the branch that was taken. */
    union {
        int64_t integer;    /* Boolean, int, long. */
        double real;        /* Float, double. */
        struct bytes bytes; /* Bytes, string, fixed, and an enum's symbol. */
        struct {
            struct avro_value *items; /* Fields or elements; for a map, key, value, key, value... */
            size_t count;             /* Of fields, elements or pairs. */
        };
    };
};

extern const struct avro_value avro_null;

bool avro_decode(const struct avro_type *type, struct bytes datum, struct arena *arena,
                 struct avro_value *out, struct err *err);

/* Appends `value` as a datum of `type`. Its parts may come from other schemas: fields and union
 * branches are matched by name, and a field that the value lacks is written as null or false. */
bool avro_encode(const struct avro_type *type, const struct avro_value *value, struct text *out,
                 struct err *err);

/* The accessors never fail: a missing field is &avro_null, and a value of another kind is 0, empty
 * or has no items. So a path into a record of any schema needs no checks on the way. */
static inline const struct avro_value *avro_field_named(const struct avro_value *record,
                                                        struct bytes name) {
    const struct avro_member *field = avro_type_field(record->type, name);
    return field ? &record->items[field - record->type->members] : &avro_null;
}

static inline const struct avro_value *avro_field(const struct avro_value *record,
                                                  const char *name) {
    return avro_field_named(record, bytes_str(name));
}

static inline bool avro_is(const struct avro_value *value, enum avro_kind kind) {
    return value->type->kind == kind;
}

static inline int64_t avro_integer(const struct avro_value *value) {
    return value->type->kind >= AVRO_BOOLEAN && value->type->kind <= AVRO_LONG ? value->integer : 0;
}

static inline struct bytes avro_bytes(const struct avro_value *value) {
    bool has_bytes = value->type->kind >= AVRO_BYTES && value->type->kind <= AVRO_ENUM;
    return has_bytes ? value->bytes : bytes_of(NULL, 0);
}

/* The number of items if `value` is of this kind, which is an array or a map. */
static inline size_t avro_count(const struct avro_value *value, enum avro_kind kind) {
    return avro_is(value, kind) ? value->count : 0;
}

static inline struct bytes avro_map_key(const struct avro_value *map, size_t index) {
    return map->items[2 * index].bytes;
}

static inline const struct avro_value *avro_map_value(const struct avro_value *map, size_t index) {
    return &map->items[2 * index + 1];
}
