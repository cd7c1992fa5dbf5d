/* What a request demands of the snapshot that answers it. */
#pragma once

#include "lake/hudi/timeline.h"

enum { COMMITS_DIGITS = 64 };

/* Zeroed, it demands nothing. */
struct table_pin {
    const char *commits; /* What pin_name_commits() must give, or NULL. */
    struct bytes as_of;  /* The snapshot must know of every commit up to this instant. Or empty. */
};

/* Names the set of completed commits on the active timeline: the SHA-256, in hex, of their times,
 * each with a newline. Commits finish out of order, so the latest one does not name the set. */
bool pin_name_commits(const struct timeline *timeline, char name[static COMMITS_DIGITS + 1],
                      struct err *err);

struct snapshot;

/* For how long after its last listing a cached snapshot may answer. Without a pin that is `ttl`. */
uint64_t pin_trust(const struct table_pin *pin, const struct snapshot *cached, uint64_t ttl);
