#include "audit/logs/lines.h"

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
    bytes_strip(&line.text, BYTES("\xef\xbb\xbf"));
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

bool line_splitter_feed(struct line_splitter *lines, struct bytes chunk, struct err *err) {
    struct bytes utf8;
    return text_decoder_feed(&lines->decoder, chunk, &utf8, err) && split(lines, utf8, err);
}

bool line_splitter_finish(struct line_splitter *lines, struct err *err) {
    if (lines->partial.len == 0 && !lines->overflowed)
        return text_ok(&lines->partial, err);
    return emit(lines, (struct bytes){0}, true, err);
}

void line_splitter_free(struct line_splitter *lines) {
    text_free(&lines->partial);
    text_decoder_free(&lines->decoder);
}
