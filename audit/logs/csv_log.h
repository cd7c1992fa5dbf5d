/* Finds the header of a log in CSV, and gives each row after it to that format's parser. Start it
 * zeroed. */
#pragma once

#include "audit/logs/formats.h"
#include "base/csv.h"

struct csv_log {
    const struct csv_log_format *format; /* NULL before a header. */
    size_t width;                        /* Of the header. */
    size_t places[MOST_LOG_COLUMNS];     /* Of the format's columns in a row, or SIZE_MAX. */
    struct csv csv;
    uint8_t delimiter;
};

/* Whether the line is a header, which then applies to the lines after it. */
bool csv_log_take_header(struct csv_log *log, struct bytes line);

/* After a header. The record borrows from `log` until its next use. */
bool csv_log_parse(struct csv_log *log, struct bytes line, bool is_unterminated,
                   struct record_scratch *scratch, struct log_record *record, struct err *err);

/* Whether the line ends inside a quoted field, so that the row goes on in the next. */
bool csv_log_row_is_open(struct csv_log *log, struct bytes line);

void csv_log_free(struct csv_log *log); /* Leaves it as it started. */
