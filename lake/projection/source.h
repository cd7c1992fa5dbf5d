/* What a projection is made from, as its upkeep sees it. */
#pragma once

#include "lake/projection/inventory.h"
#include "lake/projection/project.h"

struct build;

struct projection_source_ops {
    /* Checks that the spec suits the source, and writes into the new manifest what ties it to the
     * source as that is now. */
    bool (*describe)(struct projection_source *, struct build *, struct err *);

    /* Gives the build all of its groups in the order of their ids, each written or kept. */
    bool (*add_groups)(struct projection_source *, struct build *, struct err *);

    /* Opens the source as a request would, and says how that request would reach projections. */
    bool (*open_for_survey)(struct projection_source *, struct projection_access *, struct err *);

    /* After that, completes the status of a projection whose own files are whole. */
    bool (*compare)(struct projection_source *, struct projection_status *, struct err *);

    void (*free)(struct projection_source *);
};

struct projection_source {
    const struct projection_source_ops *ops;
    struct project *project;
};
