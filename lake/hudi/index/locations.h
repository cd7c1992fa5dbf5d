/* From record keys to file groups, and from a secondary index's values to record keys. */
#pragma once

#include "lake/hudi/table.h"
#include "seek/avro/value.h"
#include "seek/selector.h"

struct location {
    struct bytes partition;
    struct bytes file_id;
    size_t key;         /* Its position among the selector's keys. */
    int64_t written_at; /* Milliseconds since 1970, by the writer's time zone. */
};

struct locations {
    ARRAY_OF(struct location); /* By partition, then file id. */
};

enum { FILE_ID_SIZE = 64 }; /* Holds a UUID and any number after it. */

/* Reads a record of the record index. The views point into it or into `file_id`. */
struct location location_read(const struct avro_value *record, char file_id[static FILE_ID_SIZE]);

int location_compare(const void *left, const void *right); /* By partition, then file id. */

/* Looks up the exact keys of a sealed selector. A partitioned index may have a key once in each
 * partition; `partitions`, which is sorted or NULL, limits the search. */
bool locations_find(struct table *table, const struct table_index *record_index,
                    const struct selector *keys, const struct names *partitions,
                    struct arena *arena, struct locations *out, struct err *err);

/* The partitions that have a location, sorted. */
bool locations_partitions(const struct locations *locations, struct arena *arena, struct names *out,
                          struct err *err);

/* The secondary index on a column, or NULL. */
const struct table_index *secondary_index_on(const struct snapshot *snapshot, struct bytes column);

/* Adds the keys of the records that have one of `values`, as the index spells them, to `keys`, and
 * seals it. A value of one NUL stands for null. More than MAX_KEYS is ERR_LIMIT. */
bool secondary_find_keys(struct table *table, const struct table_index *index,
                         const struct names *values, struct selector *keys, struct err *err);
