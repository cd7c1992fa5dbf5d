#include "cli/measure/limits.h"

#include <math.h>

#include "audit/figures.h"
#include "base/escape.h"

static bool is_percentage(const char *text) {
    return bytes_ends_with(bytes_trim(bytes_str(text)), BYTES("%"));
}

static bool parse_percentage(struct limit *limit, const char *text, struct err *err) {
    char *end;
    *limit = (struct limit){LIMIT_RELATIVE, strtod(text, &end)};
    return (end > text && bytes_is(bytes_trim(bytes_str(end)), "%") && isfinite(limit->value) &&
            limit->value >= -100) ||
           err_set(err, ERR_INVALID, "%s is not a percentage such as +5%%",
                   quoted(bytes_str(text)).text);
}

static bool parse_whole_limit(struct limit *limit, const char *text, flag_parser *parse,
                              struct err *err) {
    if (is_percentage(text))
        return parse_percentage(limit, text, err);
    uint64_t value = 0;
    bool ok = parse(&value, text, err);
    *limit = (struct limit){LIMIT_ABSOLUTE, (double)value};
    return ok;
}

bool flag_call_limit(void *field, const char *text, struct err *err) {
    return parse_whole_limit(field, text, flag_count, err);
}

bool flag_byte_limit(void *field, const char *text, struct err *err) {
    return parse_whole_limit(field, text, flag_size, err);
}

bool flag_usd_limit(void *field, const char *text, struct err *err) {
    struct limit *limit = field;
    limit->kind = LIMIT_ABSOLUTE;
    return is_percentage(text) ? parse_percentage(limit, text, err)
                               : parse_dollars(bytes_str(text), &limit->value, err);
}

bool limits_are_given(const struct limits *limits) {
    return limits->calls.kind || limits->bytes.kind || limits->usd.kind;
}

bool limits_need_baseline(const struct limits *limits) {
    return limits->calls.kind == LIMIT_RELATIVE || limits->bytes.kind == LIMIT_RELATIVE ||
           limits->usd.kind == LIMIT_RELATIVE;
}

static struct human whole_number(double value) {
    return human_count(value < 0x1p63 ? (uint64_t)value : UINT64_MAX);
}

static void check(const char *flag, struct limit limit, double used, double before,
                  struct human (*format)(double), struct text *excess) {
    double most = limit.kind == LIMIT_RELATIVE ? before * (100 + limit.value) / 100 : limit.value;
    /* The margin is for rounding, and is far less than one call or byte in any real total. */
    if (limit.kind == LIMIT_NONE || used <= most * (1 + 1e-14))
        return;
    text_printf(excess, "%s exceeds --%s ", format(used).text, flag);
    if (limit.kind == LIMIT_RELATIVE)
        text_printf(excess, "%+g%% on the baseline's %s\n", limit.value, format(before).text);
    else
        text_printf(excess, "%s\n", format(most).text);
}

void limits_check(const struct limits *limits, const struct audit *audit,
                  const struct baseline *baseline, struct text *excess) {
    const struct totals *now = &audit->total, *before = baseline ? &baseline->totals : now;
    check("max-calls", limits->calls, (double)now->tally.calls, (double)before->tally.calls,
          whole_number, excess);
    check("max-bytes", limits->bytes, (double)now->tally.bytes_transferred,
          (double)before->tally.bytes_transferred, whole_number, excess);
    check("max-usd", limits->usd, audit->usd, totals_usd(before, &audit->config.prices), human_usd,
          excess);
}
