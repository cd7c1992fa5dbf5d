/* The typed values that a filter is tried on: fields of records, bounds of statistics and the
 * values in a partition's path. A value borrows its bytes. */
#pragma once

#include "base/arena.h"
#include "base/clock.h"

enum value_kind {
    VALUE_NULL,
    VALUE_OPAQUE, /* Not null, and of a type that has no order here: a record, a list, a UUID. */
    VALUE_BOOLEAN,
    VALUE_INTEGER,
    VALUE_FLOAT,
    VALUE_DOUBLE,
    VALUE_DECIMAL,
    VALUE_STRING,
    VALUE_BYTES,
    VALUE_DATE,            /* Days since 1970. */
    VALUE_TIME,            /* Since midnight. */
    VALUE_TIMESTAMP,       /* Since 1970 in UTC. */
    VALUE_LOCAL_TIMESTAMP, /* Since 1970 on a clock without a zone. */
};

/* The scales of times and timestamps. */
enum { SCALE_MILLIS = 3, SCALE_MICROS = 6, SCALE_NANOS = 9 };

struct value {
    enum value_kind kind;
    int32_t scale; /* Digits after the point: of a decimal, or of a time in seconds. */
    union {
        int64_t integer;    /* Booleans (0 or 1), dates and times too. */
        double real;        /* Floats too. */
        struct bytes bytes; /* Of a decimal: the unscaled number, big-endian two's complement. */
    };
};

/* Bits, so that a set of outcomes is a number too. */
enum order {
    ORDER_NONE = 0, /* The two cannot be compared. */
    ORDER_LESS = 1,
    ORDER_EQUAL = 2,
    ORDER_GREATER = 4,
    ORDER_ANY = 7,
};

static inline enum order order_from_sign(int sign) {
    return sign < 0 ? ORDER_LESS : sign > 0 ? ORDER_GREATER : ORDER_EQUAL;
}

static inline struct value value_boolean(bool boolean) {
    return (struct value){.kind = VALUE_BOOLEAN, .integer = boolean};
}

static inline struct value value_integer(int64_t integer) {
    return (struct value){.kind = VALUE_INTEGER, .integer = integer};
}

static inline struct value value_string(struct bytes string) {
    return (struct value){.kind = VALUE_STRING, .bytes = string};
}

static inline bool value_is_real(const struct value *value) {
    return value->kind == VALUE_FLOAT || value->kind == VALUE_DOUBLE;
}

/* Orders two values of one kind, whatever their scales; floats and doubles count as one, and so do
 * integers and decimals. As in SQL engines, -0.0 equals 0.0 and NaN is above every number. */
enum order value_compare(const struct value *a, const struct value *b);

/* Times and timestamps as moments */

/* From a count of seconds with `scale` digits, 0 to 9, after the point. */
bool moment_from_ticks(int64_t ticks, int32_t scale, struct moment *out);

/* The inverse, at the smallest scale that is exact. False if that overflows. */
bool moment_to_ticks(struct moment moment, int64_t *ticks, int32_t *scale);

int64_t moment_day(struct moment moment); /* Since 1970, rounded down. */
int moment_compare(struct moment a, struct moment b);
