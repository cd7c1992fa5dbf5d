/* Paths that are found in a table or a request. */
#pragma once

#include "base/arena.h"
#include "base/path.h"

/* An unpartitioned table's one partition is "" here and in answers, but "." in index keys. */
static inline struct bytes partition_to_key(struct bytes partition) {
    return partition.len ? partition : BYTES(".");
}

static inline struct bytes partition_from_key(struct bytes key) {
    return bytes_is(key, ".") ? BYTES("") : key;
}

/* A copy of a partition's name as storage has it. Hudi names a partition after a column's value,
 * which may end in a slash or double one; file systems drop those. */
static inline struct bytes partition_folder(struct bytes name, struct arena *arena) {
    uint8_t *folder = arena_alloc(arena, name.len + 1, 1);
    size_t len = 0;
    for (size_t i = 0; folder && i < name.len; i++)
        if (name.ptr[i] != '/' || i == 0 || (i + 1 < name.len && name.ptr[i + 1] != '/'))
            folder[len++] = name.ptr[i];
    return bytes_of(folder, len);
}
