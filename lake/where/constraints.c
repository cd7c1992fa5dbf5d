/* What a filter demands of one column, in the forms that an index can look up. */
#include "lake/where/where.h"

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
