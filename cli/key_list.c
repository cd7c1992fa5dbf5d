#include "cli/key_list.h"

#include <stdio.h>

#include "base/csv.h"
#include "base/escape.h"
#include "base/log.h"
#include "base/saved_text.h"
#include "base/units.h"
#include "seek/selector.h"

#define MAX_FILE_SIZE GIB /* An export may have many columns beside its keys. */

enum { ROWS_TO_SNIFF = 30 }; /* Titles and comments may come before the header. */

const struct flag key_list_flags[] = {
    {"keys", "FILE", flag_string, offsetof(struct key_list, path),
     "Keys, one a line; - is standard input."},
    {"key-column", "NAME|N", flag_string, offsetof(struct key_list, column),
     "Read --keys as CSV: the column with this header, or the Nth if it has none."},
    {0},
};

struct key_list_reader {
    struct params *params;
    struct arena *arena;
    struct bytes name;
    size_t count;
};

static bool collect(struct key_list_reader *to, struct bytes key, struct err *err) {
    if (to->count++ == MAX_KEYS)
        return err_set(err, ERR_LIMIT, "over the limit of %s keys: split the file",
                       human_count(MAX_KEYS).text);
    return params_add(to->params, to->arena, to->name, key) || err_no_memory(err);
}

/* A line is a key exactly as it stands, as in a POST: keys may hold any character. */
static bool read_lines(struct bytes text, struct key_list_reader *to, struct err *err) {
    size_t number = 0, first_padded = 0;
    for (struct bytes line; saved_text_line(&text, &line);) {
        size_t trimmed_len = bytes_trim(line).len;
        number++;
        if (trimmed_len == 0)
            continue;
        if (trimmed_len < line.len && first_padded == 0)
            first_padded = number;
        if (!collect(to, line, err))
            return false;
    }
    if (first_padded > 0)
        log_line("line %zu of the keys has spaces around it, which count as part of the key; "
                 "--key-column 1 drops them",
                 first_padded);
    return true;
}

/* How many of the first rows this delimiter splits into as many fields as the row before. */
static size_t count_even_rows(struct bytes text, uint8_t delimiter) {
    struct csv csv = csv_over(text, delimiter);
    struct err ignored = {0};
    size_t even = 0, width = 0;
    while (csv.next_line <= ROWS_TO_SNIFF && csv_next_row(&csv, &ignored)) {
        if (csv.ends.count < 2)
            continue;
        even += width == 0 || csv.ends.count == width;
        width = csv.ends.count;
    }
    csv_free(&csv);
    return even;
}

static uint8_t guess_delimiter(struct bytes text) {
    size_t best = 0;
    for (size_t i = 1; i < CSV_DELIMITERS.len; i++)
        if (count_even_rows(text, CSV_DELIMITERS.ptr[i]) >
            count_even_rows(text, CSV_DELIMITERS.ptr[best]))
            best = i;
    return CSV_DELIMITERS.ptr[best];
}

/* How many fields of the row are `name`, in its own letter case if any is. */
static size_t count_named(const struct csv *csv, const char *name, size_t *column) {
    size_t count = 0;
    for (int exact = 1; exact >= 0 && count == 0; exact--) {
        for (size_t i = 0; i < csv->ends.count; i++) {
            struct bytes field = bytes_trim(csv_field(csv, i));
            if (exact ? bytes_is(field, name) : bytes_is_nocase(field, name)) {
                *column = i;
                count++;
            }
        }
    }
    return count;
}

/* Leaves `csv` after the header, whose delimiter is the one that makes `name` a field of it. */
static bool find_header(struct bytes text, struct bytes candidates, const char *name,
                        struct csv *csv, size_t *column, struct err *err) {
    for (size_t i = 0; i < candidates.len; i++) {
        csv_free(csv);
        *csv = csv_over(text, candidates.ptr[i]);
        struct err ignored = {0};
        while (csv->next_line <= ROWS_TO_SNIFF && csv_next_row(csv, &ignored)) {
            size_t count = count_named(csv, name, column);
            if (count > 0)
                return count == 1 ||
                       err_set(err, ERR_INVALID, "%zu columns are called %s: give its number",
                               count, quoted(bytes_str(name)).text);
        }
    }
    struct bytes rest = bytes_trim(text), first = {0};
    saved_text_line(&rest, &first);
    return err_set(err, ERR_INVALID, "no column is called %s: the first line is %s",
                   quoted(bytes_str(name)).text, quoted(first).text);
}

static bool read_rows(struct csv *csv, size_t column, struct key_list_reader *to, struct err *err) {
    size_t keyless = 0, first_keyless = 0;
    while (csv_next_row(csv, err)) {
        struct bytes key = csv_field(csv, column);
        if (key.len > 0 && !collect(to, key, err))
            return false;
        if (key.len == 0 && csv->values.len > 0 && keyless++ == 0)
            first_keyless = csv->line;
    }
    if (keyless > 0 && to->count == 0)
        return err_set(err, ERR_INVALID, "no row has anything in column %zu", column + 1);
    if (keyless > 0)
        log_line("rows without a key were skipped: %zu, the first on line %zu", keyless,
                 first_keyless);
    return err->kind == ERR_NONE;
}

static bool read_column(struct bytes text, const char *name, struct key_list_reader *to,
                        struct err *err) {
    uint8_t declared = csv_take_declared_delimiter(&text);
    struct csv csv = csv_over(text, declared ? declared : guess_delimiter(text));
    uint64_t number;
    size_t column = 0;
    bool ok;
    if (bytes_to_u64(bytes_str(name), &number)) {
        column = number - 1;
        ok = number > 0 || err_set(err, ERR_INVALID, "columns are numbered from 1");
    } else {
        struct bytes candidates = declared ? bytes_of(&declared, 1) : CSV_DELIMITERS;
        ok = find_header(text, candidates, name, &csv, &column, err);
    }
    ok = ok && read_rows(&csv, column, to, err);
    csv_free(&csv);
    return ok;
}

static bool read_text(const struct key_list *list, struct bytes text, struct key_list_reader *to,
                      struct err *err) {
    if (bytes_starts_with(text, BYTES("PK\3\4")))
        return err_set(err, ERR_INVALID, "it is a workbook or an archive: export it as CSV");
    if (bytes_find(text, BYTES("\0")) != BYTES_NOT_FOUND)
        return err_set(err, ERR_INVALID,
                       "it holds NUL bytes: save it as UTF-8, or as UTF-16 with a byte order mark");
    if (!bytes_are_utf8(text))
        log_line("the keys are not all UTF-8, as Hudi's are; they are looked up byte for byte");
    return list->column ? read_column(text, list->column, to, err) : read_lines(text, to, err);
}

bool key_list_read(const struct key_list *list, const char *name, struct params *params,
                   struct arena *arena, struct err *err) {
    if (!list->path)
        return !list->column || err_set(err, ERR_INVALID, "--key-column needs --keys FILE");
    struct key_list_reader to = {params, arena, bytes_str(name), 0};
    struct text saved = {0}, converted = {0};
    struct bytes text;
    bool ok = read_whole_file(list->path, MAX_FILE_SIZE, &saved, err);
    if (ok && !(saved_text_decode(text_bytes(&saved), &converted, &text, err) &&
                read_text(list, text, &to, err)))
        ok = err_wrap(err, "--keys %s", list->path);
    text_free(&saved);
    text_free(&converted);
    return ok;
}

void key_list_report(const struct answer_facts *facts, const struct params *params) {
    if (!facts->tally)
        return;
    uint64_t found = facts->tally->found, requested = facts->selector->keys.count;
    if (requested == 0 && !params_find(params, "lookup"))
        return;
    fprintf(stderr, "found %s%s of %s key%s\n", facts->are_candidates ? "candidates for " : "",
            human_count(found).text, human_count(requested).text, requested == 1 ? "" : "s");
    const struct param *first = params_find(params, "key");
    if (found > 0 || !first)
        return;
    if (facts->hint.key_fields) {
        fprintf(stderr, "%s\n", hint_to_text(&facts->hint).text);
        return;
    }
    bool looks_like_csv = false;
    for (size_t i = 0; i < CSV_DELIMITERS.len; i++)
        looks_like_csv |= memchr(first->value.ptr, CSV_DELIMITERS.ptr[i], first->value.len) != NULL;
    fprintf(stderr, "the first key was read as %s%s\n", quoted(first->value).text,
            looks_like_csv ? "; for a CSV file, add --key-column" : "");
}
