/* What an object's key says about its place in a Hudi table. */
#pragma once

#include "base/bytes.h"

enum area {
    AREA_METADATA, /* The indexes under .hoodie/metadata/. */
    AREA_TIMELINE, /* The rest of .hoodie/, and the metadata table's own .hoodie/. */
    AREA_DATA,     /* Everything else. */
    AREAS
};

extern const char *const area_names[AREAS];

/* Both views start where the path does. */
struct hudi_path {
    enum area area;
    struct bytes table; /* Empty for data, whose path does not show where its table ends. */
    struct bytes index; /* Up to the end of the index's name. Empty outside an index. */
};

struct hudi_path hudi_path_of(struct bytes path); /* Of `bucket/key`. */
