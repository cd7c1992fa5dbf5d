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

/* ISO 8601 with or without separators: a date, then optionally a time, a fraction (dropped) and
 * a zone (UTC if absent). */
bool parse_iso_time(struct bytes text, time_t *seconds);
