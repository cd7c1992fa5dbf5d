#include "lake/cache_rules.h"

#include <fnmatch.h>
#include <stdio.h>

enum { LONGEST_PATH = 2048 }; /* S3 allows a bucket 63 bytes and a key 1,024. */

static bool matches_pattern(const struct cache_rules *rules, struct bytes bucket,
                            struct bytes key) {
    char path[LONGEST_PATH];
    if (rules->pattern_count == 0 ||
        snprintf(path, sizeof path, "%.*s/%.*s", BYTES_ARG(bucket), BYTES_ARG(key)) >= LONGEST_PATH)
        return false;
    for (size_t i = 0; i < rules->pattern_count; i++)
        if (fnmatch(rules->patterns[i], path, 0) == 0)
            return true;
    return false;
}

bool is_immutable(const struct cache_rules *rules, struct bytes bucket, struct bytes key) {
    return is_metadata_file(key) || matches_pattern(rules, bucket, key);
}
