/* Visits the files of a bucket folder in the byte order of their keys. It blocks. */
#pragma once

#include "base/bytes.h"
#include "proxy/origin/folder_root.h"

struct folder_walker {
    /* Whether any key that starts with `folder`, which ends with a slash, is still of interest. */
    bool (*enters)(struct folder_walker *, struct bytes folder);
    bool (*wants)(struct folder_walker *, struct bytes key);
    void (*visit)(struct folder_walker *, struct bytes key, const struct stat *);
    bool is_done; /* Set by the walker to end the walk. */
};

/* Starts in the deepest folder that `prefix` names; a missing one holds no files. */
bool folder_walk(const struct folder_root *root, const char *bucket, struct bytes prefix,
                 struct folder_walker *walker, struct err *err);
