#include "lake/where/moment.h"

#include <time.h>

enum { NANOSECOND_DIGITS = 9 };

static const int64_t powers_of_ten[NANOSECOND_DIGITS + 1] = {
    1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000, 1000000000};

/* Takes from `fewest` to `most` digits. */
static bool take_digits(struct bytes *text, size_t fewest, size_t most, int *value) {
    size_t count = 0;
    *value = 0;
    while (count < most && count < text->len && text->ptr[count] >= '0' && text->ptr[count] <= '9')
        *value = *value * 10 + (text->ptr[count++] - '0');
    *text = bytes_skip(*text, count);
    return count >= fewest;
}

static bool take_date(struct bytes *text, struct moment *out) {
    int year, month, day;
    if (!take_digits(text, 4, 4, &year) || !bytes_strip(text, BYTES("-")) ||
        !take_digits(text, 1, 2, &month) || !bytes_strip(text, BYTES("-")) ||
        !take_digits(text, 1, 2, &day))
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    out->seconds += timegm(&date);
    return date.tm_mon == month - 1 && date.tm_mday == day; /* timegm() moves February 30. */
}

static bool take_time(struct bytes *text, struct moment *out) {
    int hour, minute, second = 0, fraction;
    if (!take_digits(text, 1, 2, &hour) || !bytes_strip(text, BYTES(":")) ||
        !take_digits(text, 2, 2, &minute))
        return false;
    if (bytes_strip(text, BYTES(":"))) {
        if (!take_digits(text, 2, 2, &second))
            return false;
        if (bytes_strip(text, BYTES("."))) {
            size_t before = text->len;
            if (!take_digits(text, 1, NANOSECOND_DIGITS, &fraction))
                return false;
            out->nanoseconds =
                (uint32_t)(fraction * powers_of_ten[NANOSECOND_DIGITS - (before - text->len)]);
        }
    }
    out->seconds += hour * 3600 + minute * 60 + second;
    return hour < 24 && minute < 60 && second < 60;
}

static bool read_zone(struct bytes text, struct moment *out) {
    out->zoned = text.len > 0;
    if (!out->zoned || bytes_is_nocase(text, "Z") || bytes_is_nocase(text, "UTC"))
        return true;
    bool west = bytes_strip(&text, BYTES("-"));
    int hours, minutes = 0;
    if ((!west && !bytes_strip(&text, BYTES("+"))) || !take_digits(&text, 2, 2, &hours))
        return false;
    if ((bytes_strip(&text, BYTES(":")) || text.len > 0) && !take_digits(&text, 2, 2, &minutes))
        return false;
    out->seconds += (west ? 1 : -1) * (hours * 3600 + minutes * 60);
    return text.len == 0 && hours <= 18 && minutes < 60;
}

bool moment_parse(struct bytes text, struct moment *out) {
    *out = (struct moment){0};
    if (!take_date(&text, out))
        return false;
    if (text.len == 0)
        return true;
    return (bytes_strip(&text, BYTES(" ")) || bytes_strip(&text, BYTES("T"))) &&
           take_time(&text, out) && read_zone(bytes_trim(text), out);
}

bool moment_parse_time(struct bytes text, struct moment *out) {
    *out = (struct moment){0};
    return take_time(&text, out) && text.len == 0;
}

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
