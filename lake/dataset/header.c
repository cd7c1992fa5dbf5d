#include "lake/dataset/header.h"

#include "base/escape.h"

enum { ROWS_TO_SEARCH = 40 }; /* Not counting blank ones. */

size_t csv_filled_width(const struct csv *csv) {
    size_t width = csv->ends.count;
    while (width > 0 && bytes_trim(csv_field(csv, width - 1)).len == 0)
        width--;
    return width;
}

/* Walks the first rows that are not blank, as one delimiter splits them. */
struct first_rows {
    struct csv csv;
    size_t count;
    bool follows_blank;
    struct err problem; /* That ended the walk. With the wrong delimiter it means nothing. */
};

static struct first_rows first_rows_of(const struct header_search *search, uint8_t delimiter) {
    struct first_rows rows = {.csv = csv_over(search->start, delimiter)};
    rows.csv.has_more = !search->is_whole;
    rows.csv.keeps_spaces = true;
    return rows;
}

static bool next_first_row(struct first_rows *rows) {
    rows->follows_blank = false;
    while (rows->count < ROWS_TO_SEARCH && csv_next_row(&rows->csv, &rows->problem)) {
        if (csv_filled_width(&rows->csv) > 0) {
            rows->count++;
            return true;
        }
        rows->follows_blank = true;
    }
    return false;
}

static bool end_first_rows(struct first_rows *rows, struct err *err) {
    csv_free(&rows->csv);
    return rows->problem.kind != ERR_MEMORY || err_no_memory(err);
}

/* Takes the current row for the header. A column without a name is called by its number. */
static bool read_names(const struct csv *csv, struct arena *arena, struct csv_header *out,
                       struct err *err) {
    size_t width = csv_filled_width(csv);
    *out = (struct csv_header){.delimiter = csv->delimiter, .line = csv->line};
    if (width > MAX_CSV_COLUMNS)
        return err_set(err, ERR_LIMIT, "line %zu: %zu columns are over the limit of %d", csv->line,
                       width, MAX_CSV_COLUMNS);
    for (size_t i = 0; i < width; i++) {
        struct bytes field = csv_field(csv, i), name = bytes_trim(field);
        out->is_padded |= name.len < field.len;
        name = name.len ? arena_bytes(arena, name)
                        : bytes_str(arena_printf(arena, "column%zu", i + 1));
        (void)arena_push(arena, &out->names, name);
    }
    return arena_ok(arena, err);
}

static size_t find_name(const struct names *names, struct bytes name, size_t likely) {
    if (likely < names->count && bytes_equal(names->items[likely], name))
        return likely;
    size_t position = 0;
    while (position < names->count && !bytes_equal(names->items[position], name))
        position++;
    return position;
}

static bool check_names(const struct csv_header *header, struct err *err) {
    for (size_t i = 0; i < header->names.count; i++) {
        struct bytes name = header->names.items[i];
        if (!bytes_are_utf8(name) || memchr(name.ptr, 0, name.len))
            return err_set(err, ERR_INVALID, "line %zu: the name %s is not UTF-8: save the file so",
                           header->line, quoted(name).text);
        if (find_name(&header->names, name, SIZE_MAX) < i)
            return err_set(err, ERR_INVALID, "line %zu: two columns are called %s: rename one",
                           header->line, quoted(name).text);
    }
    return true;
}

/* By its names */

static bool is_column(const struct csv_columns *columns, struct bytes name) {
    for (size_t i = 0; i < columns->count; i++)
        if (bytes_equal(columns->items[i].name, name))
            return true;
    return false;
}

/* Returns the first column that the header lacks, or their count. A name may be in another letter
 * case, unless that makes it another column's. */
static size_t match_columns(const struct csv_columns *columns, struct csv_header *header,
                            size_t *fields) {
    const struct names *names = &header->names;
    header->fields = fields;
    for (size_t i = 0; i < columns->count; i++) {
        struct bytes name = columns->items[i].name;
        fields[i] = find_name(names, name, i);
        for (size_t n = 0; fields[i] == names->count && n < names->count; n++)
            if (bytes_is_nocase(names->items[n], (const char *)name.ptr) &&
                !is_column(columns, names->items[n]))
                fields[i] = n;
        if (fields[i] == names->count)
            return i;
    }
    return columns->count;
}

static bool has_field(const struct csv *csv, struct bytes name) {
    for (size_t i = 0; i < csv->ends.count; i++)
        if (bytes_equal(bytes_trim(csv_field(csv, i)), name))
            return true;
    return false;
}

static bool is_comment(const struct csv *csv) {
    return bytes_starts_with(csv_field(csv, 0), BYTES("# "));
}

/* Leaves `out->line` 0 if no row has the names. A row as wide as the header is no title, so the
 * search does not go past one. */
static bool find_by_names(const struct header_search *search, uint8_t delimiter, size_t *fields,
                          struct arena *arena, struct csv_header *out, struct err *err) {
    const struct csv_columns *columns = search->columns;
    struct first_rows rows = first_rows_of(search, delimiter);
    bool ok = true, is_found = false;
    while (ok && !is_found && next_first_row(&rows)) {
        size_t width = csv_filled_width(&rows.csv);
        if (columns ? width != columns->count : !has_field(&rows.csv, search->hint))
            continue;
        ok = read_names(&rows.csv, arena, out, err);
        is_found = ok && (!columns || match_columns(columns, out, fields) == columns->count);
        if (!is_comment(&rows.csv) && search->hint.len == 0)
            break;
    }
    if (!is_found)
        out->line = 0;
    return end_first_rows(&rows, err) && ok;
}

/* By the shape of the first rows */

struct row_shape {
    size_t line, width, filled;
    bool is_comment, precedes_blank;
};

struct shapes {
    struct row_shape rows[ROWS_TO_SEARCH];
    size_t count;
};

static bool measure_rows(const struct header_search *search, uint8_t delimiter, struct shapes *out,
                         struct err *err) {
    struct first_rows rows = first_rows_of(search, delimiter);
    for (out->count = 0; next_first_row(&rows); out->count++) {
        if (out->count > 0)
            out->rows[out->count - 1].precedes_blank = rows.follows_blank;
        out->rows[out->count] =
            (struct row_shape){rows.csv.line, rows.csv.ends.count, csv_filled_width(&rows.csv),
                               .is_comment = is_comment(&rows.csv)};
    }
    return end_first_rows(&rows, err);
}

static size_t count_as_wide(const struct shapes *shapes, size_t width) {
    size_t count = 0;
    for (size_t i = 0; i < shapes->count; i++)
        count += shapes->rows[i].width == width;
    return count;
}

/* How many fields are filled in the fullest row of the commonest width above 1. */
static size_t table_width(const struct shapes *shapes) {
    size_t best_count = 0, filled = 0;
    for (const struct row_shape *row = shapes->rows; row < shapes->rows + shapes->count; row++) {
        size_t count = row->width > 1 ? count_as_wide(shapes, row->width) : 0;
        if (count > best_count || (count > 0 && count == best_count && row->filled > filled)) {
            best_count = count;
            filled = row->filled;
        }
    }
    return filled;
}

static bool is_title(const struct row_shape *row, size_t width) {
    return row->is_comment || 2 * row->filled <= width ||
           (row->filled < width && row->precedes_blank);
}

/* "# of items,name" starts as a comment does, and numpy writes its headers so. */
static size_t find_rival_line(const struct shapes *shapes, size_t header) {
    for (size_t i = header; i-- > 0 && !shapes->rows[i].precedes_blank;)
        if (shapes->rows[i].is_comment && shapes->rows[i].filled == shapes->rows[header].width)
            return shapes->rows[i].line;
    return 0;
}

struct header_guess {
    uint8_t delimiter;
    size_t line, width, rival_line;
    size_t support; /* How many rows suit that header, itself included. 0: no table. */
};

static struct header_guess guess_from_shapes(const struct shapes *shapes, uint8_t delimiter) {
    size_t width = table_width(shapes), first = 0;
    while (first < shapes->count && is_title(&shapes->rows[first], width))
        first++;
    if (first == shapes->count)
        return (struct header_guess){0};
    const struct row_shape *header = &shapes->rows[first];
    struct header_guess guess = {delimiter, header->line, header->filled,
                                 find_rival_line(shapes, first), 0};
    for (size_t i = first; width > 0 && i < shapes->count; i++)
        guess.support += shapes->rows[i].width >= header->filled && shapes->rows[i].width > 1 &&
                         shapes->rows[i].filled <= header->filled;
    /* A file of one column may have this byte in a few of its values. */
    bool is_set_apart =
        first == 0 || shapes->rows[first - 1].precedes_blank || guess.rival_line > 0;
    if (first == 0 && header->width > 1)
        guess.support = max_u64(guess.support, 1);
    else if (2 * guess.support <= shapes->count - first || (guess.support == 1 && !is_set_apart))
        guess.support = 0;
    return guess;
}

static int compare_guesses(const struct header_guess *a, const struct header_guess *b) {
    return a->support != b->support ? compare_u64(a->support, b->support)
                                    : compare_u64(a->width, b->width);
}

/* If no delimiter makes a table, the file has one column and its header is the first row. */
static bool guess_header(const struct header_search *search, struct bytes delimiters,
                         struct header_guess *best, struct err *err) {
    uint8_t rival = 0;
    *best = (struct header_guess){.delimiter = delimiters.ptr[0]};
    for (size_t i = 0; i < delimiters.len; i++) {
        struct shapes shapes;
        if (!measure_rows(search, delimiters.ptr[i], &shapes, err))
            return false;
        struct header_guess guess = guess_from_shapes(&shapes, delimiters.ptr[i]);
        int order = guess.support > 0 ? compare_guesses(&guess, best) : -1;
        if (order >= 0)
            rival = order == 0 ? guess.delimiter : 0;
        if (order > 0)
            *best = guess;
    }
    return !rival || err_set(err, ERR_INVALID,
                             "line %zu: the delimiter could be %s or %s: name one of the columns "
                             "with header=NAME",
                             best->line, quoted(bytes_of(&best->delimiter, 1)).text,
                             quoted(bytes_of(&rival, 1)).text);
}

static bool find_by_shape(const struct header_search *search, struct bytes delimiters,
                          struct arena *arena, struct csv_header *out, struct err *err) {
    struct header_guess guess;
    if (!guess_header(search, delimiters, &guess, err))
        return false;
    struct first_rows rows = first_rows_of(search, guess.delimiter);
    bool is_found;
    while ((is_found = next_first_row(&rows)) && rows.csv.line < guess.line)
        continue;
    *out = (struct csv_header){.delimiter = guess.delimiter};
    bool ok = !is_found || read_names(&rows.csv, arena, out, err);
    out->rival_line = guess.rival_line;
    if (!is_found && rows.problem.kind != ERR_NONE)
        ok = err_set(err, rows.problem.kind, "%s", rows.problem.msg);
    else if (!is_found && !search->is_whole)
        ok = err_set(err, ERR_LIMIT, "no header ends within the limit of 256 KiB from its start");
    return end_first_rows(&rows, err) && ok;
}

/* `found` is the file's own header, which the search by names did not accept. */
static bool explain_difference(const struct header_search *search, struct csv_header *found,
                               size_t *fields, struct err *err) {
    const struct csv_columns *columns = search->columns;
    if (!columns)
        return err_set(err, ERR_INVALID,
                       "none of its first %d rows has the name %s from header=", ROWS_TO_SEARCH,
                       quoted(search->hint).text);
    size_t lacking = match_columns(columns, found, fields);
    if (lacking < columns->count)
        return err_set(err, ERR_INVALID,
                       "line %zu: the header lacks the column %s of the dataset's oldest file: "
                       "give all files the same columns, or start this one's name with _",
                       found->line, quoted(columns->items[lacking].name).text);
    return found->names.count == columns->count ||
           err_set(err, ERR_INVALID,
                   "line %zu: the header has %zu columns and the dataset's oldest file has %zu: "
                   "give all files the same columns, or start this one's name with _",
                   found->line, found->names.count, columns->count);
}

static bool check_is_text(struct bytes start, struct err *err) {
    if (bytes_starts_with(start, BYTES("PK\3\4")))
        return err_set(
            err, ERR_INVALID,
            "it is a workbook or an archive: export it as CSV, or start its name with _");
    return bytes_find(bytes_head(start, KIB), BYTES("\0")) == BYTES_NOT_FOUND ||
           err_set(err, ERR_INVALID,
                   "it holds NUL bytes: save it as CSV in UTF-8, or in UTF-16 with a byte order "
                   "mark, or start its name with _");
}

bool header_locate(const struct header_search *given, struct arena *arena, struct csv_header *out,
                   struct err *err) {
    struct header_search search = *given;
    uint8_t declared = csv_take_declared_delimiter(&search.start);
    struct bytes delimiters = declared ? bytes_of(&declared, 1) : CSV_DELIMITERS;
    bool has_names = search.columns || search.hint.len > 0;
    size_t *fields = arena_alloc(arena, search.columns ? search.columns->count : 1, sizeof *fields);
    if (!check_is_text(search.start, err) || !arena_ok(arena, err))
        return false;
    *out = (struct csv_header){0};
    for (size_t i = 0; has_names && out->line == 0 && i < delimiters.len; i++)
        if (!find_by_names(&search, delimiters.ptr[i], fields, arena, out, err))
            return false;
    if (out->line == 0 &&
        (!find_by_shape(&search, delimiters, arena, out, err) ||
         (has_names && out->line > 0 && !explain_difference(&search, out, fields, err))))
        return false;
    return search.columns || check_names(out, err);
}
