/* Filters in the `where` language. A parsed filter is immutable, so threads may share it.
 *
 *   filter  = filter OR filter | filter AND filter | NOT filter | ( filter ) | test
 *   test    = column (= | != | <> | < | <= | > | >=) constant, or the other way round
 *           | column [NOT] IN ( constant, ... )  | column [NOT] BETWEEN constant AND constant
 *           | column IS [NOT] NULL  | column [NOT] LIKE 'pattern' [ESCAPE 'c']  | column
 *   column  = name, "name" or `name`, or several joined by dots
 *   constant = 'it''s' | -1.5e3 | TRUE | FALSE | NULL | DATE '...' | TIME '...' | TIMESTAMP '...'
 *
 * The logic is SQL's, with three values. The parser pushes every NOT down into the tests and spells
 * out IN and BETWEEN; what remains is true only if its parts are, so "unknown" needs no value of
 * its own: a test of null, or of a value of another type, fails whether negated or not. */
#pragma once

#include "lake/where/like.h"
#include "lake/where/literal.h"

enum { WHERE_MAX_DEPTH = 64 };

enum where_op { WHERE_AND, WHERE_OR, WHERE_COMPARE, WHERE_IS_NULL, WHERE_LIKE };

struct where_node {
    enum where_op op;
    struct where_node *first; /* AND and OR: the first part. */
    struct where_node *next;  /* The next part of the same parent. */
    size_t column;            /* Tests: an index into the filter's `columns`. */
    unsigned accepts;         /* COMPARE: the orders of the column against `literal` that pass. */
    bool negated;             /* IS_NULL and LIKE. */
    const struct literal *literal;
    const struct like *like;
};

struct where {
    const struct where_node *root;
    const struct bytes *columns; /* Each spelling once, unquoted, with a NUL after it. */
    size_t column_count;
};

/* The filter lives in `arena` and borrows nothing. Bad text is ERR_INVALID, and text that nests
 * too deeply ERR_LIMIT. */
const struct where *where_parse(struct bytes text, struct arena *arena, struct err *err);

/* Rows */

/* Gives the row's value of filter->columns[column]. */
typedef struct value where_value_source(void *context, size_t column);

bool where_matches(const struct where *filter, where_value_source *source, void *context);

/* Statistics */

#define COUNT_UNKNOWN (-1)

/* What is known of one column in one file or partition. */
struct column_stats {
    struct value min, max; /* VALUE_NULL or VALUE_OPAQUE where unknown. */
    int64_t value_count;   /* Nulls included. */
    int64_t null_count;
};

/* For a file that has no statistics. */
static inline struct column_stats column_stats_unknown(void) {
    return (struct column_stats){.value_count = COUNT_UNKNOWN, .null_count = COUNT_UNKNOWN};
}

/* For a column that has this value, which may be null, in every row: a partition's. */
static inline struct column_stats column_stats_constant(struct value value) {
    return (struct column_stats){value, value, 1, value.kind == VALUE_NULL};
}

/* Points `*parts` at the column's statistics in each file that rows are merged from, and returns
 * how many those are, or 0 if nothing is known. They need last only until the next call. */
typedef size_t where_stats_source(void *context, size_t column, const struct column_stats **parts);

/* False only if no row can match. Each test is tried on all parts before tests are combined, since
 * a row may take its columns from different files. */
bool where_may_match(const struct where *filter, where_stats_source *source, void *context);

/* What an index can use. Both may allow more than the filter does, never less. */

struct where_choices {
    const struct literal **items; /* May repeat. None is NULL or LITERAL_NULL. */
    size_t count;
};

/* True if in every matching row the column equals one of a list of constants, which it puts in
 * `arena`. If that has no memory the result is false, which is safe. */
bool where_choices(const struct where *filter, size_t column, struct arena *arena,
                   struct where_choices *out);

struct where_bounds {
    struct value low, high; /* VALUE_NULL where there is none. */
    bool low_excluded, high_excluded;
    struct bytes prefix; /* Of strings, from LIKE. */
};

/* What the filter's AND terms demand of a column whose values are of `kind`. False if nothing. */
bool where_bounds(const struct where *filter, size_t column, enum value_kind kind,
                  struct where_bounds *out);
