#include "lake/hudi/bucket.h"

#include "base/escape.h"
#include "lake/hudi/index/keys.h"

enum { BUCKET_DIGITS = 8, LIST_HASH_START = 1 };

/* One step of Java's List.hashCode(). */
static uint32_t add_to_hash(uint32_t hash, struct bytes value) {
    return 31 * hash + key_java_hash(value);
}

static bool has(struct bytes text, char separator) {
    return text.len > 0 && memchr(text.ptr, separator, text.len);
}

/* Hashes the values of `a:1,b:2`. False where Hudi's own splitting of the key is in doubt. */
static bool hash_named_values(const struct names *fields, struct bytes key, uint32_t *hash) {
    *hash = LIST_HASH_START;
    for (size_t i = 0; i < fields->count; i++) {
        struct bytes value = i + 1 < fields->count ? bytes_split(&key, ',') : key;
        if (!bytes_equal(bytes_split(&value, ':'), fields->items[i]) || value.len == 0 ||
            has(value, ':') || has(value, ',') || bytes_is(value, "__null__") ||
            bytes_is(value, "__empty__"))
            return false;
        *hash = add_to_hash(*hash, value);
    }
    return fields->count > 0;
}

struct key_buckets buckets_of_key(const struct table_config *config, struct bytes key,
                                  uint32_t count) {
    uint32_t whole = add_to_hash(LIST_HASH_START, key), by_values = whole;
    if (has(key, ':') && !hash_named_values(&config->key_fields, key, &by_values))
        return (struct key_buckets){{ANY_BUCKET, ANY_BUCKET}};
    uint32_t other = config->key_fields.count > 1 ? by_values : whole;
    return (struct key_buckets){{(by_values & INT32_MAX) % count, (other & INT32_MAX) % count}};
}

bool bucket_of_group(struct bytes file_id, uint32_t count, uint32_t *bucket, struct err *err) {
    uint64_t number;
    if (file_id.len < BUCKET_DIGITS || !bytes_to_u64(bytes_head(file_id, BUCKET_DIGITS), &number) ||
        number >= count)
        return err_set(err, ERR_INVALID,
                       "the file group %s is not one of %u buckets: give buckets as the writer's "
                       "hoodie.bucket.index.num.buckets, or leave it out",
                       quoted(file_id).text, count);
    *bucket = (uint32_t)number;
    return true;
}
