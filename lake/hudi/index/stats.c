#include "lake/hudi/index/stats.h"

/* What a wrapped primitive stands for. */
struct meaning {
    enum value_kind stored, kind;
    int32_t scale;
};

enum { V1_DECIMAL_SCALE = 15, DECIMAL_ORDINAL = 10, LARGEST_SCALE = 1000 };

/* Version 1 statistics: by the name of the wrapper. Others mean the primitive that they hold. */
static const struct {
    const char *name;
    struct meaning meaning;
} wrappers[] = {
    {"DateWrapper", {VALUE_INTEGER, VALUE_DATE, 0}},
    {"LocalDateWrapper", {VALUE_INTEGER, VALUE_DATE, 0}},
    {"DecimalWrapper", {VALUE_BYTES, VALUE_DECIMAL, V1_DECIMAL_SCALE}},
    {"TimeMicrosWrapper", {VALUE_INTEGER, VALUE_TIME, SCALE_MICROS}},
    {"TimestampMicrosWrapper", {VALUE_INTEGER, VALUE_TIMESTAMP, SCALE_MICROS}},
};

/* Version 2: by the type ordinal. Those left out, such as UUID, have no order here. */
static const struct meaning ordinals[] = {
    [2] = {VALUE_BOOLEAN, VALUE_BOOLEAN, 0},
    [3] = {VALUE_INTEGER, VALUE_INTEGER, 0},
    [4] = {VALUE_INTEGER, VALUE_INTEGER, 0},
    [5] = {VALUE_FLOAT, VALUE_FLOAT, 0},
    [6] = {VALUE_DOUBLE, VALUE_DOUBLE, 0},
    [7] = {VALUE_STRING, VALUE_STRING, 0},
    [8] = {VALUE_BYTES, VALUE_BYTES, 0},
    [9] = {VALUE_BYTES, VALUE_BYTES, 0},
    [DECIMAL_ORDINAL] = {VALUE_BYTES, VALUE_DECIMAL, 0},
    [12] = {VALUE_INTEGER, VALUE_DATE, 0},
    [13] = {VALUE_INTEGER, VALUE_TIME, SCALE_MILLIS},
    [14] = {VALUE_INTEGER, VALUE_TIME, SCALE_MICROS},
    [15] = {VALUE_INTEGER, VALUE_TIMESTAMP, SCALE_MILLIS},
    [16] = {VALUE_INTEGER, VALUE_TIMESTAMP, SCALE_MICROS},
    [17] = {VALUE_INTEGER, VALUE_TIMESTAMP, SCALE_NANOS},
    [18] = {VALUE_INTEGER, VALUE_LOCAL_TIMESTAMP, SCALE_MILLIS},
    [19] = {VALUE_INTEGER, VALUE_LOCAL_TIMESTAMP, SCALE_MICROS},
    [20] = {VALUE_INTEGER, VALUE_LOCAL_TIMESTAMP, SCALE_NANOS},
};

static const struct value opaque = {.kind = VALUE_OPAQUE};

struct value value_from_avro(const struct avro_value *value) {
    switch (value->type->kind) {
    case AVRO_NULL:
        return (struct value){.kind = VALUE_NULL};
    case AVRO_BOOLEAN:
        return value_boolean(value->integer);
    case AVRO_INT:
    case AVRO_LONG:
        return value_integer(value->integer);
    case AVRO_FLOAT:
        return (struct value){.kind = VALUE_FLOAT, .real = value->real};
    case AVRO_DOUBLE:
        return (struct value){.kind = VALUE_DOUBLE, .real = value->real};
    case AVRO_STRING:
    case AVRO_ENUM:
        return value_string(value->bytes);
    case AVRO_BYTES:
    case AVRO_FIXED:
        return (struct value){.kind = VALUE_BYTES, .bytes = value->bytes};
    default:
        return opaque;
    }
}

static struct value interpret(struct value stored, struct meaning meaning) {
    if (stored.kind != meaning.stored)
        return opaque;
    stored.kind = meaning.kind;
    stored.scale = meaning.scale;
    return stored;
}

static struct value by_ordinal(struct value stored, uint64_t ordinal, struct bytes details) {
    if (ordinal >= COUNT_OF(ordinals))
        return opaque;
    struct meaning meaning = ordinals[ordinal];
    if (ordinal == DECIMAL_ORDINAL) {
        uint64_t scale;
        bytes_split(&details, ','); /* "precision,scale" */
        if (!bytes_to_u64(bytes_trim(details), &scale) || scale > LARGEST_SCALE)
            return opaque;
        meaning.scale = (int32_t)scale;
    }
    return interpret(stored, meaning);
}

struct value stats_bound(const struct avro_value *payload, const char *name) {
    const struct avro_value *wrapper = avro_field(payload, name);
    if (avro_is(wrapper, AVRO_NULL))
        return (struct value){.kind = VALUE_NULL};
    struct value stored = value_from_avro(avro_field(wrapper, "value"));
    if (stored.kind == VALUE_NULL)
        return opaque;
    const struct avro_value *type = avro_field(payload, "valueType");
    uint64_t ordinal = (uint64_t)avro_integer(avro_field(type, "typeOrdinal"));
    if (ordinal != 0)
        return by_ordinal(stored, ordinal, avro_bytes(avro_field(type, "additionalInfo")));
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        if (bytes_is(wrapper->type->name, wrappers[i].name))
            return interpret(stored, wrappers[i].meaning);
    return stored;
}

static int64_t count_of(const struct avro_value *payload, const char *name) {
    const struct avro_value *count = avro_field(payload, name);
    return avro_is(count, AVRO_LONG) && count->integer >= 0 ? count->integer : COUNT_UNKNOWN;
}

struct column_stats stats_read(const struct avro_value *payload) {
    return (struct column_stats){stats_bound(payload, "minValue"), stats_bound(payload, "maxValue"),
                                 count_of(payload, "valueCount"), count_of(payload, "nullCount")};
}
