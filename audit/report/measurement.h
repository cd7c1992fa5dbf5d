/* What `keyhole measure` prints and saves. */
#pragma once

#include "audit/audit.h"

/* What a comparison needs of an earlier run. It is priced afresh, so only the traffic differs. */
struct baseline {
    struct totals totals;
    double seconds; /* NaN if the file does not say. */
};

struct measurement {
    const struct audit *audit;
    bool is_optimized;
    double seconds;                  /* That the command ran for. */
    int status;                      /* The command's. */
    const struct baseline *baseline; /* Or NULL. */
    const char *excess;              /* A line for each budget that it went over, or "". */
};

void measurement_write_text(const struct measurement *run, struct text *out);
void measurement_write_markdown(const struct measurement *run, struct text *out);
void measurement_write_json(const struct measurement *run, struct text *out);

/* Reads that JSON, which must have been made in the same mode. */
bool baseline_parse(struct bytes saved, bool is_optimized, struct baseline *baseline,
                    struct err *err);
