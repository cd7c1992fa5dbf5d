/* Totals by name, in bounded memory. When it is full the cheaper half of the names is folded into
 * one row, so the rows always add up to the whole, and the dear ones stay. Start it zeroed but for
 * `prices`. */
#pragma once

#include "audit/logs/record.h"
#include "base/map.h"

enum { MOST_ROWS = 16384 };

#define OTHERS_NAME "(others)"

struct breakdown_row {
    struct bytes name;
    struct totals totals;
    double usd; /* Set by breakdown_rank(). */
};

struct breakdown {
    const struct prices *prices;
    struct map by_name;
    struct {
        ARRAY_OF(struct breakdown_row *);
    } rows;
    bool has_folded; /* A name that was folded and came back has only what it got since. */
    struct totals folded;
};

/* Both are false when memory runs out. */
bool breakdown_add(struct breakdown *breakdown, struct bytes name, const struct totals *totals);

/* Sorts the rows, dearest first, and ends them with what was folded. Add nothing after it. */
bool breakdown_rank(struct breakdown *breakdown);

void breakdown_sort_by_name(struct breakdown *breakdown);
const struct breakdown_row *breakdown_find(const struct breakdown *breakdown, struct bytes name);
void breakdown_free(struct breakdown *breakdown);

static inline bool row_is_others(const struct breakdown_row *row) {
    return bytes_is(row->name, OTHERS_NAME);
}
