#include "lake/where/literal.h"

static bool read_boolean(struct literal *literal) {
    literal->boolean = bytes_is_nocase(literal->text, "true");
    literal->is_boolean = literal->boolean || bytes_is_nocase(literal->text, "false");
    return literal->is_boolean;
}

static bool read_number(struct literal *literal) {
    literal->is_number = number_parse(literal->text, &literal->number);
    if (literal->is_number) {
        literal->as_double = number_to_double(&literal->number);
        literal->as_float = number_to_float(&literal->number);
    }
    return literal->is_number;
}

static bool read_moment(struct literal *literal) {
    literal->is_moment = parse_moment(literal->text, &literal->moment);
    return literal->is_moment;
}

static bool read_time(struct literal *literal) {
    literal->is_time = parse_time_of_day(literal->text, &literal->moment);
    return literal->is_time;
}

bool literal_init(struct literal *literal, enum literal_kind kind, struct bytes text) {
    *literal = (struct literal){.kind = kind, .text = text};
    switch (kind) {
    case LITERAL_BOOLEAN:
        return read_boolean(literal);
    case LITERAL_NUMBER:
        return read_number(literal);
    case LITERAL_MOMENT:
        return read_moment(literal);
    case LITERAL_TIME:
        return read_time(literal);
    case LITERAL_STRING:
        (void)(read_boolean(literal) || read_number(literal) || read_moment(literal) ||
               read_time(literal));
        return true;
    default:
        return true;
    }
}

/* Whether the literal's `moment` means something to a column of this kind. */
static bool moment_fits(const struct literal *literal, enum value_kind kind) {
    if (kind == VALUE_TIME)
        return literal->is_time;
    return literal->is_moment && (kind == VALUE_TIMESTAMP || !literal->moment.zoned);
}

bool literal_to_value(const struct literal *literal, enum value_kind kind, struct value *out) {
    *out = (struct value){.kind = kind};
    switch (kind) {
    case VALUE_BOOLEAN:
        out->integer = literal->boolean;
        return literal->is_boolean;
    case VALUE_INTEGER:
        return literal->is_number && number_to_integer(&literal->number, &out->integer);
    case VALUE_FLOAT:
    case VALUE_DOUBLE:
        out->real = kind == VALUE_FLOAT ? (double)literal->as_float : literal->as_double;
        return literal->is_number;
    case VALUE_STRING:
    case VALUE_BYTES:
        out->bytes = literal->text;
        return literal->kind == LITERAL_STRING;
    case VALUE_DATE:
        out->integer = moment_day(literal->moment);
        return moment_fits(literal, kind) && literal->moment.nanoseconds == 0 &&
               literal->moment.seconds % SECONDS_PER_DAY == 0;
    case VALUE_TIME:
    case VALUE_TIMESTAMP:
    case VALUE_LOCAL_TIMESTAMP:
        return moment_fits(literal, kind) &&
               moment_to_ticks(literal->moment, &out->integer, &out->scale);
    default:
        return false;
    }
}

static enum order order_of_number(const struct value *value, const struct literal *literal) {
    struct number number;
    if (!literal->is_number)
        return ORDER_NONE;
    if (value->kind == VALUE_INTEGER)
        number_from_integer(value->integer, 0, &number);
    else if (!number_from_bytes(value->bytes, value->scale, &number))
        return ORDER_NONE;
    return order_from_sign(number_compare(&number, &literal->number));
}

static enum order order_of_moment(const struct value *value, const struct literal *literal) {
    struct moment moment = {0};
    bool known = value->kind == VALUE_DATE
                     ? !__builtin_mul_overflow(value->integer, SECONDS_PER_DAY, &moment.seconds)
                     : moment_from_ticks(value->integer, value->scale, &moment);
    if (!known || !moment_fits(literal, value->kind))
        return ORDER_NONE;
    return order_from_sign(moment_compare(moment, literal->moment));
}

enum order literal_order(const struct value *value, const struct literal *literal) {
    struct value constant;
    switch (value->kind) {
    case VALUE_INTEGER:
    case VALUE_DECIMAL:
        return order_of_number(value, literal);
    case VALUE_DATE:
    case VALUE_TIME:
    case VALUE_TIMESTAMP:
    case VALUE_LOCAL_TIMESTAMP:
        return order_of_moment(value, literal);
    default:
        return literal_to_value(literal, value->kind, &constant) ? value_compare(value, &constant)
                                                                 : ORDER_NONE;
    }
}

unsigned literal_possible_orders(const struct value *value, const struct literal *literal) {
    unsigned orders = literal_order(value, literal);
    if (orders == ORDER_NONE)
        return ORDER_ANY;
    /* DuckDB narrows the constant to a float; Spark and Arrow widen the column. */
    if (value->kind == VALUE_FLOAT)
        orders |=
            value_compare(value, &(struct value){.kind = VALUE_DOUBLE, .real = literal->as_double});
    /* A string that is cast to a date loses its time of day. */
    if (value->kind == VALUE_DATE && literal->kind == LITERAL_STRING)
        orders |= value_compare(
            value, &(struct value){.kind = VALUE_DATE, .integer = moment_day(literal->moment)});
    return orders;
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
