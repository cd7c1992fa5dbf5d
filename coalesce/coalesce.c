#include "coalesce/coalesce.h"

#include <stdio.h>

#include "base/escape.h"
#include "coalesce/planners.h"

static const char *const mode_names[] = {
    [COALESCE_OFF] = "off",
    [COALESCE_COST] = "cost",
    [COALESCE_AUTO] = "auto",
};

bool plan_apart(const struct ranges *wanted, struct ranges *reads) {
    if (!array_reserve(reads, wanted->count))
        return false;
    for (size_t i = 0; i < wanted->count; i++)
        reads->items[reads->count++] = wanted->items[i];
    return true;
}

bool plan_by_gap(const struct ranges *wanted, uint64_t gap, uint64_t max_span,
                 struct ranges *reads) {
    for (size_t i = 0; i < wanted->count;) {
        struct range read = wanted->items[i++];
        while (i < wanted->count && wanted->items[i].start - read.end <= gap &&
               wanted->items[i].end - read.start <= max_span)
            read.end = wanted->items[i++].end;
        if (!array_push(reads, read))
            return false;
    }
    return true;
}

bool coalesce(const struct ranges *wanted, const struct coalesce_rule *rule, struct ranges *reads) {
    if (wanted->count < 2 || rule->mode == COALESCE_OFF)
        return plan_apart(wanted, reads);
    if (rule->mode == COALESCE_GAP)
        return plan_by_gap(wanted, rule->gap, rule->max_span, reads);
    if (rule->mode == COALESCE_COST)
        return plan_cheapest(wanted, (struct tariff){rule->usd_per_call, rule->usd_per_byte},
                             rule->max_span, reads);
    return plan_fastest(wanted, rule, reads);
}

bool coalesce_parse_gap(struct bytes text, struct coalesce_rule *rule, struct err *err) {
    for (size_t mode = 0; mode < COUNT_OF(mode_names); mode++) {
        if (mode_names[mode] && bytes_is_nocase(bytes_trim(text), mode_names[mode])) {
            rule->mode = (enum coalesce_mode)mode;
            return true;
        }
    }
    uint64_t gap;
    if (!parse_size(text, &gap, &(struct err){0}))
        return err_set(err, ERR_INVALID,
                       "%s is not a gap: give a size such as 64KiB, or off, cost or auto",
                       quoted(text).text);
    rule->mode = COALESCE_GAP;
    rule->gap = gap;
    return true;
}

bool coalesce_parse_max_span(struct bytes text, struct coalesce_rule *rule, struct err *err) {
    return parse_size(text, &rule->max_span, err) &&
           (rule->max_span > 0 || err_set(err, ERR_INVALID, "the span must be positive"));
}

struct human coalesce_format_gap(const struct coalesce_rule *rule) {
    if (rule->mode == COALESCE_GAP)
        return exact_size(rule->gap);
    struct human result;
    snprintf(result.text, sizeof result.text, "%s", mode_names[rule->mode]);
    return result;
}
