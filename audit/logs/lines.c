#include "audit/logs/lines.h"

#define BYTE_ORDER_MARK BYTES("\xef\xbb\xbf")

static void hold(struct line_splitter *lines, struct bytes piece) {
    lines->overflowed |= lines->partial.len + piece.len > LONGEST_LINE;
    if (!lines->overflowed)
        text_put(&lines->partial, piece);
}

static bool emit(struct line_splitter *lines, struct bytes ending, bool is_unterminated,
                 struct err *err) {
    struct line_of_text line = {ending, ++lines->count, false, is_unterminated};
    if (lines->partial.len > 0 || lines->overflowed) {
        hold(lines, ending);
        line.is_too_long = lines->overflowed;
        line.text = bytes_head(text_bytes(&lines->partial), line.is_too_long ? 0 : SIZE_MAX);
        lines->partial.len = 0;
        lines->overflowed = false;
    }
    /* On any line, since files get joined. */
    bytes_strip(&line.text, BYTE_ORDER_MARK);
    return text_ok(&lines->partial, err) && lines->sink(lines->context, &line, err);
}

static size_t find_from(struct bytes text, size_t from, uint8_t byte) {
    const uint8_t *found = from < text.len ? memchr(text.ptr + from, byte, text.len - from) : NULL;
    return found ? (size_t)(found - text.ptr) : text.len;
}

static bool split(struct line_splitter *lines, struct bytes text, struct err *err) {
    size_t cr = find_from(text, 0, '\r'), lf = find_from(text, 0, '\n');
    for (size_t start = 0; start < text.len;) {
        cr = cr < start ? find_from(text, start, '\r') : cr;
        lf = lf < start ? find_from(text, start, '\n') : lf;
        size_t end = min_u64(cr, lf);
        struct bytes piece = bytes_of(text.ptr + start, end - start);
        bool completes_crlf = lines->after_cr && lf == start;
        lines->after_cr = cr < lf;
        if (end == text.len)
            hold(lines, piece);
        else if (!completes_crlf && !emit(lines, piece, false, err))
            return false;
        start = end + 1;
    }
    return true;
}

#define RECORDS_START "{\"Records\":"
#define AFTER_EVENTS SIZE_MAX /* As `event_depth`: the rest of the document holds none. */

/* An event has the number of the line on which it ends. */
static bool emit_event(struct line_splitter *lines, struct err *err) {
    bool ok = emit(lines, (struct bytes){0}, false, err);
    lines->count--;
    return ok;
}

static void open_bracket(struct line_splitter *lines, uint8_t bracket) {
    struct document_position *at = &lines->document;
    bool starts_events = bracket == '[' && at->event_depth == 0 &&
                         (at->depth == 0 || bytes_is(text_bytes(&lines->partial), RECORDS_START));
    at->depth++;
    if (starts_events) {
        at->event_depth = at->depth;
        lines->partial.len = 0;
    } else if (at->depth > at->event_depth) {
        hold(lines, bytes_of(&bracket, 1));
    }
}

static bool close_bracket(struct line_splitter *lines, uint8_t bracket, struct err *err) {
    struct document_position *at = &lines->document;
    bool is_in_event = at->depth-- > at->event_depth;
    if (!is_in_event) {
        at->event_depth = at->depth > 0 ? AFTER_EVENTS : 0;
        return true;
    }
    hold(lines, bytes_of(&bracket, 1));
    return at->depth > at->event_depth || emit_event(lines, err);
}

/* Takes as much of a string as `text` holds, and returns its length. */
static size_t take_string(struct document_position *at, struct bytes text) {
    size_t len = 0;
    while (len < text.len && at->in_string) {
        uint8_t c = text.ptr[len++];
        at->in_string = at->after_backslash || c != '"';
        at->after_backslash = !at->after_backslash && c == '\\';
    }
    return len;
}

static bool split_document(struct line_splitter *lines, struct bytes text, struct err *err) {
    struct document_position *at = &lines->document;
    bool ok = true;
    for (size_t len; ok && text.len > 0; text = bytes_skip(text, len)) {
        uint8_t c = text.ptr[0];
        bool is_in_event = at->depth > at->event_depth;
        len = 1;
        if (at->in_string) {
            len = take_string(at, text);
            hold(lines, bytes_head(text, is_in_event ? len : 0));
        } else if (at->depth == 0 && (lines->partial.len > 0 || !strchr("{[ \t\r\n", c))) {
            ok = split(lines, bytes_head(text, 1), err); /* Lines of another log follow it. */
        } else if (c == '{' || c == '[') {
            open_bracket(lines, c);
        } else if (c == '}' || c == ']') {
            ok = close_bracket(lines, c, err);
        } else {
            at->in_string = c == '"';
            lines->count += c == '\n';
            hold(lines, bytes_head(text, is_in_event && c > ' '));
        }
    }
    return ok;
}

/* A document starts with "Records", with an array, or with a brace on a line of its own. */
static void choose_layout(struct line_splitter *lines) {
    enum { LONGEST_START = 4 * KIB };
    if (bytes_starts_with(BYTE_ORDER_MARK, text_bytes(&lines->start))) {
        lines->start.len %= BYTE_ORDER_MARK.len; /* Drops the mark once it is whole. */
        return;
    }
    const struct bytes records = BYTES("\"Records\"");
    struct bytes rest = bytes_trim_start(text_bytes(&lines->start));
    bool is_array = bytes_strip(&rest, BYTES("["));
    bool is_json = is_array || bytes_strip(&rest, BYTES("{"));
    struct bytes next = bytes_trim_start(rest);
    bool breaks_line = bytes_starts_with(rest, BYTES("\n")) || bytes_starts_with(rest, BYTES("\r"));
    if (is_array ? bytes_starts_with(next, BYTES("{"))
                 : is_json && (breaks_line || bytes_starts_with(next, records)))
        lines->layout = LAYOUT_DOCUMENT;
    else if (!bytes_starts_with(records, next) || lines->start.len > LONGEST_START)
        lines->layout = LAYOUT_LINES;
}

static bool split_by_layout(struct line_splitter *lines, struct bytes text, struct err *err) {
    return (lines->layout == LAYOUT_DOCUMENT ? split_document : split)(lines, text, err);
}

bool line_splitter_feed(struct line_splitter *lines, struct bytes chunk, struct err *err) {
    struct bytes utf8;
    if (!text_decoder_feed(&lines->decoder, chunk, &utf8, err))
        return false;
    while (lines->layout == LAYOUT_UNKNOWN && utf8.len > 0) {
        text_putc(&lines->start, utf8.ptr[0]);
        utf8 = bytes_skip(utf8, 1);
        if (!text_ok(&lines->start, err))
            return false;
        choose_layout(lines);
        if (lines->layout != LAYOUT_UNKNOWN &&
            !split_by_layout(lines, text_bytes(&lines->start), err))
            return false;
    }
    return split_by_layout(lines, utf8, err);
}

bool line_splitter_finish(struct line_splitter *lines, struct err *err) {
    if (lines->layout == LAYOUT_UNKNOWN && !split(lines, text_bytes(&lines->start), err))
        return false;
    if (lines->document.depth > 0 && lines->partial.len == 0)
        hold(lines, BYTES(RECORDS_START)); /* It stops between events, and is torn all the same. */
    if (lines->partial.len == 0 && !lines->overflowed)
        return text_ok(&lines->partial, err);
    return emit(lines, (struct bytes){0}, true, err);
}

void line_splitter_free(struct line_splitter *lines) {
    text_free(&lines->start);
    text_free(&lines->partial);
    text_decoder_free(&lines->decoder);
}
