#include "audit/breakdown.h"

static int by_name(const void *left, const void *right) {
    return bytes_compare((*(struct breakdown_row *const *)left)->name,
                         (*(struct breakdown_row *const *)right)->name);
}

static int dearest_first(const void *left, const void *right) {
    const struct breakdown_row *a = *(struct breakdown_row *const *)left,
                               *b = *(struct breakdown_row *const *)right;
    int order = (a->usd < b->usd) - (a->usd > b->usd);
    if (order == 0)
        order = compare_u64(b->totals.tally.bytes_transferred, a->totals.tally.bytes_transferred);
    if (order == 0)
        order = compare_u64(b->totals.requests, a->totals.requests);
    return order ? order : by_name(left, right);
}

static void sort_by_cost(struct breakdown *breakdown) {
    for (size_t i = 0; i < breakdown->rows.count; i++) {
        struct breakdown_row *row = breakdown->rows.items[i];
        row->usd = totals_usd(&row->totals, breakdown->prices);
    }
    array_sort(&breakdown->rows, dearest_first);
}

static void fold_cheaper_half(struct breakdown *breakdown) {
    sort_by_cost(breakdown);
    while (breakdown->rows.count > MOST_ROWS / 2) {
        struct breakdown_row *row = breakdown->rows.items[--breakdown->rows.count];
        totals_add(&breakdown->folded, &row->totals);
        map_remove(&breakdown->by_name, row->name);
        free(row);
    }
    breakdown->has_folded = true;
}

static struct breakdown_row *append_row(struct breakdown *breakdown, struct bytes name) {
    struct breakdown_row *row =
        array_reserve(&breakdown->rows, 1) ? malloc(sizeof *row + room_for_name(name)) : NULL;
    if (!row)
        return NULL;
    if (name.len)
        memcpy(row + 1, name.ptr, name.len);
    *row = (struct breakdown_row){.name = bytes_of(row + 1, name.len)};
    breakdown->rows.items[breakdown->rows.count++] = row;
    return row;
}

bool breakdown_add(struct breakdown *breakdown, struct bytes name, const struct totals *totals) {
    name = bytes_head(name, LONGEST_NAME);
    struct breakdown_row *row = map_get(&breakdown->by_name, name);
    if (!row) {
        if (breakdown->rows.count == MOST_ROWS)
            fold_cheaper_half(breakdown);
        row = append_row(breakdown, name);
        if (!row || !map_put(&breakdown->by_name, row->name, row))
            return false;
    }
    totals_add(&row->totals, totals);
    return true;
}

bool breakdown_rank(struct breakdown *breakdown) {
    sort_by_cost(breakdown);
    if (!breakdown->has_folded)
        return true;
    struct breakdown_row *others = append_row(breakdown, BYTES(OTHERS_NAME));
    if (!others)
        return false;
    others->totals = breakdown->folded;
    others->usd = totals_usd(&others->totals, breakdown->prices);
    return true;
}

void breakdown_sort_by_name(struct breakdown *breakdown) {
    array_sort(&breakdown->rows, by_name);
}

const struct breakdown_row *breakdown_find(const struct breakdown *breakdown, struct bytes name) {
    return map_get(&breakdown->by_name, name);
}

void breakdown_free(struct breakdown *breakdown) {
    for (size_t i = 0; i < breakdown->rows.count; i++)
        free(breakdown->rows.items[i]);
    array_free(&breakdown->rows);
    map_free(&breakdown->by_name);
}
