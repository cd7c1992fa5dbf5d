/* Finds the header of a CSV file, and with it the delimiter. Titles and blank rows may lie above.
 */
#pragma once

#include "base/csv.h"
#include "lake/dataset/column.h"

#define HEADER_SEARCH_SIZE (256 * KIB)

struct header_search {
    struct bytes start; /* Of the file's text: HEADER_SEARCH_SIZE or more, or all. */
    bool is_whole;
    const struct csv_columns *columns; /* What the header must name, in any order. Or NULL. */
    struct bytes hint;                 /* Without those, one name that it has. May be empty. */
};

struct csv_header {
    uint8_t delimiter;
    size_t line;        /* 0 if the file has nothing but blank rows. */
    bool is_padded;     /* Spaces lie around its names, and so do not count around any field. */
    struct names names; /* In the file's order. */
    size_t *fields;     /* For each of the search's `columns`, its place among the names. */

    /* A comment above that has the shape of the header and so may be the real one, or 0. */
    size_t rival_line;
};

/* The result lives in `arena`. */
bool header_locate(const struct header_search *search, struct arena *arena, struct csv_header *out,
                   struct err *err);

/* The number of fields up to the last that holds more than spaces: 0 for a blank row. */
size_t csv_filled_width(const struct csv *csv);
