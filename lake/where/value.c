#include "lake/where/value.h"

#include <math.h>

#include "lake/where/number.h"

static const int64_t powers_of_ten[NANOSECOND_DIGITS + 1] = {
    1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000, 1000000000};

static int64_t divide_down(int64_t value, int64_t divisor) {
    return value / divisor - (value % divisor < 0);
}

bool moment_from_ticks(int64_t ticks, int32_t scale, struct moment *out) {
    if (scale < 0 || scale > NANOSECOND_DIGITS)
        return false;
    int64_t per_second = powers_of_ten[scale];
    int64_t fraction = (ticks % per_second + per_second) % per_second;
    *out = (struct moment){.seconds = divide_down(ticks, per_second),
                           .nanoseconds =
                               (uint32_t)(fraction * powers_of_ten[NANOSECOND_DIGITS - scale])};
    return true;
}

bool moment_to_ticks(struct moment moment, int64_t *ticks, int32_t *scale) {
    int64_t fraction = moment.nanoseconds;
    for (*scale = NANOSECOND_DIGITS; *scale > 0 && fraction % 10 == 0; --*scale)
        fraction /= 10;
    return !__builtin_mul_overflow(moment.seconds, powers_of_ten[*scale], ticks) &&
           !__builtin_add_overflow(*ticks, fraction, ticks);
}

int64_t moment_day(struct moment moment) {
    return divide_down(moment.seconds, SECONDS_PER_DAY);
}

int moment_compare(struct moment a, struct moment b) {
    if (a.seconds != b.seconds)
        return a.seconds < b.seconds ? -1 : 1;
    return (a.nanoseconds > b.nanoseconds) - (a.nanoseconds < b.nanoseconds);
}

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
