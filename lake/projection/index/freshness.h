/* Whether a projection still describes its table. A group of a projection stands for the merge of
 * exactly the files and instants that its manifest names; these functions check that the merge of
 * today's slice would start the same way. They read no file that the projection covers. */
#pragma once

#include "lake/hudi/table.h"
#include "lake/projection/inventory.h"

/* The list of a table's projections is as fresh as its snapshot. */
static inline struct projection_access table_projection_access(struct table *table) {
    return (struct projection_access){table->store, &table->options->projections,
                                      table->options->timeline_ttl, &table->projections,
                                      &table->arena};
}

/* Fills in what ties a new manifest to the table. It borrows nothing. */
void manifest_describe_table(struct manifest *manifest, const struct snapshot *snapshot,
                             const struct table_index *index);

/* Whether this is another table or index than the one that the projection was made from. */
enum mismatch table_mismatch(const struct manifest *manifest, const struct snapshot *snapshot,
                             const struct table_index *index);

/* That, or anything else that disables every group. */
enum mismatch projection_mismatch(const struct manifest *manifest, const struct snapshot *snapshot,
                                  const struct table_index *index);

struct group_state {
    const struct file_slice *slice; /* Set by the caller. The rest is the result. */
    const struct projected_group *group;
    enum mismatch mismatch;
    size_t first_newer; /* The slice's logs from here on must be applied on top. */
};

static inline bool group_is_behind(const struct group_state *state) {
    return state->first_newer < state->slice->log_count;
}

/* Checks groups side by side, which takes the headers of their newer logs. */
bool groups_check(struct table *table, const struct table_index *index,
                  const struct manifest *manifest, struct group_state *states, size_t count,
                  struct err *err);

/* Whether merging a record adds to the older one, so that doing it twice would count twice. */
bool index_accumulates(const struct table_index *index);
