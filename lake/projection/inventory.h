/* Finding a table's projections. The list of them is as fresh as the table's snapshot. */
#pragma once

#include "lake/hudi/table.h"
#include "lake/projection/manifest.h"

struct found_projection {
    const char *name;
    struct manifest *manifest; /* NULL if `problem` says why. It lasts as long as the request. */
    enum mismatch problem;
};

struct found_projections {
    ARRAY_OF(struct found_projection);
};

enum orders { KEY_ORDER_ONLY, ANY_ORDER };

/* Reads the manifests of one index, or of all if `index` is empty. Trouble with the store is not a
 * failure: a manifest that cannot be read has a `problem`, and if the store cannot be listed, that
 * is noted in the table's usage and nothing is found. */
bool inventory_find(struct table *table, struct bytes index, enum orders orders,
                    struct arena *arena, struct found_projections *out, struct err *err);

/* Whether the index has a projection in key order, usable or not. It reads no manifest. */
bool inventory_has(struct table *table, struct bytes index, bool *has, struct err *err);

/* Makes the next request list the store again. */
void inventory_spoil(struct table *table);
