#include "audit/logs/csv_log.h"

#include <ctype.h>

static bool skip_row(const struct bytes *cells, struct record_scratch *scratch,
                     struct log_record *record, struct err *err) {
    (void)cells, (void)scratch, (void)err;
    record->is_no_request = true;
    return true;
}

/* Google delivers a daily file of each bucket's size beside its usage logs. */
static const struct csv_log_format gcs_storage_format = {
    {"bucket", "storagebytehours"}, 0, 1, skip_row};

static const struct csv_log_format *const formats[] = {&athena_format, &gcs_format,
                                                       &gcs_storage_format};

/* Ignores letter case, and all but letters and digits. */
static bool is_named(struct bytes cell, const char *name) {
    for (size_t i = 0; i < cell.len; i++)
        if (isalnum(cell.ptr[i]) && (*name == '\0' || tolower(cell.ptr[i]) != *name++))
            return false;
    return *name == '\0';
}

static size_t find_column(const struct csv *header, const char *name) {
    for (size_t i = 0; name && i < header->ends.count; i++)
        if (is_named(csv_field(header, i), name))
            return i;
    return SIZE_MAX;
}

/* Keeps the reader's buffers from line to line. */
static bool split_row(struct csv *csv, struct bytes line, uint8_t delimiter, struct err *err) {
    csv->rest = line;
    csv->delimiter = delimiter;
    csv->next_line = 1;
    return csv_next_row(csv, err);
}

static bool take_format(struct csv_log *log, const struct csv_log_format *format) {
    if (find_column(&log->csv, format->names[format->time_column]) == SIZE_MAX ||
        find_column(&log->csv, format->names[format->operation_column]) == SIZE_MAX)
        return false;
    log->format = format;
    log->delimiter = log->csv.delimiter;
    log->width = log->csv.ends.count;
    for (size_t i = 0; i < MOST_LOG_COLUMNS; i++)
        log->places[i] = find_column(&log->csv, format->names[i]);
    return true;
}

bool csv_log_take_header(struct csv_log *log, struct bytes line) {
    const struct bytes delimiters = CSV_DELIMITERS;
    for (size_t d = 0; d < delimiters.len; d++) {
        if (!split_row(&log->csv, line, delimiters.ptr[d], &(struct err){0}))
            continue;
        for (size_t f = 0; f < COUNT_OF(formats); f++)
            if (take_format(log, formats[f]))
                return true;
    }
    return false;
}

bool csv_log_row_is_open(struct csv_log *log, struct bytes line) {
    struct err err = {0};
    return log->format && !split_row(&log->csv, line, log->delimiter, &err) &&
           err.kind == ERR_INVALID;
}

/* Spreadsheets add empty cells to the end of a row, and some programs leave them out. */
static bool check_width(const struct csv_log *log, bool is_unterminated, struct err *err) {
    const struct csv *row = &log->csv;
    size_t width = row->ends.count;
    while (width > log->width && csv_field(row, width - 1).len == 0)
        width--;
    if (width > log->width || (width < log->width && is_unterminated))
        return err_set(err, ERR_CORRUPT, "it has %zu fields, and the header has %zu", width,
                       log->width);
    return row->stray_quote == 0 ||
           err_set(err, ERR_CORRUPT, "field %zu has text after its closing quote",
                   row->stray_quote);
}

bool csv_log_parse(struct csv_log *log, struct bytes line, bool is_unterminated,
                   struct record_scratch *scratch, struct log_record *record, struct err *err) {
    if (!split_row(&log->csv, line, log->delimiter, err)) {
        if (err->kind == ERR_MEMORY)
            return false;
        err_clear(err);
        return err_set(err, ERR_CORRUPT, "a quote is never closed");
    }
    struct bytes cells[MOST_LOG_COLUMNS] = {0};
    for (size_t i = 0; i < MOST_LOG_COLUMNS; i++) {
        struct bytes cell = csv_field(&log->csv, log->places[i]);
        if (log->places[i] != SIZE_MAX)
            cells[i] = cell.len > 0 ? cell : BYTES("");
    }
    return check_width(log, is_unterminated, err) &&
           log->format->parse(cells, scratch, record, err);
}

void csv_log_free(struct csv_log *log) {
    csv_free(&log->csv);
    *log = (struct csv_log){0};
}
