/* Runs lookups and table queries on objects in memory. */
#pragma once

#include "tests/fuzz/support/fuzz.h"
#include "tests/unit/support/sample_table.h"

/* A lookup in `file`, whose answer is appended to `body`. False if it was refused. */
bool look_up(struct bytes file, struct bytes query, struct text *body);

/* Requires that a query is refused or gives JSON Lines, and the same again from the cache. */
void query_table(struct table_fixture *table, const char *query);
