/* Writes a whole generated table. */
#pragma once

#include "cli/sample/indexes.h"

#define SAMPLE_KEYS_FILE "sample-keys.csv"

/* SAMPLE_KEYS_FILE gets up to `sample_keys` of the table's keys, with their locations. */
bool generate_table(const struct table_plan *plan, uint64_t sample_keys, struct err *err);
