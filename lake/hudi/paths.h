/* Paths that are found in a table or a request. */
#pragma once

#include "base/path.h"

/* An unpartitioned table's one partition is "" here and in answers, but "." in index keys. */
static inline struct bytes partition_to_key(struct bytes partition) {
    return partition.len ? partition : BYTES(".");
}

static inline struct bytes partition_from_key(struct bytes key) {
    return bytes_is(key, ".") ? BYTES("") : key;
}
