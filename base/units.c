#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/encode.h"
#include "base/escape.h"

struct unit {
    const char *name;
    uint64_t scale;
};

static const struct unit size_units[] = {
    {"", 1},
    {"b", 1},
    {"k", KIB},
    {"ki", KIB},
    {"kib", KIB},
    {"kb", 1000},
    {"m", MIB},
    {"mi", MIB},
    {"mib", MIB},
    {"mb", 1000000},
    {"g", GIB},
    {"gi", GIB},
    {"gib", GIB},
    {"gb", 1000000000},
    {"t", 1024 * GIB},
    {"ti", 1024 * GIB},
    {"tib", 1024 * GIB},
    {"tb", 1000000000000},
    {NULL, 0},
};

static const struct unit time_units[] = {
    {"ns", 1},          {"us", 1000},         {"ms", MILLISECOND},  {"s", SECOND},
    {"m", 60 * SECOND}, {"min", 60 * SECOND}, {"h", 3600 * SECOND}, {"d", 86400 * SECOND},
    {NULL, 0},
};

static struct bytes take_digits(struct bytes *rest) {
    size_t n = count_digits(*rest);
    struct bytes digits = bytes_head(*rest, n);
    *rest = bytes_skip(*rest, n);
    return digits;
}

/* whole.fraction times scale, rounded down, in integers so that `1.1 MB` is exact. */
static bool scale_number(struct bytes whole, struct bytes fraction, uint64_t scale, uint64_t *out) {
    uint64_t part = 0, value = 0;
    for (size_t i = fraction.len; i-- > 0;)
        part = (part + (uint64_t)(fraction.ptr[i] - '0') * scale) / 10;
    if (scale == 1 && fraction.len)
        return false;
    return (whole.len ? bytes_to_u64(whole, &value) : fraction.len > 0) &&
           !__builtin_mul_overflow(value, scale, &value) &&
           !__builtin_add_overflow(value, part, out);
}

static bool parse_quantity(struct bytes text, const struct unit *units, uint64_t *out) {
    text = bytes_trim(text);
    struct bytes whole = take_digits(&text);
    struct bytes fraction = bytes_strip(&text, BYTES(".")) ? take_digits(&text) : bytes_of(NULL, 0);
    for (; units->name; units++)
        if (bytes_is_nocase(bytes_trim(text), units->name))
            return scale_number(whole, fraction, units->scale, out);
    return false;
}

bool parse_size(struct bytes text, uint64_t *size, struct err *err) {
    return parse_quantity(text, size_units, size) ||
           err_set(err, ERR_INVALID, "%s is not a size such as 4096, 64KiB or 1.5MB",
                   quoted(text).text);
}

bool parse_duration(struct bytes text, uint64_t *nanoseconds, struct err *err) {
    if (bytes_is(bytes_trim(text), "0")) {
        *nanoseconds = 0;
        return true;
    }
    return parse_quantity(text, time_units, nanoseconds) ||
           err_set(err, ERR_INVALID, "%s is not a duration such as 0, 2ms, 60s or 5m",
                   quoted(text).text);
}

bool parse_count(struct bytes text, uint64_t *count, struct err *err) {
    struct bytes rest = bytes_trim(text);
    bool ok = bytes_to_u64(take_digits(&rest), count);
    while (ok && (bytes_strip(&rest, BYTES(",")) || bytes_strip(&rest, BYTES("_")))) {
        struct bytes digits = take_digits(&rest);
        uint64_t group = 0;
        ok = digits.len == 3 && bytes_to_u64(digits, &group) &&
             !__builtin_mul_overflow(*count, 1000, count) &&
             !__builtin_add_overflow(*count, group, count);
    }
    return (ok && rest.len == 0) ||
           err_set(err, ERR_INVALID, "%s is not a whole number", quoted(text).text);
}

struct human human_size(uint64_t size) {
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)size;
    size_t unit = 0;
    for (; value >= 1023.95; unit++)
        value /= 1024;
    struct human result;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit ? 1 : 0, value, names[unit]);
    return result;
}

struct human human_count(uint64_t count) {
    char digits[DECIMAL_SIZE];
    struct human result = {""};
    char *out = result.text;
    for (const char *at = format_u64(digits, count); *at; at++) {
        if (out != result.text && strlen(at) % 3 == 0)
            *out++ = ',';
        *out++ = *at;
    }
    return result;
}

struct human exact_size(uint64_t size) {
    static const char *const names[] = {"", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; size > 0 && size % 1024 == 0 && unit + 1 < COUNT_OF(names); unit++)
        size /= 1024;
    struct human result;
    snprintf(result.text, sizeof result.text, "%" PRIu64 "%s", size, names[unit]);
    return result;
}
