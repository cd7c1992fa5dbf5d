/* The workspace in which commands and the server build projections: real storage, files in $TMPDIR
 * and this machine's processes. */
#pragma once

#include "lake/projection/workspace.h"
#include "proxy/storage/storage.h"

/* Start it zeroed. It must not move once it is open. */
struct storage_workspace {
    struct workspace workspace;
    struct storage *source, *target;

    /* If it is not 0, builds go by this number, which is too large for a process id, and so others
     * judge them by their leases and not by whether this process lives. */
    uint64_t alias;
    struct arena arena;
};

/* `source` and `store` are folders or s3:// URLs, and are borrowed, as `config` is. With
 * `config->projections` set, the source sees its projections as a request would. Close the
 * workspace after a failure too. */
bool storage_workspace_open(struct storage_workspace *self, const char *source, const char *store,
                            const struct fetch_config *config, struct err *err);
void storage_workspace_close(struct storage_workspace *self);
