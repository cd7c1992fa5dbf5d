/* The columns of a dataset: their types, and what a field's text means in each. */
#pragma once

#include "base/names.h"
#include "lake/where/value.h"

enum { MAX_CSV_COLUMNS = 4096, MAX_BUCKETS = 4096 };

/* From the narrowest. A column is inferred to have the first that all of its values fit. */
enum csv_type {
    CSV_BOOLEAN,
    CSV_BIGINT,
    CSV_DOUBLE,
    CSV_DATE,
    CSV_TIMESTAMP,
    CSV_STRING,
    CSV_TYPES
};

const char *csv_type_name(enum csv_type type);
bool csv_type_of_name(struct bytes name, enum csv_type *type);
enum value_kind csv_type_kind(enum csv_type type); /* Timestamps are in microseconds. */

struct csv_column {
    struct bytes name;
    enum csv_type type;

    /* The user named the type. Only then may a value lose something to it: a leading zero or plus,
     * digits that the type has no room for, or the doubt whether a point separates thousands. */
    bool is_declared;
};

struct csv_columns {
    ARRAY_OF(struct csv_column);
};

/* Finds the column of this name or, failing that, the only one that has it in another letter case.
 * The error lists the columns. */
bool csv_columns_find(const struct csv_columns *columns, struct bytes name, size_t *position,
                      struct err *err);

/* False if the field does not fit the column's type. An empty field is null. A string borrows the
 * field. With `decimal_comma`, 1,5 is a number as 1.5 is. */
bool csv_value_parse(struct bytes field, const struct csv_column *column, bool decimal_comma,
                     struct value *out);

/* What the fields of one column so far say of its type. Start it zeroed. */
struct type_evidence {
    unsigned misfits; /* Bit 1 << type is set once a field has not fitted it. */
    bool has_value;
};

void type_evidence_add(struct type_evidence *evidence, struct bytes field, bool decimal_comma);
enum csv_type type_evidence_verdict(const struct type_evidence *evidence);

/* Splits a list that is written as one row of CSV, into `arena`. `what` names it in an error. */
bool csv_list_parse(struct bytes text, const char *what, struct arena *arena, struct names *out,
                    struct err *err);

/* The bucket that Spark gives a row, by the values at `positions` in that order. */
unsigned spark_bucket(const struct value *row, const size_t *positions, size_t count,
                      unsigned buckets);
