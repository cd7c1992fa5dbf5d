#include "base/csv.h"

static bool ends_field(const struct csv *csv, uint8_t c) {
    return c == csv->delimiter || c == '\n' || c == '\r';
}

static struct bytes take_bare(struct csv *csv) {
    size_t len = 0;
    while (len < csv->rest.len && !ends_field(csv, csv->rest.ptr[len]))
        len++;
    struct bytes bare = bytes_trim(bytes_head(csv->rest, len));
    csv->rest = bytes_skip(csv->rest, len);
    return bare;
}

/* From after the opening quote to after the closing one. */
static bool take_quoted(struct csv *csv, struct err *err) {
    for (;;) {
        size_t quote = bytes_find(csv->rest, BYTES("\""));
        if (quote == BYTES_NOT_FOUND)
            return err_set(err, ERR_INVALID, "line %zu: a quote is never closed", csv->line);
        for (size_t i = 0; i < quote; i++)
            csv->next_line += csv->rest.ptr[i] == '\n';
        text_put(&csv->values, bytes_head(csv->rest, quote));
        csv->rest = bytes_skip(csv->rest, quote + 1);
        if (!bytes_strip(&csv->rest, BYTES("\"")))
            return true;
        text_putc(&csv->values, '"');
    }
}

static bool take_field(struct csv *csv, struct err *err) {
    while (bytes_strip(&csv->rest, BYTES(" ")))
        continue;
    /* ="007" is how exports keep a spreadsheet from reading text as a number. */
    bool is_quoted = bytes_strip(&csv->rest, BYTES("\"")) || bytes_strip(&csv->rest, BYTES("=\""));
    if (is_quoted && !take_quoted(csv, err))
        return false;
    text_put(&csv->values, take_bare(csv));
    return text_ok(&csv->values, err) &&
           (array_push(&csv->ends, csv->values.len) || err_no_memory(err));
}

bool csv_next_row(struct csv *csv, struct err *err) {
    if (csv->rest.len == 0)
        return false;
    csv->values.len = csv->ends.count = 0;
    csv->line = csv->next_line++;
    do {
        if (!take_field(csv, err))
            return false;
    } while (bytes_strip(&csv->rest, bytes_of(&csv->delimiter, 1)));
    bytes_strip(&csv->rest, BYTES("\r"));
    bytes_strip(&csv->rest, BYTES("\n"));
    return true;
}

struct bytes csv_field(const struct csv *csv, size_t column) {
    if (column >= csv->ends.count)
        return (struct bytes){0};
    return bytes_skip(bytes_head(text_bytes(&csv->values), csv->ends.items[column]),
                      column > 0 ? csv->ends.items[column - 1] : 0);
}

void csv_free(struct csv *csv) {
    text_free(&csv->values);
    array_free(&csv->ends);
}
