/* The flags that name a projection and say how to build it: those of `keyhole project`, which
 * `keyhole serve --project` takes too. */
#pragma once

#include "cli/command.h"
#include "lake/projection/project.h"

struct project_flags {
    const char *index, *types, *header;
    struct strings by, join_on;
    struct projection_spec spec; /* Whole after project_flags_resolve(). */
};

extern const struct flag project_flags[];

struct project_flags project_flags_default(void);

/* What is wrong with them, or NULL. `needs_one` is false if all projections may be meant. */
const char *project_flags_misuse(const struct project_flags *flags, bool needs_one);

/* The spec borrows from the flags' text and from `arena`. */
bool project_flags_resolve(struct project_flags *flags, struct arena *arena, struct err *err);
void project_flags_free(struct project_flags *flags);
