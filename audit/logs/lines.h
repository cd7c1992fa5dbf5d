/* Cuts a stream of saved text into lines, in bounded memory: LF, CRLF or CR, UTF-8 or UTF-16.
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

struct line_splitter {
    bool (*sink)(void *context, const struct line_of_text *, struct err *);
    void *context;

    bool after_cr, overflowed;
    uint64_t count;
    struct text partial;
    struct text_decoder decoder;
};

bool line_splitter_feed(struct line_splitter *lines, struct bytes chunk, struct err *err);
bool line_splitter_finish(struct line_splitter *lines, struct err *err);
void line_splitter_free(struct line_splitter *lines);
