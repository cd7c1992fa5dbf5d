#include "base/clock.h"

#include <stdio.h>

static uint64_t read_clock(clockid_t id) {
    struct timespec now;
    clock_gettime(id, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

uint64_t clock_monotonic(void) {
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t clock_wall(void) {
    return read_clock(CLOCK_REALTIME);
}

static struct tm utc(time_t seconds) {
    struct tm fields = {0};
    gmtime_r(&seconds, &fields);
    return fields;
}

/* Day and month names are English because the program never calls setlocale() for LC_TIME. */
struct timestamp format_http_date(time_t seconds) {
    struct timestamp result = {""};
    struct tm fields = utc(seconds);
    strftime(result.text, sizeof result.text, "%a, %d %b %Y %H:%M:%S GMT", &fields);
    return result;
}

struct timestamp format_amz_date(time_t seconds) {
    struct timestamp result = {""};
    struct tm fields = utc(seconds);
    strftime(result.text, sizeof result.text, "%Y%m%dT%H%M%SZ", &fields);
    return result;
}

struct timestamp format_iso_time(uint64_t nanoseconds) {
    struct timestamp result = {""};
    struct tm fields = utc((time_t)(nanoseconds / SECOND));
    size_t len = strftime(result.text, sizeof result.text, "%Y-%m-%dT%H:%M:%S", &fields);
    snprintf(result.text + len, sizeof result.text - len, ".%03uZ",
             (unsigned)(nanoseconds % SECOND / MILLISECOND));
    return result;
}

bool parse_http_date(const char *text, time_t *seconds) {
    /* The current form, then the two obsolete ones that a recipient must still accept. */
    static const char *const forms[] = {"%a, %d %b %Y %H:%M:%S", "%a, %d-%b-%y %H:%M:%S",
                                        "%a %b %d %H:%M:%S %Y"};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct tm fields = {0};
        if (strptime(text, forms[i], &fields)) {
            *seconds = timegm(&fields);
            return true;
        }
    }
    return false;
}

/* Takes an optional separator, then a number of exactly `digits` digits in [low, high]. */
static bool take_field(struct bytes *rest, const char *separator, size_t digits, int low, int high,
                       int *out) {
    struct bytes after = *rest;
    bytes_strip(&after, bytes_str(separator));
    uint64_t value;
    if (after.len < digits || !bytes_to_u64(bytes_head(after, digits), &value) ||
        (int)value < low || (int)value > high)
        return false;
    *out = (int)value;
    *rest = bytes_skip(after, digits);
    return true;
}

static bool take_time_of_day(struct bytes *rest, struct tm *fields) {
    if (!take_field(rest, "", 2, 0, 23, &fields->tm_hour) ||
        !take_field(rest, ":", 2, 0, 59, &fields->tm_min))
        return false;
    if (take_field(rest, ":", 2, 0, 60, &fields->tm_sec) && bytes_strip(rest, BYTES(".")))
        for (int digit; take_field(rest, "", 1, 0, 9, &digit);)
            continue;
    return true;
}

static bool parse_zone(struct bytes rest, int *offset_seconds) {
    int hours = 0, minutes = 0;
    bool west = bytes_strip(&rest, BYTES("-"));
    if (west || bytes_strip(&rest, BYTES("+"))) {
        if (!take_field(&rest, "", 2, 0, 23, &hours))
            return false;
        take_field(&rest, ":", 2, 0, 59, &minutes);
    } else {
        bytes_strip(&rest, BYTES("Z"));
    }
    *offset_seconds = (west ? -60 : 60) * (hours * 60 + minutes);
    return rest.len == 0;
}

bool parse_iso_time(struct bytes text, time_t *seconds) {
    struct tm fields = {0};
    int year, month, day, offset;
    if (!take_field(&text, "", 4, 1, 9999, &year) || !take_field(&text, "-", 2, 1, 12, &month) ||
        !take_field(&text, "-", 2, 1, 31, &day))
        return false;
    bool has_time = bytes_strip(&text, BYTES("T")) || bytes_strip(&text, BYTES(" "));
    if ((has_time && !take_time_of_day(&text, &fields)) || !parse_zone(text, &offset))
        return false;
    fields.tm_year = year - 1900;
    fields.tm_mon = month - 1;
    fields.tm_mday = day;
    *seconds = timegm(&fields) - offset;
    return fields.tm_mday == day; /* timegm() moves 30 February into March. */
}
