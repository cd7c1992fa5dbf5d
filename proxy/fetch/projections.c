#include "proxy/fetch/projections.h"

#include "base/path.h"
#include "lake/projection/index/projector.h"

const char *fetch_identity(const struct fetch *fetch, const char *bucket, const char *key,
                           struct arena *arena) {
    const char *folder = fetch->main.origin->folder;
    struct bytes root = folder ? path_without_last_slashes(bytes_str(folder)) : BYTES("s3:/");
    struct bytes path = path_without_last_slashes(bytes_str(key));
    bool is_root = strcmp(bucket, ROOT_BUCKET) == 0;
    return arena_printf(arena, "%.*s%s%s%s%.*s", BYTES_ARG(root), is_root ? "" : "/",
                        is_root ? "" : bucket, path.len ? "/" : "", BYTES_ARG(path));
}

struct projection_store fetch_projection_store(const struct fetch *fetch, const char *bucket,
                                               const char *key, struct arena *arena) {
    if (!fetch->projections.origin)
        return (struct projection_store){0};
    return (struct projection_store){PROJECTIONS_BUCKET, fetch->projections_prefix,
                                     fetch_identity(fetch, bucket, key, arena),
                                     &stored_projections};
}
