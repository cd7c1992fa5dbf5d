/* Clocks, and the ways that S3 and HTTP write a time. */
#pragma once

#include <time.h>

#include "base/units.h"

uint64_t clock_monotonic(void); /* Nanoseconds, for durations and deadlines. */
uint64_t clock_wall(void);      /* Nanoseconds since 1970. */

struct timestamp {
    char text[32];
};
struct timestamp format_http_date(time_t seconds);      /* Fri, 24 May 2013 00:00:00 GMT */
struct timestamp format_amz_date(time_t seconds);       /* 20130524T000000Z */
struct timestamp format_iso_time(uint64_t nanoseconds); /* 2013-05-24T00:00:00.000Z */

bool parse_http_date(const char *text, time_t *seconds);

enum { SECONDS_PER_DAY = 24 * 60 * 60, NANOSECOND_DIGITS = 9 };

struct moment {
    int64_t seconds; /* Since 1970 or, for a time of day, since midnight. */
    uint32_t nanoseconds;
    bool zoned; /* The text had a zone. Otherwise it was read as UTC. */
};

/* ISO 8601 with or without separators: a date, then optionally T or a space and a time of day, then
 * optionally Z, UTC or an offset. */
bool parse_moment(struct bytes text, struct moment *out);
bool parse_iso_time(struct bytes text, time_t *seconds); /* The same, to the second. */

/* `09:30`, `09:30:15` or `09:30:15.25`. */
bool parse_time_of_day(struct bytes text, struct moment *out);
