#include "lake/dataset/scan.h"

#include <stdio.h>

#include "base/escape.h"
#include "base/path.h"
#include "seek/codec/unpack.h"

#define LARGEST_ROUND (16 * MIB)
#define SMALLEST_ROUND (64 * KIB)
#define SAMPLE_ROUND MIB
enum { BUDGET_SHARE = 16, MAX_FILES_A_ROUND = 256 };

bool csv_scan_blame(const struct csv_scan *scan, struct err *err) {
    if (err->kind != ERR_INVALID && err->kind != ERR_LIMIT && err->kind != ERR_CORRUPT)
        return false;
    err->kind = ERR_INVALID;
    err->status = 422;
    snprintf(err->code, sizeof err->code, MALFORMED_CSV);
    struct bytes name = bytes_str(scan->file->name);
    return err_wrap(
        err, "%s",
        quoted(name.len ? name : path_file_name(bytes_str(scan->dataset->list->prefix))).text);
}

static bool is_sample(const struct csv_scan *scan) {
    return scan->dataset->columns.count == 0;
}

/* Stored bytes */

static bool add_part(struct csv_scan *scan, uint64_t *room, struct err *err) {
    struct dataset *dataset = scan->dataset;
    const struct dataset_file *file = scan->files[scan->next_file];
    struct text key = {0};
    text_printf(&key, "%s%s", dataset->list->prefix, file->name);
    uint64_t size = min_u64(*room, file->size - scan->next_offset);
    /* The store keeps what is read for an index, so the scan that follows a sample gets it free. */
    struct want part = {.range = {scan->next_offset, scan->next_offset + size},
                        .why = is_sample(scan) ? PURPOSE_INDEX : PURPOSE_DATA};
    if (text_ok(&key, err))
        part.object = store_object(dataset->store, dataset->location.bucket, text_str(&key),
                                   file->etag, file->size, err);
    text_free(&key);
    if (!is_sample(scan))
        store_select(dataset->store, 0, size);
    *room -= size;
    scan->next_file += part.range.end == file->size;
    scan->next_offset = part.range.end == file->size ? 0 : part.range.end;
    return part.object && (array_push(&scan->parts, part) || err_no_memory(err));
}

static bool read_round(struct csv_scan *scan, struct err *err) {
    struct store *store = scan->dataset->store;
    uint64_t share = store->budget ? store->budget->limit / BUDGET_SHARE : LARGEST_ROUND;
    uint64_t usual = min_u64(share, is_sample(scan) ? SAMPLE_ROUND : LARGEST_ROUND);
    uint64_t room = max_u64(budget_portion(store->budget, usual), SMALLEST_ROUND);
    wants_release(scan->parts.items, scan->parts.count);
    scan->parts.count = scan->next_part = 0;
    /* A small file is not cut for the sake of filling the round, which would cost it a call. */
    do {
        if (!add_part(scan, &room, err))
            return false;
    } while (scan->next_file < scan->file_count && scan->parts.count < MAX_FILES_A_ROUND &&
             scan->next_offset == 0 && scan->files[scan->next_file]->size <= room);
    return store_read(store, scan->parts.items, scan->parts.count, err);
}

static bool take_part(struct csv_scan *scan, struct err *err) {
    if (scan->next_part == scan->parts.count && !read_round(scan, err))
        return false;
    const struct want *part = &scan->parts.items[scan->next_part++];
    scan->stored = part->got.bytes;
    scan->is_last_part = part->range.end == scan->file->size;
    return true;
}

/* Text */

static void end_file(struct csv_scan *scan) {
    unpacker_free(scan->unpacker);
    text_decoder_free(&scan->decoder);
    text_free(&scan->start);
    csv_free(&scan->csv);
    arena_free(&scan->arena);
}

static bool begin_file(struct csv_scan *scan, struct err *err) {
    struct budget *budget = scan->dataset->store->budget;
    end_file(scan);
    scan->file = scan->files[scan->files_begun++];
    scan->row_number = 0;
    scan->has_header = scan->has_ended = false;
    scan->header = (struct csv_header){0};
    scan->unpacker = NULL;
    scan->decoder = (struct text_decoder){0};
    scan->start.budget = scan->arena.budget = budget;
    scan->row = arena_alloc(&scan->arena, scan->dataset->columns.count + 1, sizeof *scan->row);
    if (arena_ok(&scan->arena, err) && take_part(scan, err))
        scan->unpacker = unpacker_new(scan->stored, NULL, NULL, err);
    return scan->unpacker != NULL;
}

static bool take_header(struct csv_scan *scan, struct err *err) {
    const struct dataset *dataset = scan->dataset;
    struct header_search search = {text_bytes(&scan->start), scan->has_ended,
                                   is_sample(scan) ? NULL : &dataset->columns,
                                   dataset->reading.header};
    if (!header_locate(&search, &scan->arena, &scan->header, err))
        return false;
    scan->has_header = true;
    scan->csv = csv_stream(scan->header.delimiter, dataset->store->budget);
    scan->csv.keeps_spaces = !scan->header.is_padded;
    return csv_feed(&scan->csv, text_bytes(&scan->start), scan->has_ended, err);
}

static bool decode_piece(struct csv_scan *scan, struct err *err) {
    struct bytes unpacked, text;
    if (!unpacker_step(scan->unpacker, &scan->stored, &unpacked, err) ||
        !store_allow_work(scan->dataset->store, unpacked.len, err) ||
        !text_decoder_feed(&scan->decoder, unpacked, &text, err))
        return false;
    scan->has_ended = scan->is_last_part && !unpacker_has_work(scan->unpacker, scan->stored);
    if (scan->has_ended &&
        (!unpacker_is_whole(scan->unpacker) || !text_decoder_is_whole(&scan->decoder)))
        return err_set(err, ERR_INVALID, "it is cut short: upload it again");
    if (scan->has_header)
        return csv_feed(&scan->csv, text, scan->has_ended, err);
    text_put(&scan->start, text);
    return text_ok(&scan->start, err) &&
           ((scan->start.len < HEADER_SEARCH_SIZE && !scan->has_ended) || take_header(scan, err));
}

static bool feed(struct csv_scan *scan, struct err *err) {
    return (unpacker_has_work(scan->unpacker, scan->stored) || take_part(scan, err)) &&
           (decode_piece(scan, err) || csv_scan_blame(scan, err));
}

/* Rows */

static bool repeats_header(const struct csv_scan *scan) {
    const struct names *names = &scan->header.names;
    for (size_t i = 0; i < names->count; i++)
        if (!bytes_equal(csv_field(&scan->csv, i), names->items[i]))
            return false;
    return names->count > 1;
}

static const char *width_remedy(bool is_short) {
    return is_short ? "add the missing delimiters, or quote a field that holds a line break"
                    : "quote a field that holds a delimiter, or name the header's last column";
}

static size_t count_of(struct bytes text, uint8_t byte) {
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++)
        count += text.ptr[i] == byte;
    return count;
}

/* TSV is often written without quoting. A field that starts with a quote then swallows whole rows,
 * up to one that ends with a quote, and so holds a line break and a row's tabs. */
static bool may_hold_rows(const struct csv_scan *scan) {
    const struct csv *csv = &scan->csv;
    size_t width = scan->header.names.count;
    return csv->delimiter == '\t' && csv->next_line - csv->line > 1 && width > 1 &&
           count_of(text_bytes(&csv->values), '\t') >= width - 1;
}

static bool check_shape(const struct csv_scan *scan, size_t filled, struct err *err) {
    const struct csv *csv = &scan->csv;
    size_t width = scan->header.names.count;
    if (csv->stray_quote)
        return err_set(err, ERR_INVALID,
                       "line %zu, column %zu: text follows the closing quote; within quotes, write "
                       "a quote as \"\"",
                       csv->line, csv->stray_quote);
    if (csv->ends.count < width || filled > width)
        return err_set(err, ERR_INVALID,
                       "line %zu has %zu field%s and the header on line %zu has %zu: %s; if line "
                       "%zu is a title, name one of the columns with header=NAME",
                       csv->line, csv->ends.count, csv->ends.count == 1 ? "" : "s",
                       scan->header.line, width, width_remedy(csv->ends.count < width),
                       scan->header.line);
    if (may_hold_rows(scan))
        return err_set(err, ERR_INVALID,
                       "lines %zu to %zu are one row if quotes enclose a field, and a row each if "
                       "they are text: save the file with commas",
                       csv->line, csv->next_line - 1);
    return !repeats_header(scan) ||
           err_set(err, ERR_INVALID, "line %zu repeats the header: remove it, or split the file",
                   csv->line);
}

/* The type to advise for a field that does not fit its own. pandas writes the integers of a column
 * with nulls as 5.0, and as strings they could no longer be compared. */
static enum csv_type wider_type(const struct csv_scan *scan, enum csv_type type,
                                struct bytes field) {
    struct csv_column wider = {.type = type == CSV_BIGINT ? CSV_DOUBLE : CSV_TIMESTAMP};
    struct value value;
    bool fits = (type == CSV_BIGINT || type == CSV_DATE) &&
                csv_value_parse(field, &wider, csv_scan_has_decimal_comma(scan), &value);
    return fits ? wider.type : CSV_STRING;
}

static bool explain_misfit(const struct csv_scan *scan, const struct csv_column *column,
                           struct bytes field, struct err *err) {
    struct quoted name = quoted(column->name);
    if (column->type == CSV_STRING)
        return err_set(err, ERR_INVALID, "line %zu, column %s: %s is not UTF-8: save the file so",
                       scan->csv.line, name.text, quoted(field).text);
    return err_set(err, ERR_INVALID,
                   "line %zu, column %s: %s does not fit the type %s: correct it, or give the "
                   "column another type, as in types=%.40s:%s",
                   scan->csv.line, name.text, quoted(field).text, csv_type_name(column->type),
                   (const char *)column->name.ptr,
                   csv_type_name(wider_type(scan, column->type, field)));
}

static bool parse_values(struct csv_scan *scan, struct err *err) {
    const struct csv_columns *columns = &scan->dataset->columns;
    for (size_t i = 0; i < columns->count; i++) {
        if (!scan->is_wanted[i])
            continue;
        struct bytes field = csv_field(&scan->csv, scan->header.fields[i]);
        if (!csv_value_parse(field, &columns->items[i], csv_scan_has_decimal_comma(scan),
                             &scan->row[i]))
            return explain_misfit(scan, &columns->items[i], field, err);
    }
    return true;
}

/* False if the text that has been fed holds no more rows, or with `err` set. */
static bool take_row(struct csv_scan *scan, struct err *err) {
    while (scan->has_header && csv_next_row(&scan->csv, err)) {
        size_t filled = csv_filled_width(&scan->csv);
        if (filled == 0 || scan->header.line == 0 || scan->csv.line <= scan->header.line)
            continue;
        scan->row_number++;
        return check_shape(scan, filled, err) && parse_values(scan, err);
    }
    return false;
}

enum step csv_scan_next(struct csv_scan *scan, const struct value **row, struct err *err) {
    *row = take_row(scan, err) ? scan->row : NULL;
    if (*row)
        return STEP_MORE;
    if (err->kind != ERR_NONE) {
        csv_scan_blame(scan, err);
        return STEP_FAILED;
    }
    bool needs_file = !scan->file || scan->has_ended;
    if (needs_file && scan->files_begun == scan->file_count)
        return STEP_END;
    return (needs_file ? begin_file(scan, err) : feed(scan, err)) ? STEP_MORE : STEP_FAILED;
}

void csv_scan_free(struct csv_scan *scan) {
    end_file(scan);
    wants_release(scan->parts.items, scan->parts.count);
    array_free(&scan->parts);
    *scan = (struct csv_scan){0};
}
