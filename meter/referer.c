#include "meter/referer.h"

static bool is_s3a_audit(struct bytes referer) {
    if (!bytes_strip(&referer, BYTES("https://")) && !bytes_strip(&referer, BYTES("http://")))
        return false;
    struct bytes path = bytes_split(&referer, '?');
    bytes_split(&path, '/');
    return bytes_starts_with(path, BYTES("hadoop/1/"));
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

/* Before `mark`, and before the slash that leads to it. */
static struct bytes cut_at(struct bytes url, struct bytes mark) {
    struct bytes head = bytes_head(url, bytes_find(url, mark));
    head.len -= head.len < url.len && bytes_ends_with(head, BYTES("/"));
    return head;
}

struct bytes referer_without_secrets(struct bytes referer) {
    struct bytes kept = is_s3a_audit(referer) ? referer : bytes_split(&referer, '?');
    /* A virtual object has record keys in its path, which S3A names in its query. Nothing shows
     * where that path ends, since it holds ampersands of its own. */
    return cut_at(cut_at(kept, BYTES("@keyhole")), BYTES("%40keyhole"));
}
