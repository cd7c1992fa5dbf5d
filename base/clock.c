#include "base/clock.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#define DIGITS "0123456789"
enum { MAX_TIME_SIZE = 64 };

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

/* Takes the start of `*rest` if it has this strptime() format. */
static bool take_fields(const char **rest, const char *format, struct tm *fields) {
    struct tm taken = *fields;
    const char *end = strptime(*rest, format, &taken);
    if (!end)
        return false;
    *fields = taken;
    *rest = end;
    return true;
}

/* strptime() knows no fractions. Digits after the ninth are dropped. */
static uint32_t take_fraction(const char **rest) {
    size_t digits = **rest == '.' ? strspn(*rest + 1, DIGITS) : 0;
    uint32_t nanoseconds = 0;
    for (size_t i = 1; i <= NANOSECOND_DIGITS; i++)
        nanoseconds = 10 * nanoseconds + (i <= digits ? (uint32_t)((*rest)[i] - '0') : 0);
    *rest += digits ? 1 + digits : 0;
    return nanoseconds;
}

static bool take_time_of_day(const char **rest, bool is_compact, struct moment *out) {
    struct tm fields = {0};
    if (take_fields(rest, is_compact ? "%H%M%S" : "%H:%M:%S", &fields))
        out->nanoseconds = take_fraction(rest);
    else if (!take_fields(rest, is_compact ? "%H%M" : "%H:%M", &fields))
        return false;
    out->seconds += (fields.tm_hour * 60 + fields.tm_min) * 60 + fields.tm_sec;
    return fields.tm_sec <= 60;
}

static bool take_date(const char **rest, bool is_compact, struct moment *out) {
    struct tm fields = {0};
    if (!take_fields(rest, is_compact ? "%Y%m%d" : "%Y-%m-%d", &fields))
        return false;
    int day = fields.tm_mday;
    out->seconds = timegm(&fields);
    return fields.tm_mday == day; /* timegm() moves 30 February into March. */
}

static bool take_zone(const char **rest, struct moment *out) {
    struct tm fields = {0};
    out->zoned = take_fields(rest, " %z", &fields) || take_fields(rest, " UTC", &fields);
    out->seconds -= fields.tm_gmtoff;
    return labs(fields.tm_gmtoff) < SECONDS_PER_DAY;
}

/* strptime() needs a NUL after its text, and matches the letters of a format by case. */
static bool copy_in_capitals(struct bytes text, char copy[static MAX_TIME_SIZE]) {
    if (text.len >= MAX_TIME_SIZE)
        return false;
    for (size_t i = 0; i < text.len; i++)
        copy[i] = (char)toupper(text.ptr[i]);
    copy[text.len] = '\0';
    return true;
}

bool parse_moment(struct bytes text, struct moment *out) {
    char copy[MAX_TIME_SIZE];
    const char *rest = copy;
    *out = (struct moment){0};
    if (!copy_in_capitals(text, copy))
        return false;
    /* strptime() alone would take 24-01-15 for a day in the first century. */
    size_t digits = strspn(copy, DIGITS);
    bool is_compact = digits == strlen("20240115");
    if ((!is_compact && digits != strlen("2024")) || !take_date(&rest, is_compact, out))
        return false;
    if (*rest == 'T' || *rest == ' ') {
        rest++;
        if (!take_time_of_day(&rest, !memchr(rest, ':', strnlen(rest, strlen("09:"))), out))
            return false;
    }
    return take_zone(&rest, out) && rest == copy + text.len;
}

bool parse_time_of_day(struct bytes text, struct moment *out) {
    char copy[MAX_TIME_SIZE];
    const char *rest = copy;
    *out = (struct moment){0};
    return copy_in_capitals(text, copy) && take_time_of_day(&rest, false, out) &&
           rest == copy + text.len;
}

bool parse_iso_time(struct bytes text, time_t *seconds) {
    struct moment moment;
    if (!parse_moment(text, &moment))
        return false;
    *seconds = moment.seconds;
    return true;
}
