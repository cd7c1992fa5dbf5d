/* Keeps untrusted bytes as text wherever they are written. Bytes that are not UTF-8 become
 * U+FFFD in JSON and XML, and \xNN on a terminal. */
#pragma once

#include "base/text.h"

void text_json_string(struct text *out, struct bytes value); /* With its quotes. */

/* How many of its first bytes are ASCII that JSON takes as it is. */
size_t json_plain_length(struct bytes value);

void text_xml(struct text *out, struct bytes value); /* For HTML and attributes too. */

/* With the fewest digits that read back as the same number, and never as an integer. What JSON has
 * no number for is the string "NaN", "Infinity" or "-Infinity". */
void text_json_real(struct text *out, double value);

/* One CSV field. A leading ' disarms what a spreadsheet would run as a formula. */
void text_csv_field(struct text *out, struct bytes value);
void text_csv_field_exact(struct text *out, struct bytes value); /* For programs: without it. */

/* For terminals and logs: control characters become \xNN. */
void text_printable(struct text *out, struct bytes value);

/* The printable start of `value` in quotes, for a message: err_set(..., "%s", quoted(key).text). */
struct quoted {
    char text[168];
};
struct quoted quoted(struct bytes value);
