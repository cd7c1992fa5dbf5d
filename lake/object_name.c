#include "lake/object_name.h"

const char *const area_names[] = {
    [AREA_METADATA] = "metadata",
    [AREA_TIMELINE] = "timeline",
    [AREA_DATA] = "data",
};

struct object_place object_place_of(struct bytes path) {
    const struct bytes folder = BYTES("/.hoodie");
    size_t at = bytes_find(path, BYTES("/.hoodie/"));
    if (at == BYTES_NOT_FOUND && bytes_ends_with(path, folder))
        at = path.len - folder.len;
    if (at == BYTES_NOT_FOUND)
        return (struct object_place){.area = AREA_DATA};

    struct object_place place = {.area = AREA_TIMELINE, .table = bytes_head(path, at)};
    struct bytes rest = bytes_skip(path, at + folder.len + 1);
    if (!bytes_is(bytes_split(&rest, '/'), "metadata"))
        return place;
    struct bytes name = bytes_split(&rest, '/');
    if (bytes_is(name, ".hoodie"))
        return place;
    place.area = AREA_METADATA;
    if (name.len > 0)
        place.index = bytes_of(path.ptr, (size_t)(name.ptr - path.ptr) + name.len);
    return place;
}

bool is_hfile_name(struct bytes key) {
    return bytes_ends_with(key, BYTES(".hfile"));
}

/* Removes the last part of `*path`, with the slash before it, and returns that part. */
static struct bytes pop_name(struct bytes *path) {
    size_t slash = bytes_find_last(*path, BYTES("/"));
    struct bytes name = slash == BYTES_NOT_FOUND ? *path : bytes_skip(*path, slash + 1);
    path->len = slash == BYTES_NOT_FOUND ? 0 : slash;
    return name;
}

static bool is_hidden(struct bytes name) {
    return bytes_starts_with(name, BYTES("."));
}

static bool is_log_name(struct bytes name) {
    return is_hidden(name) && bytes_find(name, BYTES(".log.")) != BYTES_NOT_FOUND &&
           !bytes_ends_with(name, BYTES(".crc"));
}

/* The key ends in .hoodie/metadata/<index>/<file>. The metadata table's own .hoodie is no index. */
bool is_metadata_file(struct bytes key) {
    struct bytes name = pop_name(&key), index = pop_name(&key);
    return (is_hfile_name(name) || is_log_name(name)) && !is_hidden(index) &&
           bytes_is(pop_name(&key), "metadata") && bytes_is(pop_name(&key), ".hoodie");
}
