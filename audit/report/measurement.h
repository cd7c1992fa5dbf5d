/* What `keyhole measure` prints and saves. */
#pragma once

#include "audit/audit.h"
#include "proxy/config.h"

/* Reads the total of an earlier --save, which must have been made in the same mode. */
bool summary_load(const char *path, bool optimized, struct totals *totals, struct err *err);
bool summary_save(const char *path, const struct audit *audit, bool optimized,
                  const struct fetch_config *config, struct err *err);

/* `baseline` may be NULL. It is priced afresh, so that only the traffic differs. */
void summary_write(const struct audit *audit, bool optimized, const struct totals *baseline,
                   struct text *out);
