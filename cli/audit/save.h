/* Puts a finished report where the user asked for it. */
#pragma once

#include "audit/audit.h"
#include "proxy/config.h"

/* Replaces the file at `path`, or writes to standard output for "-". Frees `report`. It refuses to
 * overwrite a ledger or a log, which is what `--html *.jsonl` would do. */
bool save_report(const char *path, struct text *report, const struct fetch_config *config,
                 struct err *err);

/* Whether a report could be saved, before the work of making it. It accepts a NULL `path`, and
 * leaves a file that is there as it is. */
bool save_check(const char *path, const struct fetch_config *config, struct err *err);

bool save_html(const char *path, const struct audit *audit, size_t top, const char *title,
               const struct fetch_config *config, struct err *err);
