#include "base/csv.h"

#include "base/saved_text.h"
#include "base/units.h"

#define BYTE_ORDER_MARK BYTES("\xef\xbb\xbf")

/* A row is parsed from a copy of the position, which counts only if the row proves whole. */
struct row_parser {
    struct csv *csv;
    struct bytes rest;
    size_t line_breaks;
    bool is_quote_open;
};

static bool take_byte(struct row_parser *p, uint8_t byte) {
    if (p->rest.len == 0 || p->rest.ptr[0] != byte)
        return false;
    p->rest = bytes_skip(p->rest, 1);
    return true;
}

static struct bytes take_bare(struct row_parser *p) {
    const uint8_t *text = p->rest.ptr;
    uint8_t delimiter = p->csv->delimiter;
    size_t len = 0;
    while (len < p->rest.len && text[len] != delimiter && text[len] != '\n' && text[len] != '\r')
        len++;
    p->rest = bytes_skip(p->rest, len);
    return bytes_of(text, len);
}

static size_t count_line_breaks(struct bytes text) {
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++)
        count +=
            text.ptr[i] == '\r' || (text.ptr[i] == '\n' && (i == 0 || text.ptr[i - 1] != '\r'));
    return count;
}

/* ="007" is how exports keep a spreadsheet from reading text as a number. */
static bool take_opening_quote(struct row_parser *p) {
    struct bytes before = p->rest;
    while (p->csv->delimiter != ' ' && take_byte(p, ' '))
        continue;
    take_byte(p, '=');
    if (take_byte(p, '"'))
        return true;
    p->rest = before;
    return false;
}

/* From after the opening quote to after the closing one. */
static void take_quoted(struct row_parser *p) {
    for (;;) {
        size_t quote = bytes_find(p->rest, BYTES("\""));
        if (quote == BYTES_NOT_FOUND) {
            p->is_quote_open = true;
            p->rest = (struct bytes){0};
            return;
        }
        p->line_breaks += count_line_breaks(bytes_head(p->rest, quote));
        text_put(&p->csv->values, bytes_head(p->rest, quote));
        p->rest = bytes_skip(p->rest, quote + 1);
        if (!take_byte(p, '"'))
            return;
        text_putc(&p->csv->values, '"');
    }
}

static bool take_field(struct row_parser *p, struct err *err) {
    struct csv *csv = p->csv;
    bool is_quoted = take_opening_quote(p);
    if (is_quoted)
        take_quoted(p);
    struct bytes bare = take_bare(p);
    if (is_quoted || !csv->keeps_spaces)
        bare = bytes_trim(bare);
    if (is_quoted && bare.len > 0 && !csv->stray_quote)
        csv->stray_quote = csv->ends.count + 1;
    text_put(&csv->values, bare);
    return array_push(&csv->ends, csv->values.len) || err_no_memory(err);
}

static bool is_over_limit(const struct row_parser *p) {
    return p->csv->rest.len - p->rest.len > CSV_MAX_ROW_SIZE;
}

bool csv_next_row(struct csv *csv, struct err *err) {
    if (csv->rest.len == 0)
        return false;
    struct row_parser p = {csv, csv->rest, .line_breaks = 1};
    csv->values.len = csv->ends.count = csv->stray_quote = 0;
    csv->line = csv->next_line;
    while (bytes_strip(&p.rest, BYTE_ORDER_MARK))
        continue;
    do {
        if (!take_field(&p, err))
            return false;
    } while (!is_over_limit(&p) && take_byte(&p, csv->delimiter));
    if (is_over_limit(&p))
        return err_set(err, ERR_LIMIT, "line %zu: the row is over the limit of %s%s", csv->line,
                       human_size(CSV_MAX_ROW_SIZE).text,
                       p.is_quote_open ? "; is a quote never closed?" : "");
    take_byte(&p, '\r');
    /* A CR at the end of a piece may be half of a CRLF. */
    if (!take_byte(&p, '\n') && p.rest.len == 0 && csv->has_more)
        return false;
    if (p.is_quote_open)
        return err_set(err, ERR_INVALID, "line %zu: a quote is never closed", csv->line);
    csv->rest = p.rest;
    csv->next_line += p.line_breaks;
    return text_ok(&csv->values, err);
}

bool csv_feed(struct csv *csv, struct bytes piece, bool is_last, struct err *err) {
    assert(csv->has_more);
    if (csv->rest.len > 0)
        memmove(csv->buffer.ptr, csv->rest.ptr, csv->rest.len);
    csv->buffer.len = csv->rest.len;
    text_put(&csv->buffer, piece);
    csv->rest = text_bytes(&csv->buffer);
    csv->has_more = !is_last;
    return text_ok(&csv->buffer, err);
}

uint8_t csv_take_declared_delimiter(struct bytes *text) {
    struct bytes rest = *text, line;
    bytes_strip(&rest, BYTE_ORDER_MARK);
    size_t mark = text->len - rest.len;
    if (!saved_text_line(&rest, &line) || line.len != strlen("sep=X") ||
        !bytes_is_nocase(bytes_head(line, line.len - 1), "sep="))
        return 0;
    *text = bytes_skip(*text, mark + line.len);
    return line.ptr[line.len - 1];
}

void csv_free(struct csv *csv) {
    text_free(&csv->values);
    text_free(&csv->buffer);
    array_free(&csv->ends);
}
