/* What `inspect` prints: a label and its value on each line. */
#pragma once

#include <stdio.h>

#include "base/escape.h"

static inline void start_line(struct text *out, const char *label) {
    text_printf(out, "%-14s", label);
}

static inline void put_line(struct text *out, const char *label, struct bytes value) {
    start_line(out, label);
    text_printable(out, value);
    text_putc(out, '\n');
}

/* Prints the lines so far and frees them. They go out at once, since verifying takes a while. */
static inline bool print_lines(struct text *out, struct err *err) {
    bool ok = text_ok(out, err);
    if (ok) {
        fputs(text_str(out), stdout);
        fflush(stdout);
    }
    text_free(out);
    return ok;
}
