/* Paths that are found in a table or a request, and must not lead out of the table. */
#pragma once

#include "base/bytes.h"

/* Relative, without a NUL, and without an empty, `.` or `..` segment. The empty path is safe. */
bool path_is_safe(struct bytes path);

/* What follows the last slash. */
struct bytes path_file_name(struct bytes path);

/* An unpartitioned table's one partition is "" here and in answers, but "." in index keys. */
static inline struct bytes partition_to_key(struct bytes partition) {
    return partition.len ? partition : BYTES(".");
}

static inline struct bytes partition_from_key(struct bytes key) {
    return bytes_is(key, ".") ? BYTES("") : key;
}
