/* What may be answered without asking the origin. The proxy follows these rules, and the audit
 * predicts with them. They are pure, and may be called on any thread. */
#pragma once

#include "lake/object_name.h"

struct cache_rules {
    const char *const *patterns; /* Globs on bucket/key, in which * spans slashes. */
    size_t pattern_count;
};

/* Whether the name can never come to mean other bytes. */
bool is_immutable(const struct cache_rules *rules, struct bytes bucket, struct bytes key);
