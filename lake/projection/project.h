/* What `keyhole project` works on: one table, one store, and usually one projection. */
#pragma once

#include "lake/hudi/table.h"
#include "proxy/storage/storage.h"

struct project {
    struct storage *source;        /* The table. Only read. */
    struct storage *target;        /* The store of projections, */
    struct projection_store place; /* and where they are in it. */
    struct table_options options;
    struct table table; /* Open once project_open_table() has succeeded. */

    const char *store; /* As the user named it. */
    struct bytes index;
    struct names by;
    const char *name;         /* Of the projection. */
    const char *manifest_key; /* In `target`. */

    uint64_t retain; /* How long a superseded file is kept, in nanoseconds. */
    uint64_t sort_memory;
    bool force; /* Rebuild groups that have not changed. */
    struct arena arena;
};

/* Opens both places; with `config->projections` set, the table sees its projections as a request
 * would. Close the project after a failure too. */
bool project_open(struct project *project, const char *table, const struct fetch_config *config,
                  struct err *err);
void project_close(struct project *project);

/* Opens the table, or opens it again to drop all that has been read of it. It keeps the snapshot
 * unless table_note_failure() has retired that. */
bool project_open_table(struct project *project, struct err *err);

bool project_build(struct project *project, struct err *err);
bool project_drop(struct project *project, struct err *err);
bool project_list(struct project *project, struct err *err); /* All, if `index` is empty. */
