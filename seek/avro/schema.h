/* A compiled Avro schema. It is immutable, so threads may share it. */
#pragma once

#include "base/arena.h"
#include "base/shared.h"

enum { AVRO_MAX_DEPTH = 64 }; /* Of schemas and of data. */

enum avro_kind {
    AVRO_NULL,
    AVRO_BOOLEAN,
    AVRO_INT,
    AVRO_LONG,
    AVRO_FLOAT,
    AVRO_DOUBLE,
    AVRO_BYTES,
    AVRO_STRING,
    AVRO_FIXED,
    AVRO_ENUM,
    AVRO_RECORD,
    AVRO_ARRAY,
    AVRO_MAP,
    AVRO_UNION,
};

/* A record's field, a union's branch or an enum's symbol. */
struct avro_member {
    struct bytes name;
    struct bytes json; /* Ready to write: `"symbol"`, `"first_field":` or `,"later_field":`. */
    const struct avro_type *type;
};

/* A record's fields may lead back to the record. */
struct avro_type {
    enum avro_kind kind;
    struct bytes name;    /* Of a record, enum or fixed, without its namespace. */
    struct bytes logical; /* The logicalType, if any. Decoding ignores it. */
    int scale;            /* Of a decimal. */
    const struct avro_member *members;
    size_t count;                  /* Of members, or of the bytes of a fixed. */
    const struct avro_type *items; /* Of an array or a map. */
};

struct avro_schema {
    struct shared shared;
    const struct avro_type *root;
    struct bytes text;                   /* As it was given. */
    const struct avro_member *key_field; /* The root record's string field `key`, or NULL. */
    struct arena arena;
};

/* Copies what it needs of `json`. A bad schema is ERR_CORRUPT, and one nested too deeply
 * ERR_LIMIT. */
struct avro_schema *avro_schema_parse(struct bytes json, struct budget *budget, struct err *err);

static inline void avro_schema_release(struct avro_schema *schema) {
    shared_release(schema ? &schema->shared : NULL);
}

/* A record's field by name. NULL if there is none, or `type` is no record. */
static inline const struct avro_member *avro_type_field(const struct avro_type *type,
                                                        struct bytes name) {
    for (size_t i = 0; type->kind == AVRO_RECORD && i < type->count; i++)
        if (bytes_equal(name, type->members[i].name))
            return &type->members[i];
    return NULL;
}

/* The other branch of a union of null and one type; any other type as it is. */
const struct avro_type *avro_type_without_null(const struct avro_type *type);
