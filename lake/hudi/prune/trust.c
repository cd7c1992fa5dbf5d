#include "lake/hudi/prune/trust.h"

#include <float.h>
#include <math.h>

#include "lake/hudi/index/stats.h"

enum {
    /* Parquet's writer does not think of ending a row group before it has this many rows. */
    ONE_ROW_GROUP = 100,
    /* It leaves out a row group's statistics once their two bounds take twice this together. */
    LONG_VALUE = 2048,
    /* Nulls alone take no more than a page header, and a little for every so many rows. */
    PAGE_HEADER = 100,
    NULLS_PER_BYTE = 128,
};

static void forget_bounds(struct column_stats *stats) {
    stats->min = stats->max = (struct value){.kind = VALUE_OPAQUE};
}

static bool is_real(enum value_kind kind) {
    return kind == VALUE_FLOAT || kind == VALUE_DOUBLE;
}

/* Whether the record adds up several row groups or files, so that one of them may be false. */
static bool is_sum(const struct column_stats *stats, enum stats_origin origin) {
    return origin == STATS_OF_PARTITION ||
           (origin == STATS_OF_BASE_FILE &&
            (stats->value_count == COUNT_UNKNOWN || stats->value_count > ONE_ROW_GROUP));
}

/* A row group with a NaN is recorded as 0.0 to 0.0. True zeros have a minimum of -0.0. */
static bool may_hide_nan(const struct column_stats *stats, enum stats_origin origin) {
    if (origin == STATS_OF_LOG || !value_is_real(&stats->min) || !value_is_real(&stats->max))
        return false;
    if (stats->min.real > 0 || stats->max.real < 0)
        return false;
    return is_sum(stats, origin) ||
           (stats->min.real == 0 && stats->max.real == 0 && !signbit(stats->min.real));
}

/* A row group without statistics is recorded as all null. Only its size gives it away. */
static bool may_hide_values(const struct column_stats *stats, const struct column *column,
                            enum stats_origin origin, int64_t size) {
    if (stats->null_count == stats->value_count)
        return size >= LONG_VALUE || size > PAGE_HEADER + stats->value_count / NULLS_PER_BYTE;
    bool may_be_long = column->kind == VALUE_STRING || column->kind == VALUE_NULL;
    return may_be_long && is_sum(stats, origin) && stats->null_count != 0 && size >= LONG_VALUE;
}

/* Readers round a promoted value, some of them by way of its decimal text, and so did Hudi when it
 * added up a partition. None of them moves it further than the next float. */
static struct value next_float(struct value bound, float direction) {
    float nearest = bound.kind == VALUE_INTEGER ? (float)bound.integer : (float)bound.real;
    return (struct value){.kind = VALUE_DOUBLE, .real = (double)nextafterf(nearest, direction)};
}

static bool is_exact_as(enum value_kind kind, struct value bound) {
    int64_t limit = INT64_C(1) << (kind == VALUE_FLOAT ? FLT_MANT_DIG : DBL_MANT_DIG);
    return bound.kind == VALUE_INTEGER && bound.integer >= -limit && bound.integer <= limit;
}

/* A bound of another type than its column's was written before the type changed, or stands for
 * something that its wrapper does not say. Only promoted numbers still order as the column does. */
static struct value as_column_type(struct value bound, const struct column *column, float outward,
                                   enum stats_origin origin) {
    bool is_time = bound.kind >= VALUE_TIME;
    if (bound.kind == VALUE_NULL || column->kind == VALUE_NULL)
        return bound;
    if (is_real(column->kind) && is_exact_as(column->kind, bound))
        return (struct value){.kind = column->kind, .real = (double)bound.integer};
    if (is_real(column->kind) && (bound.kind == VALUE_INTEGER || value_is_real(&bound)) &&
        (bound.kind != column->kind ||
         (origin == STATS_OF_PARTITION && bound.kind == VALUE_DOUBLE)))
        return next_float(bound, outward);
    if (bound.kind == column->kind && (!is_time || bound.scale == column->scale))
        return bound;
    return (struct value){.kind = VALUE_OPAQUE};
}

/* If numbers were promoted to strings, a partition's bounds come from the texts of the least and
 * the greatest number, and "10" lies outside "5" to "9". Every such text sorts from "-" to ":". */
static void allow_for_numbers(struct column_stats *stats) {
    struct bytes low = BYTES("-"), high = BYTES(":");
    if (stats->min.kind != VALUE_STRING || stats->max.kind != VALUE_STRING ||
        bytes_compare(stats->min.bytes, high) >= 0)
        return;
    if (bytes_compare(stats->min.bytes, low) > 0)
        stats->min.bytes = low;
    if (bytes_compare(stats->max.bytes, high) < 0)
        stats->max.bytes = high;
}

/* Java compares bytes as signed numbers. Other formats leave NaN out of their bounds, and may cut
 * timestamps to milliseconds. */
static bool has_other_order(const struct column_stats *stats, enum stats_origin origin) {
    enum value_kind kind = stats->min.kind;
    return kind == VALUE_BYTES ||
           (origin == STATS_OF_EXTERNAL_FILE && (is_real(kind) || kind >= VALUE_TIME));
}

struct column_stats trusted_stats(const struct avro_value *payload, const struct column *column,
                                  enum stats_origin origin) {
    struct column_stats stats = stats_read(payload);
    int64_t size = avro_integer(avro_field(payload, "totalUncompressedSize"));
    /* Hudi counts a value that it cannot compare, such as a map, as null. */
    if (column->kind == VALUE_OPAQUE)
        stats.null_count = COUNT_UNKNOWN;
    if (may_hide_nan(&stats, origin) || may_hide_values(&stats, column, origin, size) ||
        has_other_order(&stats, origin))
        forget_bounds(&stats);
    stats.min = as_column_type(stats.min, column, -INFINITY, origin);
    stats.max = as_column_type(stats.max, column, INFINITY, origin);
    if (origin == STATS_OF_PARTITION && !column_is_hudis(column))
        allow_for_numbers(&stats);
    return stats;
}
