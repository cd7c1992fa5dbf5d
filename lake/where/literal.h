/* The constants of a filter. As in SQL, a constant takes the type of the column that it meets, so
 * each is read once in every way that it can be. */
#pragma once

#include "lake/where/number.h"
#include "lake/where/value.h"

enum literal_kind {
    LITERAL_NULL,
    LITERAL_BOOLEAN,
    LITERAL_NUMBER,
    LITERAL_STRING, /* Also meets numbers, booleans, dates and times, if it spells one. */
    LITERAL_MOMENT, /* DATE '...' or TIMESTAMP '...'. Without a zone it is in UTC. */
    LITERAL_TIME,
};

struct literal {
    enum literal_kind kind;
    struct bytes text; /* Without quotes. */
    bool is_boolean, is_number, is_moment, is_time;
    bool boolean;
    struct number number;
    double as_double;
    float as_float;
    struct moment moment; /* Or the time of day. */
};

/* Borrows `text`. False if it does not spell a constant of this kind. */
bool literal_init(struct literal *literal, enum literal_kind kind, struct bytes text);

/* Where `value` lies against `literal`. Exact, except that a float or a double meets the nearest
 * number of its own type, so that `fare = 17.85` finds what is printed as 17.85. */
enum order literal_order(const struct value *value, const struct literal *literal);

/* The same as a set, with every order that some query engine would find: they differ in how they
 * widen floats and cut times. ORDER_ANY if the two cannot be compared. */
unsigned literal_possible_orders(const struct value *value, const struct literal *literal);

/* The one value of `kind` that equals `literal`. False if there is none, and for decimals. */
bool literal_to_value(const struct literal *literal, enum value_kind kind, struct value *out);

/* Reads text, such as a partition's, as a value of `kind`. False if it is none, or if `arena`,
 * which only decimals use, has no memory. */
bool value_parse(struct bytes text, enum value_kind kind, struct arena *arena, struct value *out);
