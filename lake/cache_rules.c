#include "lake/cache_rules.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/escape.h"

enum { LONGEST_PATH = 2048 }; /* S3 allows a bucket 63 bytes and a key 1,024. */
enum { RENEWALS_A_READ = 10 };

static bool add_kind(struct bytes name, unsigned *kinds, struct err *err) {
    static const struct {
        const char *name;
        enum object_kind kind;
    } known[] = {{"none", KIND_NONE},
                 {"metadata", KIND_METADATA},
                 {"data", KIND_DATA},
                 {"timeline", KIND_TIMELINE},
                 {"numbered", KIND_NUMBERED}};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (bytes_is_nocase(name, known[i].name)) {
            *kinds |= known[i].kind;
            return true;
        }
    return err_set(err, ERR_INVALID,
                   "%s is no kind: choose from metadata, data, timeline and numbered, or none",
                   quoted(name).text);
}

bool cache_kinds_parse(struct bytes list, unsigned *kinds, struct err *err) {
    *kinds = 0;
    do {
        if (!add_kind(bytes_trim(bytes_split(&list, ',')), kinds, err))
            return false;
    } while (bytes_trim(list).len);
    return true;
}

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
    return (object_kind_of(key) & rules->kinds) || matches_pattern(rules, bucket, key);
}

uint64_t longest_renewal(const struct cache_rules *rules) {
    return min_u64(rules->ttl, UINT64_MAX / RENEWALS_A_READ) * RENEWALS_A_READ;
}

uint64_t answer_lifetime(const struct cache_rules *rules, const struct origin_answer *answer) {
    bool is_object = answer->kind == ANSWER_OBJECT;
    if (answer->has_sole_writer)
        return is_object ? longest_renewal(rules) : UINT64_MAX;
    uint64_t staleness = answer->client_may_write ? 0 : rules->max_staleness;
    if (is_object && answer->is_immutable)
        return max_u64(rules->ttl, staleness);
    return is_object && answer->size > LARGEST_STALE_OBJECT ? 0 : staleness;
}

/* Hudi takes from its file the time at which a version 6 instant reached its state, and Delta Lake
 * the time of a commit. */
bool needs_exact_time(struct bytes key) {
    return is_version_6_instant(key) || object_kind_of(key) == KIND_NUMBERED;
}

bool put_fills_cache(struct bytes key, uint64_t size, uint64_t cache_size) {
    return cache_size > 0 && size <= cache_size / 8 && !needs_exact_time(key);
}
