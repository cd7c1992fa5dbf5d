/* Reads CSV as spreadsheets and databases export it. */
#pragma once

#include "base/array.h"
#include "base/text.h"

/* Start it with csv_over(). It borrows the text, which is UTF-8. */
struct csv {
    struct bytes rest;
    uint8_t delimiter;
    size_t line; /* Where the current row starts, from 1. */
    size_t next_line;
    struct text values; /* The current row's fields, end to end, */
    struct {
        ARRAY_OF(size_t);
    } ends; /* and where each ends. */
};

static inline struct csv csv_over(struct bytes text, uint8_t delimiter) {
    return (struct csv){.rest = text, .delimiter = delimiter, .next_line = 1};
}

/* False at the end, and with `err` set for a quote that never closes. */
bool csv_next_row(struct csv *csv, struct err *err);

/* Counts from 0, and is empty past the row's end. Spaces around it count only within quotes. */
struct bytes csv_field(const struct csv *csv, size_t column);

void csv_free(struct csv *csv);
