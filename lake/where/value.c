#include "lake/where/value.h"

#include <math.h>

#include "lake/where/literal.h"

static bool exact_number_of(const struct value *value, struct number *out) {
    if (value->kind == VALUE_DECIMAL)
        return number_from_bytes(value->bytes, value->scale, out);
    if (value->kind != VALUE_INTEGER)
        return false;
    number_from_integer(value->integer, 0, out);
    return true;
}

static enum order compare_reals(double a, double b) {
    if (isnan(a) || isnan(b))
        return order_from_sign(!isnan(b) - !isnan(a));
    return order_from_sign((a > b) - (a < b));
}

static enum order compare_ticks(const struct value *a, const struct value *b) {
    struct moment first, second;
    if (!moment_from_ticks(a->integer, a->scale, &first) ||
        !moment_from_ticks(b->integer, b->scale, &second))
        return ORDER_NONE;
    return order_from_sign(moment_compare(first, second));
}

enum order value_compare(const struct value *a, const struct value *b) {
    if (value_is_real(a) && value_is_real(b))
        return compare_reals(a->real, b->real);
    if (a->kind == VALUE_DECIMAL || b->kind == VALUE_DECIMAL) {
        struct number first, second;
        if (!exact_number_of(a, &first) || !exact_number_of(b, &second))
            return ORDER_NONE;
        return order_from_sign(number_compare(&first, &second));
    }
    if (a->kind != b->kind)
        return ORDER_NONE;
    switch (a->kind) {
    case VALUE_BOOLEAN:
    case VALUE_INTEGER:
    case VALUE_DATE:
        return order_from_sign((a->integer > b->integer) - (a->integer < b->integer));
    case VALUE_STRING:
    case VALUE_BYTES:
        return order_from_sign(bytes_compare(a->bytes, b->bytes));
    case VALUE_TIME:
    case VALUE_TIMESTAMP:
    case VALUE_LOCAL_TIMESTAMP:
        return compare_ticks(a, b);
    default:
        return ORDER_NONE;
    }
}

bool value_parse(struct bytes text, enum value_kind kind, struct arena *arena, struct value *out) {
    struct literal literal;
    literal_init(&literal, LITERAL_STRING, text);
    if (kind != VALUE_DECIMAL)
        return literal_to_value(&literal, kind, out);
    uint8_t *unscaled = literal.is_number ? arena_alloc(arena, NUMBER_MAX_BYTES, 1) : NULL;
    *out = (struct value){.kind = kind, .bytes = bytes_of(unscaled, NUMBER_MAX_BYTES)};
    return unscaled && number_to_bytes(&literal.number, unscaled, &out->scale);
}
