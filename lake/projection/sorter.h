/* Sorts any number of records by key in bounded memory. What does not fit is written as sorted runs
 * to temporary files. */
#pragma once

#include "base/step.h"
#include "lake/projection/workspace.h"
#include "seek/store.h"

struct sorter;

/* It holds about `memory` bytes of records, which `budget` pays for if it is not NULL. */
struct sorter *sorter_new(const struct scratch_ops *scratch, uint64_t memory, struct budget *budget,
                          struct err *err);
void sorter_free(struct sorter *sorter); /* Accepts NULL. */

/* Copies the record. After a failure of any function, only free the sorter. */
bool sorter_add(struct sorter *sorter, struct bytes key, struct bytes value, struct err *err);

/* Call once, between the last sorter_add() and the first sorter_next(). */
bool sorter_finish(struct sorter *sorter, struct err *err);

/* STEP_MORE gives the next record, valid until the next call. Equal keys come in any order. */
enum step sorter_next(struct sorter *sorter, struct bytes *key, struct bytes *value,
                      struct err *err);
