#include "meter/referer.h"

#include "base/util.h"

static bool is_s3a_audit(struct bytes referer) {
    struct bytes path = bytes_split(&referer, '?');
    return bytes_find(path, BYTES("/hadoop/1/")) != BYTES_NOT_FOUND;
}

struct bytes referer_job(struct bytes referer) {
    if (referer.len == 0 || !is_s3a_audit(referer))
        return (struct bytes){0};
    bytes_split(&referer, '?');
    while (referer.len) {
        struct bytes pair = bytes_split(&referer, '&');
        if (bytes_strip(&pair, BYTES("ji=")))
            return pair;
    }
    return (struct bytes){0};
}

struct bytes referer_without_secrets(struct bytes referer) {
    if (is_s3a_audit(referer))
        return referer;
    struct bytes path = bytes_split(&referer, '?');
    /* A virtual object has its query in the path, where the @ may be encoded. */
    return bytes_head(path, min_u64(bytes_find(path, BYTES("/@keyhole/")),
                                    bytes_find(path, BYTES("/%40keyhole/"))));
}
