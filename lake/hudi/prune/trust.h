/* How much of a statistics record is true. Hudi records false bounds and counts in known cases, and
 * docs/tables.md lists the rules that these functions apply. */
#pragma once

#include "lake/hudi/columns.h"
#include "lake/where/where.h"
#include "seek/avro/value.h"

/* What a record describes, which says how it was made. */
enum stats_origin {
    STATS_OF_LOG,           /* From the rows, one by one. */
    STATS_OF_BASE_FILE,     /* From the Parquet footer, by adding up the row groups. */
    STATS_OF_PARTITION,     /* By adding up the files' records. */
    STATS_OF_EXTERNAL_FILE, /* From the statistics of another table format. */
};

/* The record's statistics, with whatever may be false widened or made unknown. The value count is
 * always the record's. Bounds point into `payload` or are constants. */
struct column_stats trusted_stats(const struct avro_value *payload, const struct column *column,
                                  enum stats_origin origin);
