/* The columns of the data table, and their types. */
#pragma once

#include "lake/hudi/table.h"
#include "lake/where/literal.h"
#include "seek/avro/schema.h"

struct column {
    struct bytes name;    /* As the table spells it. */
    enum value_kind kind; /* VALUE_NULL if the table has no schema to say. */
    int32_t scale;        /* Of a time or timestamp. */

    /* From schema_history_describe(). */
    bool has_changed;         /* It has had another type, or its name another column. */
    struct bytes named_since; /* In files from before this instant, its name is another column's. */
};

/* Finds `count` columns, by their exact names or else in any letter case, in the schema of the
 * latest commit. A dotted name leads into a struct. An unknown one is ERR_INVALID, and the message
 * lists the known. The names live as long as the table. */
bool columns_find(struct table *table, const struct bytes *names, size_t count, struct column *out,
                  struct err *err);

static inline bool column_is_hudis(const struct column *column) {
    return bytes_starts_with(column->name, BYTES("_hoodie_"));
}
