#include "lake/object_name.h"

const char *const area_names[] = {
    [AREA_METADATA] = "metadata",
    [AREA_TIMELINE] = "timeline",
    [AREA_DATA] = "data",
};

struct hudi_path hudi_path_of(struct bytes path) {
    const struct bytes folder = BYTES("/.hoodie");
    size_t at = bytes_find(path, BYTES("/.hoodie/"));
    if (at == BYTES_NOT_FOUND && bytes_ends_with(path, folder))
        at = path.len - folder.len;
    if (at == BYTES_NOT_FOUND)
        return (struct hudi_path){.area = AREA_DATA};

    struct hudi_path place = {.area = AREA_TIMELINE, .table = bytes_head(path, at)};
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
