/* What `keyhole measure` prints and saves. */
#pragma once

#include "audit/audit.h"

void measurement_write_json(const struct audit *audit, bool optimized, struct text *out);

/* Reads the total from that JSON, which must have been made in the same mode. */
bool measurement_parse(struct bytes saved, bool optimized, struct totals *totals, struct err *err);

/* `baseline` may be NULL. It is priced afresh, so that only the traffic differs. */
void measurement_write_text(const struct audit *audit, bool optimized,
                            const struct totals *baseline, struct text *out);
