/* The upkeep of projections: building, dropping and reporting on them. The work is the same for
 * every kind of source; what differs is behind lake/projection/source.h. */
#pragma once

#include "lake/dataset/dataset.h"
#include "lake/projection/manifest.h"
#include "lake/projection/workspace.h"

/* Which projection of a source is meant, and how to build it. All of it is borrowed. */
struct projection_spec {
    bool is_csv;        /* The source is a dataset, and not a Hudi table. */
    struct bytes index; /* CSV_INDEX for a dataset. */
    struct names by;
    unsigned buckets; /* If not 0, `by` are the columns that are hashed. */
    struct csv_reading reading;
    uint64_t retain; /* How long a superseded file is kept, in nanoseconds. */
    uint64_t sort_memory;
    bool force;       /* Rebuild groups that have not changed. */
    bool takes_lease; /* Do nothing, and succeed, while another build that takes one is running. */
};

/* Open one for each build, drop or survey. One thread at a time, and it must not move. */
struct project {
    struct workspace *workspace;
    const struct projection_spec *spec;
    struct projection_source *source;
    const char *name;         /* Of the projection. */
    const char *manifest_key; /* In the workspace's target. */
    struct arena arena;
};

/* Borrows its arguments and reads nothing. Close the project after a failure too. */
bool project_open(struct project *project, struct workspace *workspace,
                  const struct projection_spec *spec, struct err *err);
void project_close(struct project *project);

struct build_summary {
    bool is_published; /* It can be true after a failure, if only the clearing up failed. */
    bool has_changed;  /* Otherwise the projection was fresh already. */
    size_t groups, groups_written;
    uint64_t records, size;
};

bool project_build(struct project *project, struct build_summary *summary, struct err *err);
bool project_drop(struct project *project, struct err *err);

struct projection_status {
    const char *name;
    const struct manifest *manifest; /* NULL if it cannot be read. */
    enum mismatch reason;            /* The first that any group has. */
    size_t groups, behind, disabled;
    uint64_t records, size;

    /* What a query may have to read on top of it: the logs of the group that has most, or the files
     * that were added to a dataset. Only the latter have their size counted. */
    uint64_t newer_files, newer_bytes;
    bool has_other_types; /* Than the spec gives the dataset's columns. */
};

struct projection_statuses {
    ARRAY_OF(struct projection_status);
};

/* Compares the source with its projections of the spec's index, or with all if that is empty. The
 * result lasts until the project is closed. */
bool project_survey(struct project *project, struct projection_statuses *out, struct err *err);

/* The same for the project's own projection. If it is missing, the status is all zeros. */
bool project_status(struct project *project, struct projection_status *out, struct err *err);

/* "fresh", "stale" or "disabled". */
const char *projection_state_word(const struct projection_status *status);
