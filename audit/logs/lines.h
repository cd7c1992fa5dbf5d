/* Cuts a stream of saved text into lines, in bounded memory: LF, CRLF or CR, UTF-8 or UTF-16.
 * A JSON document is cut into its events instead, each as if it were a line: a CloudTrail file is
 * one line of any length, and a pretty-printed one has many lines for each event.
 * Start it zeroed but for the sink and its context. */
#pragma once

#include "base/saved_text.h"

enum { LONGEST_LINE = 16 * MIB };

struct line_of_text {
    struct bytes text; /* Empty if it is too long. */
    uint64_t number;
    bool is_too_long;
    bool is_unterminated; /* The stream ended first. */
};

/* Where the splitter is in a JSON document. */
struct document_position {
    size_t depth;       /* Of brackets. */
    size_t event_depth; /* The depth between events: 0, 1 in a bare array, or 2 in "Records". */
    bool in_string, after_backslash;
};

struct line_splitter {
    bool (*sink)(void *context, const struct line_of_text *, struct err *);
    void *context;

    enum { LAYOUT_UNKNOWN, LAYOUT_LINES, LAYOUT_DOCUMENT } layout;
    struct text start; /* Held until it shows the layout. */
    struct document_position document;
    bool after_cr, overflowed;
    uint64_t count;
    struct text partial;
    struct text_decoder decoder;
};

bool line_splitter_feed(struct line_splitter *lines, struct bytes chunk, struct err *err);
bool line_splitter_finish(struct line_splitter *lines, struct err *err);
void line_splitter_free(struct line_splitter *lines);
