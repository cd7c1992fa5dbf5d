/* Hudi's simple bucket index on the record key: a key's hash chooses one file group of its
 * partition. The table records neither that it has such an index nor how many buckets. */
#pragma once

#include "lake/hudi/config.h"

#define ANY_BUCKET UINT32_MAX

/* Releases differ on a key of one named field, so there are two. Mostly they are equal. */
struct key_buckets {
    uint32_t either[2]; /* ANY_BUCKET if the key's values cannot be told apart for certain. */
};

struct key_buckets buckets_of_key(const struct table_config *config, struct bytes key,
                                  uint32_t count);

static inline bool buckets_include(struct key_buckets buckets, uint32_t bucket) {
    return buckets.either[0] == ANY_BUCKET || buckets.either[0] == bucket ||
           buckets.either[1] == bucket;
}

/* A file id that is not of one of `count` buckets is ERR_INVALID. */
bool bucket_of_group(struct bytes file_id, uint32_t count, uint32_t *bucket, struct err *err);
