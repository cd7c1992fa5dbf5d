/* Filters, and the values in partition paths. The input is a filter, then the text of a value,
 * which is read as each type in turn and given to every column. */
#include "lake/where/where.h"
#include "tests/fuzz/support/fuzz.h"

void fuzz_seeds(void) {
    seed(BYTES("a >= -1.5e3 AND NOT (b.c IN (1, 2, NULL) OR `d` IS NOT NULL)" PART "2"));
    seed(BYTES("\"a b\" NOT BETWEEN 0.1 AND 99999999999999999999 or 7 <> a" PART "0.10"));
    seed(BYTES("a LIKE 'it''s!%_%' ESCAPE '!' AND a < 'j'" PART "it's%\xc3\xa9"));
    seed(BYTES("a = DATE '2024-02-29' OR a > TIME '23:59:59.5' OR a = TRUE" PART "2024-02-29"));
    seed(BYTES("a <= TIMESTAMP '2024-01-01 10:00:00.123456+05:30'" PART "2024-01-01T04:30:00Z"));
}

static struct value give_value(void *value, size_t column) {
    (void)column;
    return *(struct value *)value;
}

static size_t give_stats(void *stats, size_t column, const struct column_stats **parts) {
    (void)column;
    *parts = stats;
    return 1;
}

static void require_within_bounds(const struct where *filter, const struct value *value) {
    struct where_bounds bounds;
    if (!where_bounds(filter, 0, value->kind, &bounds))
        return;
    enum order low = value_compare(value, &bounds.low), high = value_compare(value, &bounds.high);
    require(low != ORDER_LESS && !(low == ORDER_EQUAL && bounds.low_excluded));
    require(high != ORDER_GREATER && !(high == ORDER_EQUAL && bounds.high_excluded));
    require(value->kind != VALUE_STRING || bytes_starts_with(value->bytes, bounds.prefix));
}

/* Nothing that prunes may rule out a row that matches. */
static void check_row(const struct where *filter, const struct where *negation,
                      struct value value) {
    if (!where_matches(filter, give_value, &value))
        return;
    require(!negation || !where_matches(negation, give_value, &value));
    struct column_stats exact = column_stats_constant(value), unknown = column_stats_unknown();
    require(where_may_match(filter, give_stats, &exact));
    require(where_may_match(filter, give_stats, &unknown));
    if (filter->column_count > 0 && value.kind != VALUE_NULL)
        require_within_bounds(filter, &value);
}

void fuzz_one(struct bytes input) {
    struct err err = {0};
    struct bytes text = take_part(&input);
    const struct where *filter = where_parse(text, &scratch, &err);
    if (!outcome(filter, &err))
        return;
    const char *negated = arena_printf(&scratch, "NOT (%.*s)", BYTES_ARG(text));
    const struct where *negation = where_parse(bytes_str(negated), &scratch, &err);

    struct where_choices choices;
    if (filter->column_count > 0)
        where_choices(filter, 0, &scratch, &choices);
    check_row(filter, negation, (struct value){.kind = VALUE_NULL});
    for (enum value_kind kind = VALUE_BOOLEAN; kind <= VALUE_LOCAL_TIMESTAMP; kind++) {
        struct value value;
        if (value_parse(input, kind, &scratch, &value))
            check_row(filter, negation, value);
    }
}
