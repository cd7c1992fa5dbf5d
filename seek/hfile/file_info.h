/* The named values in an HFile's info block, in either of its two layouts. */
#pragma once

#include "base/cursor.h"

struct info_walk {
    struct cursor cursor; /* `overrun` says that the block is malformed. */
    bool is_protobuf;
    uint32_t left; /* Entries, in the older layout. */
};

struct info_walk info_walk_start(struct bytes payload);

/* False at the end. The views point into the payload. */
bool info_walk_next(struct info_walk *walk, struct bytes *name, struct bytes *value);
