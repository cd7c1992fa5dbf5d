/* How far the metadata table lags and, on request, how it differs from storage. */
#pragma once

#include "lake/hudi/catalog.h"

enum sync_finding { SYNC_UNSYNCED, SYNC_MISSING, SYNC_EXTRA, SYNC_RESIZED, SYNC_FINDINGS };

/* It lives in the table's arena. */
struct sync_report {
    /* Instants for SYNC_UNSYNCED. For the others, the paths of files from the base path. */
    struct names found[SYNC_FINDINGS];
};

/* `validates` lists the whole table in storage, to compare it with the files index. */
bool sync_check(struct sync_report *report, struct catalog *catalog, bool validates,
                struct err *err);

bool sync_holds(const struct sync_report *report);
