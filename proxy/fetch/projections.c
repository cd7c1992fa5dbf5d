#include "proxy/fetch/projections.h"

static struct bytes without_last_slashes(const char *path) {
    struct bytes rest = bytes_str(path);
    while (bytes_ends_with(rest, BYTES("/")))
        rest.len--;
    return rest;
}

const char *fetch_identity(const struct fetch *fetch, const char *bucket, const char *key,
                           struct arena *arena) {
    const char *folder = fetch->main.origin->folder;
    struct bytes root = folder ? without_last_slashes(folder) : BYTES("s3:/");
    struct bytes path = without_last_slashes(key);
    bool is_root = strcmp(bucket, ROOT_BUCKET) == 0;
    return arena_printf(arena, "%.*s%s%s%s%.*s", BYTES_ARG(root), is_root ? "" : "/",
                        is_root ? "" : bucket, path.len ? "/" : "", BYTES_ARG(path));
}

struct projection_store fetch_projection_store(const struct fetch *fetch, const char *bucket,
                                               const char *key, struct arena *arena) {
    if (!fetch->projections.origin)
        return (struct projection_store){0};
    return (struct projection_store){PROJECTIONS_BUCKET, fetch->projections_prefix,
                                     fetch_identity(fetch, bucket, key, arena)};
}
