/* Trying a filter on a row and on the statistics of many, and reading index keys from it. */
#include "lake/where/where.h"

#include <math.h>

struct tester {
    bool (*passes)(const struct tester *, const struct where_node *test);
    where_value_source *value_of;
    where_stats_source *stats_of;
    void *context;
};

static bool holds(const struct where_node *node, const struct tester *tester) {
    if (node->op != WHERE_AND && node->op != WHERE_OR)
        return tester->passes(tester, node);
    bool decisive = node->op == WHERE_OR;
    for (const struct where_node *part = node->first; part; part = part->next)
        if (holds(part, tester) == decisive)
            return decisive;
    return !decisive;
}

static bool value_passes(const struct where_node *test, const struct value *value) {
    if (test->op == WHERE_IS_NULL)
        return (value->kind == VALUE_NULL) != test->negated;
    if (test->op == WHERE_COMPARE)
        return (literal_order(value, test->literal) & test->accepts) != 0;
    return value->kind == VALUE_STRING && like_matches(test->like, value->bytes) != test->negated;
}

static bool row_passes(const struct tester *tester, const struct where_node *test) {
    struct value value = tester->value_of(tester->context, test->column);
    return value_passes(test, &value);
}

bool where_matches(const struct where *filter, where_value_source *source, void *context) {
    return holds(filter->root,
                 &(struct tester){.passes = row_passes, .value_of = source, .context = context});
}

static bool may_hold_values(const struct column_stats *stats) {
    return stats->min.kind != VALUE_NULL || stats->max.kind != VALUE_NULL ||
           stats->value_count < 0 || stats->null_count != stats->value_count;
}

static bool is_nan(const struct value *value) {
    return value_is_real(value) && isnan(value->real);
}

/* Hudi's writers order NaN above every number, so a file that holds one has it as a bound. */
static bool bounds_are_usable(const struct column_stats *stats) {
    return !is_nan(&stats->min) && !is_nan(&stats->max) &&
           (value_compare(&stats->min, &stats->max) & (ORDER_LESS | ORDER_EQUAL)) != 0;
}

/* Bounds of strings are in byte order if they come from Parquet, and in UTF-16 order if from Java.
 * The two agree except among characters from U+E000 up, so bounds say nothing once a comparison
 * with `text` reaches one of those. */
static bool collation_matters(const struct column_stats *stats, struct bytes text) {
    if (stats->min.kind != VALUE_STRING || bytes_equal(stats->min.bytes, stats->max.bytes))
        return false;
    size_t plain = 0;
    while (plain < text.len && text.ptr[plain] < 0xee)
        plain++;
    return plain < text.len && (bytes_starts_with(stats->min.bytes, bytes_head(text, plain)) ||
                                bytes_starts_with(stats->max.bytes, bytes_head(text, plain)));
}

static bool comparison_may_pass(const struct where_node *test, const struct column_stats *stats) {
    if (collation_matters(stats, test->literal->text))
        return true;
    unsigned low = literal_possible_orders(&stats->min, test->literal);
    unsigned high = literal_possible_orders(&stats->max, test->literal);
    unsigned between = (low & ORDER_LESS) | (high & ORDER_GREATER);
    if (low != ORDER_GREATER && high != ORDER_LESS)
        between |= ORDER_EQUAL;
    return (between & test->accepts) != 0;
}

static bool like_may_pass(const struct where_node *test, const struct column_stats *stats) {
    struct bytes prefix = test->like->prefix;
    if (stats->min.kind != VALUE_STRING || collation_matters(stats, prefix))
        return true;
    struct bytes min = stats->min.bytes, max = stats->max.bytes;
    if (bytes_equal(min, max))
        return value_passes(test, &stats->min);
    if (test->negated)
        return !(test->like->prefix_decides && bytes_starts_with(min, prefix) &&
                 bytes_starts_with(max, prefix));
    return bytes_compare(max, prefix) >= 0 &&
           bytes_compare(bytes_head(min, prefix.len), prefix) <= 0;
}

static bool part_may_pass(const struct where_node *test, const struct column_stats *stats) {
    if (test->op == WHERE_IS_NULL)
        return test->negated ? may_hold_values(stats) : stats->null_count != 0;
    if (!may_hold_values(stats))
        return false;
    if (!bounds_are_usable(stats))
        return true;
    return test->op == WHERE_LIKE ? like_may_pass(test, stats) : comparison_may_pass(test, stats);
}

static bool stats_may_pass(const struct tester *tester, const struct where_node *test) {
    if (test->op == WHERE_COMPARE && test->literal->kind == LITERAL_NULL)
        return false;
    const struct column_stats *parts = NULL;
    size_t count = tester->stats_of(tester->context, test->column, &parts);
    for (size_t i = 0; i < count; i++)
        if (part_may_pass(test, &parts[i]))
            return true;
    return count == 0;
}

bool where_may_match(const struct where *filter, where_stats_source *source, void *context) {
    return holds(
        filter->root,
        &(struct tester){.passes = stats_may_pass, .stats_of = source, .context = context});
}

/* What a filter demands of one column, in the forms that an index can look up */

#define UNLIMITED SIZE_MAX

/* Of an AND, any one part's choices will do. This finds the part with the fewest. */
static size_t count_choices(const struct where_node *node, size_t column,
                            const struct where_node **narrowest) {
    if (node->op == WHERE_COMPARE && node->column == column && node->accepts == ORDER_EQUAL)
        return node->literal->kind != LITERAL_NULL;
    size_t total = node->op == WHERE_OR ? 0 : UNLIMITED;
    for (const struct where_node *part = node->first; part; part = part->next) {
        size_t count = count_choices(part, column, NULL);
        if (node->op == WHERE_OR) {
            if (count == UNLIMITED)
                return UNLIMITED;
            total += count;
        } else if (count < total) {
            total = count;
            if (narrowest)
                *narrowest = part;
        }
    }
    return total;
}

static void collect_choices(const struct where_node *node, size_t column,
                            struct where_choices *out) {
    if (node->op == WHERE_OR) {
        for (const struct where_node *part = node->first; part; part = part->next)
            collect_choices(part, column, out);
    } else if (node->op == WHERE_AND) {
        const struct where_node *narrowest = node->first;
        count_choices(node, column, &narrowest);
        collect_choices(narrowest, column, out);
    } else if (node->literal->kind != LITERAL_NULL) {
        out->items[out->count++] = node->literal;
    }
}

bool where_choices(const struct where *filter, size_t column, struct arena *arena,
                   struct where_choices *out) {
    *out = (struct where_choices){0};
    size_t count = count_choices(filter->root, column, NULL);
    if (count == UNLIMITED)
        return false;
    out->items = arena_alloc(arena, count + 1, sizeof *out->items);
    if (!out->items)
        return false;
    collect_choices(filter->root, column, out);
    return true;
}

/* `inward` is where a tighter bound lies against a looser one. */
static void tighten(struct value *bound, bool *excluded, const struct value *value,
                    const struct where_node *test, enum order inward) {
    enum order order = bound->kind == VALUE_NULL ? inward : value_compare(value, bound);
    bool strict = !(test->accepts & ORDER_EQUAL);
    if (order == inward || (order == ORDER_EQUAL && strict)) {
        *bound = *value;
        *excluded = strict;
    }
}

static void narrow(const struct where_node *node, size_t column, enum value_kind kind,
                   struct where_bounds *bounds) {
    struct value value;
    if (node->op == WHERE_AND) {
        for (const struct where_node *part = node->first; part; part = part->next)
            narrow(part, column, kind, bounds);
    } else if (node->op == WHERE_LIKE && node->column == column) {
        if (kind == VALUE_STRING && !node->negated && node->like->prefix.len > bounds->prefix.len)
            bounds->prefix = node->like->prefix;
    } else if (node->op == WHERE_COMPARE && node->column == column &&
               literal_to_value(node->literal, kind, &value)) {
        if (!(node->accepts & ORDER_LESS))
            tighten(&bounds->low, &bounds->low_excluded, &value, node, ORDER_GREATER);
        if (!(node->accepts & ORDER_GREATER))
            tighten(&bounds->high, &bounds->high_excluded, &value, node, ORDER_LESS);
    }
}

bool where_bounds(const struct where *filter, size_t column, enum value_kind kind,
                  struct where_bounds *out) {
    *out = (struct where_bounds){0};
    narrow(filter->root, column, kind, out);
    return out->low.kind != VALUE_NULL || out->high.kind != VALUE_NULL || out->prefix.len > 0;
}
