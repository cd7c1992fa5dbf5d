/* Shows JSON Lines as aligned columns, for people at a terminal. */
#pragma once

#include "base/text.h"

enum { MAX_ALIGNED_COLUMNS = 8 };

/* Start it zeroed. */
struct aligned {
    struct text cells; /* Held rows: a tab ends a cell and a newline a row. */
    size_t widths[MAX_ALIGNED_COLUMNS];
    size_t column;
    bool has_heading;
};

/* Takes whole lines, each an object. The first one's names are the heading. An object that starts
 * with an array gives a row for each item of its arrays. */
bool aligned_add(struct aligned *table, struct bytes lines, struct err *err);

/* Moves the held rows to `out`. Columns only ever widen, so flush as seldom as memory allows. */
void aligned_flush(struct aligned *table, struct text *out);
void aligned_free(struct aligned *table);
