/* Dates and times as SQL writes them, to the nanosecond. */
#pragma once

#include "base/bytes.h"

enum { SECONDS_PER_DAY = 24 * 60 * 60 };

struct moment {
    int64_t seconds; /* Since 1970 or, for a time of day, since midnight. */
    uint32_t nanoseconds;
    bool zoned; /* The text had a zone, and `seconds` is in UTC. */
};

/* `2024-01-15`, then optionally a space or T and a time of day, then optionally Z or an offset. */
bool moment_parse(struct bytes text, struct moment *out);

/* `09:30`, `09:30:15` or `09:30:15.25`. */
bool moment_parse_time(struct bytes text, struct moment *out);

/* From a count of seconds with `scale` digits, 0 to 9, after the point. */
bool moment_from_ticks(int64_t ticks, int32_t scale, struct moment *out);

/* The inverse, at the smallest scale that is exact. False if that overflows. */
bool moment_to_ticks(struct moment moment, int64_t *ticks, int32_t *scale);

int64_t moment_day(struct moment moment); /* Since 1970, rounded down. */
int moment_compare(struct moment a, struct moment b);
