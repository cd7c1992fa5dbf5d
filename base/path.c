#include "base/path.h"

bool path_is_safe(struct bytes path) {
    if (path.len && (memchr(path.ptr, '\0', path.len) || bytes_ends_with(path, BYTES("/"))))
        return false;
    while (path.len) {
        struct bytes segment = bytes_split(&path, '/');
        if (segment.len == 0 || bytes_is(segment, ".") || bytes_is(segment, ".."))
            return false;
    }
    return true;
}

struct bytes path_file_name(struct bytes path) {
    size_t slash = bytes_find_last(path, BYTES("/"));
    return slash == BYTES_NOT_FOUND ? path : bytes_skip(path, slash + 1);
}

struct bytes path_without_last_slashes(struct bytes path) {
    while (bytes_ends_with(path, BYTES("/")))
        path.len--;
    return path;
}
