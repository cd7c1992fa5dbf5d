/* The typed content of column and partition statistics. Values point into the record. */
#pragma once

#include "lake/where/where.h"
#include "seek/avro/value.h"

/* The part of a metadata record that the functions below take. */
static inline const struct avro_value *stats_payload(const struct avro_value *record) {
    return avro_field(record, "ColumnStatsMetadata");
}

/* "minValue" or "maxValue". VALUE_OPAQUE if its type is not one that we can order. */
struct value stats_bound(const struct avro_value *payload, const char *name);

struct column_stats stats_read(const struct avro_value *payload);

/* A primitive as it is stored, whatever its logical type. VALUE_OPAQUE for any other. */
struct value value_from_avro(const struct avro_value *value);
