/* Reads the covers of several groups side by side, each in the order of its records' keys.
 *
 * A projection never fails a request. If one cannot be read, these functions fail with
 * `table->projections.retreat` set, and the merge goes on from the same key with other sources. */
#pragma once

#include "lake/projection/index/planner.h"
#include "seek/hfile/seek.h"

struct cover_reader;

/* Borrows the table and the covers, but not the array. */
struct cover_reader *cover_reader_open(struct table *table, const struct cover *const *covers,
                                       size_t count, struct err *err);
void cover_reader_free(struct cover_reader *reader); /* Accepts NULL. */

/* STEP_MORE gives a record, valid until the next call for the same cover, and its schema, valid
 * as long as the table. There may be records that the query's filter will not pass. */
enum step cover_reader_next(struct cover_reader *reader, size_t cover, struct record *record,
                            const struct avro_schema **schema, struct err *err);
