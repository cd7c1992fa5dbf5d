#include "proxy/query/parameters.h"

#include <inttypes.h>

#include "base/escape.h"
#include "lake/hudi/index/route.h"
#include "lake/hudi/paths.h"

bool parameter_switch(const struct params *params, const char *name, bool *value, struct err *err) {
    const struct param *param = params_find(params, name);
    struct bytes text = param ? param->value : BYTES("false");
    *value = text.len == 0 || bytes_is_nocase(text, "true") || bytes_is(text, "1");
    return *value || bytes_is_nocase(text, "false") || bytes_is(text, "0") ||
           err_set(err, ERR_INVALID, "%s is true or false, not %s", name, quoted(text).text);
}

bool parameter_word(const struct params *params, const char *name, const char *word, bool *is_given,
                    struct err *err) {
    const struct param *param = params_find(params, name);
    *is_given = param != NULL;
    return !param || bytes_is_nocase(param->value, word) ||
           err_set(err, ERR_INVALID, "%s takes only %s, not %s", name, word,
                   quoted(param->value).text);
}

bool parameter_number(const struct params *params, const char *name, uint64_t least, uint64_t most,
                      uint64_t *value, struct err *err) {
    const struct param *param = params_find(params, name);
    if (!param)
        return true;
    for (const struct param *later = param + 1; later < params->items + params->count; later++)
        if (bytes_is(later->name, name))
            return err_set(err, ERR_INVALID, "%s is given twice: give it once", name);
    return (bytes_to_u64(param->value, value) && *value >= least && *value <= most) ||
           err_set(err, ERR_INVALID, "%s is a whole number from %" PRIu64 " to %" PRIu64 ", not %s",
                   name, least, most, quoted(param->value).text);
}

bool parameter_list(const struct params *params, const char *name, struct arena *arena,
                    struct names *values, struct err *err) {
    *values = (struct names){0};
    for (size_t i = 0; i < params->count; i++)
        if (bytes_is(params->items[i].name, name) &&
            !names_add(values, arena, params->items[i].value, err))
            return false;
    return true;
}

bool parameter_partitions(const struct params *params, struct arena *arena, struct names *out,
                          struct err *err) {
    *out = (struct names){0};
    for (size_t i = 0; i < params->count; i++) {
        if (!bytes_is(params->items[i].name, "partition"))
            continue;
        struct bytes partition = partition_from_key(params->items[i].value);
        if (bytes_ends_with(partition, BYTES("/")))
            partition.len--;
        if (!path_is_safe(partition))
            return err_set(err, ERR_INVALID,
                           "partition=%s is no path inside the table: give it as hudi=partitions "
                           "prints it",
                           quoted(params->items[i].value).text);
        if (!names_add(out, arena, partition, err))
            return false;
    }
    names_sort(out);
    return true;
}

bool parameter_filter(const struct params *params, struct arena *arena, const struct where **filter,
                      struct err *err) {
    const struct param *where = params_find(params, "where");
    *filter = where ? where_parse(where->value, arena, err) : NULL;
    return !where || *filter;
}

enum { DATE_DIGITS = 8, SECOND_DIGITS = 14, TIME_DIGITS = 17 };

/* Copies the digits of a time that is written without separators, or with all of them. Returns how
 * many there are, or 0 for any other text. */
static size_t take_digits(struct bytes text, char digits[static TIME_DIGITS]) {
    static const char layout[] = "0000-00-00 00:00:00.000";
    bool is_bare = is_instant_time(text);
    if (text.len > (is_bare ? TIME_DIGITS : strlen(layout)))
        return 0;
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++) {
        char c = (char)(text.ptr[i] == 'T' ? ' ' : text.ptr[i]);
        if (is_bare || (layout[i] == '0' && c >= '0' && c <= '9'))
            digits[count++] = c;
        else if (c != layout[i])
            return 0;
    }
    return count;
}

static bool two_digits_within(const char *digits, int least, int most) {
    int value = 10 * (digits[0] - '0') + (digits[1] - '0');
    return value >= least && value <= most;
}

/* Other lengths, and digits that are no date, are more likely to be Unix times or typing errors.
 * Hudi's own zeros for "before everything" pass, and so do nines for "after everything". */
static bool is_plausible(const char *digits, size_t count) {
    if (count > 0 && (strspn(digits, "0") == count || strspn(digits, "9") == count ||
                      is_bootstrap_time(bytes_str(digits))))
        return true;
    return (count == DATE_DIGITS || count >= SECOND_DIGITS) &&
           two_digits_within(digits + 4, 1, 12) && two_digits_within(digits + 6, 1, 31);
}

bool parameter_instant(const struct params *params, const char *name, struct arena *arena,
                       struct bytes *time, struct err *err) {
    const struct param *param = params_find(params, name);
    *time = BYTES("");
    if (!param)
        return true;
    char digits[TIME_DIGITS + 1] = {0};
    size_t count = take_digits(bytes_trim(param->value), digits);
    if (!is_plausible(digits, count))
        return err_set(
            err, ERR_INVALID,
            "%s=%s is no instant: write 20250131235959000 or 2025-01-31 23:59:59, in the "
            "time zone of the table's writer",
            name, quoted(param->value).text);
    /* As in Hudi, a time to the second takes in the whole second, and a date means its start. */
    memset(digits + count, count == SECOND_DIGITS ? '9' : '0', TIME_DIGITS - count);
    *time = arena_bytes(arena, bytes_str(digits));
    return arena_ok(arena, err);
}
