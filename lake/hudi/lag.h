/* What the metadata table lacks, as far as only the bodies of instants can tell. What the listings
 * tell is in the snapshot. Results live in the table's arena. */
#pragma once

#include "lake/hudi/table.h"

/* Appends the rollbacks and restores that undid a commit which the metadata table still has, oldest
 * first. Hudi gives it no word of undoing a write that never reached it, and that is no lag. */
bool lag_find_undoings(struct table *table, struct names *out, struct err *err);

/* Appends the commits that wrote files and have no log in the files index, oldest first. */
bool lag_find_unlogged(struct table *table, struct names *out, struct err *err);

/* Appends the restores that undid commits which the index was built from. Hudi 1.x may even
 * rebuild the index as its first step of a restore, and then leaves it as it is. Once the
 * instant that built the index is archived, these are the restores that seem to have done so. */
bool lag_find_outdating_restores(struct table *table, const struct table_index *index,
                                 struct names *out, struct err *err);

/* Appends every instant whose changes the files index lacks, and sorts the list: the commits that
 * the metadata table does not have, undoings, unlogged commits and cleans. */
bool lag_find_all(struct table *table, struct names *out, struct err *err);
