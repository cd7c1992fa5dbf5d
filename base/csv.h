/* Reads CSV as spreadsheets and databases export it, from a whole text or from a stream. Rows end
 * with LF, CRLF or CR. The text is UTF-8, and a byte order mark before a row is dropped. */
#pragma once

#include "base/array.h"
#include "base/text.h"

#define CSV_MAX_ROW_SIZE (16 * MIB)

/* Start it with csv_over() or csv_stream(). */
struct csv {
    uint8_t delimiter;
    bool keeps_spaces; /* Otherwise spaces around a field count only within quotes. */

    /* The current row. */
    size_t line;        /* Where it starts, from 1. */
    struct text values; /* Its fields, end to end, */
    struct {
        ARRAY_OF(size_t);
    } ends;             /* and where each ends. */
    size_t stray_quote; /* The first field, from 1, with text after its closing quote. Or 0. */

    struct bytes rest;
    size_t next_line;
    bool has_more;      /* Text will follow `rest`. */
    struct text buffer; /* Holds `rest` of a stream. */
};

/* Borrows the text. */
static inline struct csv csv_over(struct bytes text, uint8_t delimiter) {
    return (struct csv){.delimiter = delimiter, .rest = text, .next_line = 1};
}

/* `budget` may be NULL. */
static inline struct csv csv_stream(uint8_t delimiter, struct budget *budget) {
    return (struct csv){.delimiter = delimiter,
                        .values.budget = budget,
                        .next_line = 1,
                        .has_more = true,
                        .buffer.budget = budget};
}

/* Copies the next piece of a stream, which may end anywhere. Take all rows before the next one. */
bool csv_feed(struct csv *csv, struct bytes piece, bool is_last, struct err *err);

/* False when no whole row is left, which in a stream means that it needs feeding. False with `err`
 * set for a quote that never closes or a row over the limit. A blank line is one empty field. */
bool csv_next_row(struct csv *csv, struct err *err);

/* Counts from 0, and is empty past the row's end. Valid until the next row. */
static inline struct bytes csv_field(const struct csv *csv, size_t column) {
    if (column >= csv->ends.count)
        return (struct bytes){0};
    return bytes_skip(bytes_head(text_bytes(&csv->values), csv->ends.items[column]),
                      column > 0 ? csv->ends.items[column - 1] : 0);
}

/* Excel's first line, sep=X, names the delimiter. This takes it from `*text` but for its end, so
 * that lines keep their numbers. Returns 0 if there is none. */
uint8_t csv_take_declared_delimiter(struct bytes *text);

/* The delimiters that people's files have, the most usual first. */
#define CSV_DELIMITERS BYTES(",;\t|")

void csv_free(struct csv *csv);
