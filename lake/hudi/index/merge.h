/* The current records of an index: base files and logs, merged. A merge belongs to one request,
 * and has no lock. */
#pragma once

#include "base/step.h"
#include "lake/hudi/index/route.h"
#include "seek/avro/value.h"

struct merged_record {
    struct bytes key;
    struct bytes value; /* One Avro datum. As it is stored, unless several had to be combined. */
    const struct avro_schema *schema;
    const struct file_slice *group;
};

struct merge;

/* Walks the logs, and reads no data yet. Borrows the table and the query. */
struct merge *merge_start(struct table *table, const struct index_query *query, struct err *err);
void merge_free(struct merge *merge); /* Accepts NULL. */

/* STEP_MORE gives a record, valid until the next call; STEP_END gives none.
 * To bound memory, groups are read in batches of as many as fit. A batch's records come in key
 * order, so those of one group always do. */
enum step merge_next(struct merge *merge, struct merged_record *record, struct err *err);

/* The value of the last record as a tree, valid as long as the record. NULL on failure. */
const struct avro_value *merge_value(struct merge *merge, struct err *err);

/* Takes one record. Returning false stops the merge, and must set `err`. */
typedef bool record_visitor(void *context, struct bytes key, const struct avro_value *value,
                            struct err *err);

/* Runs a whole query. */
bool merge_each(struct table *table, const struct index_query *query, record_visitor *visit,
                void *context, struct err *err);
