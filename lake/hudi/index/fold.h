/* How the versions of one metadata record combine, which depends on its type. */
#pragma once

#include "seek/avro/value.h"

enum folded {
    FOLDED_NEWEST,   /* The newest version stands as it is. */
    FOLDED_COMBINED, /* The newest version's tree has been changed to the result. */
    FOLDED_DELETED,
    FOLDED_NO_MEMORY,
};

/* `versions` are decoded records of one key, oldest first, and at least one. */
enum folded fold_versions(struct avro_value *versions, size_t count, struct arena *arena);
