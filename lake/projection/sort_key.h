/* The keys of a projection that is ordered by fields: each field's value, encoded so that bytes
 * sort as values do, and then the record's own key. */
#pragma once

#include "base/text.h"
#include "lake/where/where.h"
#include "seek/selector.h"

enum { MAX_SORT_FIELDS = 8 };

/* A value's first byte. A field may hold several types, as the bounds of statistics do. */
enum sort_tag {
    SORT_NULL,
    SORT_BOOLEAN,
    SORT_INTEGER,
    SORT_DOUBLE,
    SORT_STRING,
    SORT_OTHER, /* Any other type. Nothing follows the tag, so these are in no order. */
    SORT_TAG_COUNT,
};

/* Appends one field, and returns its tag. */
enum sort_tag sort_key_put(struct text *key, const struct value *value);

/* What follows so many fields. False if `sort_key` does not start with them. */
bool sort_key_record_key(struct bytes sort_key, size_t field_count, struct bytes *record_key);

#define NO_COLUMN SIZE_MAX

struct sort_field {
    size_t column; /* Of the filter, or NO_COLUMN if it does not name the field. */
    unsigned tags; /* Bit 1 << tag is set for each that occurs in the field. */

    /* VALUE_DATE or VALUE_TIMESTAMP if its integers stand for those, and otherwise VALUE_NULL. */
    enum value_kind counts;
};

/* In a field that has one type, a date can be stored as its days and a timestamp as its
 * microseconds, rounded down, and so be searched. Other values are returned as they are. */
struct value sort_key_as_number(struct value value);

/* Describes such a field, but for its column. */
struct sort_field sort_field_of_kind(enum value_kind kind);

/* Adds ranges that hold every record that matches `filter`: from equalities on leading fields, and
 * then bounds on one more. `*used` is the number of fields that helped; if it is 0, the order does
 * not suit the filter and nothing was added. */
bool sort_key_select(const struct where *filter, const struct sort_field *fields, size_t count,
                     struct selector *selector, size_t *used, struct err *err);
