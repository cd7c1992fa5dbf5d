/* Reads the rows of CSV files in turn, in bounded memory. One round trip brings many small files,
 * or the next part of a large one. */
#pragma once

#include "base/saved_text.h"
#include "base/step.h"
#include "lake/dataset/dataset.h"
#include "lake/dataset/header.h"

#define MALFORMED_CSV "MalformedCSV" /* The error code, with status 422. */

/* Set the first four members and zero the rest. What they point to is borrowed. If the dataset has
 * no columns yet, the scan is of a sample: it reads a little at a time and gives no values. */
struct csv_scan {
    struct dataset *dataset;
    const struct dataset_file *const *files;
    size_t file_count;
    const bool *is_wanted; /* For each column. The others are not parsed, and stay null. */

    /* Where the current row is. */
    const struct dataset_file *file;
    uint64_t row_number; /* From 1 in each file. */
    struct csv_header header;
    struct csv csv;
    struct value *row;

    /* The parts of files that the last round trip brought, and where the next one starts. */
    struct {
        ARRAY_OF(struct want);
    } parts;
    size_t next_part, next_file, files_begun;
    uint64_t next_offset;

    /* The current file on its way from stored bytes to rows. */
    struct bytes stored;
    bool is_last_part, has_header, has_ended;
    struct unpacker *unpacker;
    struct text_decoder decoder;
    struct text start; /* Of its text, until the header is found. */
    struct arena arena;
};

/* STEP_MORE sets `*row` to a value for each column, valid until the next call, or to NULL after a
 * stretch of work that gave no row. */
enum step csv_scan_next(struct csv_scan *scan, const struct value **row, struct err *err);
void csv_scan_free(struct csv_scan *scan); /* Leaves it zeroed. */

/* Where spreadsheets put semicolons between fields, it is because numbers have commas. */
static inline bool csv_scan_has_decimal_comma(const struct csv_scan *scan) {
    return scan->header.delimiter == ';';
}

/* Makes an error that is set one about the content of the current file. Returns false. */
bool csv_scan_blame(const struct csv_scan *scan, struct err *err);
