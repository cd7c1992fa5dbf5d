/* Keeps servers that share a store from building one projection at the same time. Each writes a
 * lease of its own among the data files and then lists them: of two that overlap, at least one sees
 * the other's and gives way. That takes no conditional write, so it works on any store.
 *
 * A lease only saves work. If two builds do run together, each still publishes a whole projection.
 */
#pragma once

#include "base/units.h"
#include "lake/projection/project.h"

/* A lease that has not been written again for so long is a dead server's. */
#define LEASE_TIME (120 * SECOND)

/* Start it zeroed, and release it after a failure too. */
struct build_lease {
    const char *key; /* NULL if none was written. */
    uint64_t written_at;
};

/* Sets `*is_ours` to false if another build has one. */
bool lease_take(struct build_lease *lease, struct project *project, const struct build_id *build,
                bool *is_ours, struct err *err);

/* Call it often: it writes only when that is due. */
bool lease_renew(struct build_lease *lease, struct project *project, struct err *err);
void lease_release(struct build_lease *lease, struct project *project);

bool is_live_lease(const struct listed *file, uint64_t now);
