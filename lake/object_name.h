/* What an object's name says about it. The proxy, the meter and the audit all ask here, so that
 * they agree. These functions are pure, and may be called on any thread. */
#pragma once

#include "base/bytes.h"

enum area {
    AREA_METADATA, /* The indexes under .hoodie/metadata/. */
    AREA_TIMELINE, /* The rest of .hoodie/, and the metadata table's own .hoodie/. */
    AREA_DATA,     /* Everything else. */
    AREAS
};

extern const char *const area_names[AREAS];

/* Where an object lies in a Hudi table. Both views start where the path does. */
struct object_place {
    enum area area;
    struct bytes table; /* Empty for data, whose path does not show where its table ends. */
    struct bytes index; /* Up to the end of the index's name. Empty outside an index. */
};

/* `path` is bucket/key, or bucket/prefix for a listing. */
struct object_place object_place_of(struct bytes path);

bool is_hfile_name(struct bytes key);

/* Whether the key is that of a base or log file in an index of a Hudi metadata table. */
bool is_metadata_file(struct bytes key);
