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

/* Whether readers use the object to find data, so that a cache should prefer it to data. */
bool is_index_or_timeline(struct bytes key);

/* The files that a table format writes once and never changes. A set of kinds is their sum. */
enum object_kind {
    KIND_NONE = 0,
    KIND_METADATA = 1, /* Base and log files in an index of a Hudi metadata table. */
    KIND_DATA = 2,     /* Data files with a unique part in their names. */
    KIND_TIMELINE = 4, /* Commits and manifests with a unique part in their names. */
    KIND_NUMBERED = 8, /* Commits whose names a retry or a recreated table can use again. */
};

enum object_kind object_kind_of(struct bytes key);

/* Whether it is a file of a version 6 Hudi timeline, in any state. */
bool is_version_6_instant(struct bytes key);

/* Whether the file's existence makes a commit visible. If so, `*table` is the start of the key up
 * to the table's last slash. */
bool is_commit_file(struct bytes key, struct bytes *table);
