/* Which file groups of an index to ask, and for which keys. */
#pragma once

#include "lake/hudi/table.h"
#include "seek/selector.h"

struct group_query {
    const struct file_slice *slice; /* One of the index's `groups`. */
    const struct selector *selector;
};

struct where;

struct index_query {
    const struct table_index *index;
    struct {
        ARRAY_OF(struct group_query);
    } groups; /* In the index's order. */

    /* The caller will drop the records that fail this, so sources may leave them out. Or NULL. */
    const struct where *where;

    /* Makes it ERR_CORRUPT if a rollback block cancels a commit that the table still has. */
    bool must_be_complete;

    bool unprojected; /* Read the index's own files, whatever projections there are. */
};

/* Sends each exact key to the group that it hashes to, and ranges to every group. A partitioned
 * record index has a set of groups for each data partition: `partitions`, if not NULL, says which
 * of those to ask. The query lives in `arena` and borrows from the selector, which is sealed. */
bool route_selector(const struct table_index *index, const struct selector *selector,
                    const struct names *partitions, struct arena *arena, struct index_query *out,
                    struct err *err);

/* Finds an index for a lookup that must be exact. It is ERR_INVALID if the table has none of that
 * name, and ERR_STALE_INDEX if it lags the table, unless `stale_ok`. */
const struct table_index *table_exact_index(struct table *table, struct bytes name, bool stale_ok,
                                            struct err *err);
