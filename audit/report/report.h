/* A finished audit, for people and for programs. Each appends to `out`, whose `failed` also tells
 * of memory running out. `top` is how many rows of each breakdown to show. */
#pragma once

#include "audit/audit.h"

enum { REPORT_VERSION = 1, USUAL_TOP = 10 };

void report_text(const struct audit *audit, size_t top, struct text *out);
void report_csv(const struct audit *audit, size_t top, struct text *out);

/* `more_members` is JSON for the top-level object, each with a comma after it, or "". */
void report_json(const struct audit *audit, size_t top, const char *more_members, struct text *out);

/* One page that needs no script and loads nothing. */
void report_html(const struct audit *audit, size_t top, const char *title, struct text *out);

/* Untrusted prose, wrapped and made safe for a terminal. */
void report_paragraph(struct text *out, int indent, const char *paragraph);
