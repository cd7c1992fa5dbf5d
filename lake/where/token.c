#include "lake/where/token.h"

static bool is_digit(uint8_t c) {
    return c >= '0' && c <= '9';
}

static bool is_word_part(uint8_t c) {
    uint8_t lower = c | 0x20;
    return (lower >= 'a' && lower <= 'z') || is_digit(c) || c == '_' || c >= 0x80;
}

static uint8_t byte_at(struct bytes text, size_t index) {
    return index < text.len ? text.ptr[index] : 0;
}

static size_t word_size(struct bytes text) {
    size_t size = 0;
    while (is_word_part(byte_at(text, size)))
        size++;
    return size;
}

/* 0 if `text` does not start like a number. Letters are taken too, so that 12abc is one error. */
static size_t number_size(struct bytes text) {
    size_t size = text.ptr[0] == '-' || text.ptr[0] == '+';
    if (!is_digit(byte_at(text, size + (byte_at(text, size) == '.'))))
        return 0;
    for (;; size++) {
        uint8_t c = byte_at(text, size);
        bool exponent_sign = (c == '-' || c == '+') && (text.ptr[size - 1] | 0x20) == 'e';
        if (!is_word_part(c) && c != '.' && !exponent_sign)
            return size;
    }
}

/* 0 if the quote is never closed. */
static size_t quoted_size(struct bytes text) {
    for (size_t i = 1; i < text.len; i++)
        if (text.ptr[i] == text.ptr[0] && byte_at(text, ++i) != text.ptr[0])
            return i;
    return 0;
}

static size_t symbol_size(struct bytes text) {
    static const char *const pairs[] = {"<=", ">=", "<>", "!=", "==", "&&", "||"};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (bytes_starts_with(text, bytes_str(pairs[i])))
            return 2;
    return 1;
}

static enum token_kind classify(struct bytes text, size_t *size) {
    uint8_t first = text.ptr[0];
    if (first == '\'' || first == '"' || first == '`') {
        *size = quoted_size(text);
        if (*size > 0)
            return first == '\'' ? TOKEN_STRING : TOKEN_QUOTED_NAME;
        *size = text.len;
        return TOKEN_UNCLOSED;
    }
    *size = number_size(text);
    if (*size > 0)
        return TOKEN_NUMBER;
    *size = word_size(text);
    if (*size > 0)
        return TOKEN_WORD;
    *size = symbol_size(text);
    return TOKEN_SYMBOL;
}

struct token token_at(struct bytes source, size_t offset) {
    struct bytes rest = bytes_trim_start(bytes_skip(source, offset));
    if (rest.len == 0)
        return (struct token){.kind = TOKEN_END, .offset = source.len};
    size_t size;
    enum token_kind kind = classify(rest, &size);
    return (struct token){kind, bytes_head(rest, size), (size_t)(rest.ptr - source.ptr)};
}

bool token_is(struct token token, const char *spelling) {
    return (token.kind == TOKEN_WORD || token.kind == TOKEN_SYMBOL) &&
           bytes_is_nocase(token.text, spelling);
}

struct bytes token_content(struct token token, struct arena *arena) {
    if (token.kind != TOKEN_STRING && token.kind != TOKEN_QUOTED_NAME)
        return arena_bytes(arena, token.text);
    uint8_t *content = arena_alloc(arena, token.text.len, 1);
    size_t len = 0;
    for (size_t i = 1; content && i + 1 < token.text.len; i++) {
        content[len++] = token.text.ptr[i];
        i += token.text.ptr[i] == token.text.ptr[0];
    }
    return bytes_of(content, len);
}
