#include "base/escape.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

static bool is_plain_json(uint8_t c) {
    return c >= 0x20 && c < 0x80 && c != '"' && c != '\\';
}

/* Tests eight bytes at once. Subtracting sets the top bit of a byte that is less, and a byte that
 * equals another is less than 1 once that is taken out of it. */
static bool are_plain_json(const uint8_t *eight) {
    const uint64_t each = UINT64_MAX / 0xff;
    uint64_t word;
    memcpy(&word, eight, sizeof word);
    uint64_t tops =
        word | (word - each * 0x20) | ((word ^ each * '"') - each) | ((word ^ each * '\\') - each);
    return (tops & each * 0x80) == 0;
}

size_t json_plain_length(struct bytes value) {
    size_t length = 0;
    while (length + 8 <= value.len && are_plain_json(value.ptr + length))
        length += 8;
    if (length && length + 8 > value.len && are_plain_json(value.ptr + value.len - 8))
        return value.len;
    while (length < value.len && is_plain_json(value.ptr[length]))
        length++;
    return length;
}

/* Writes the first character of `rest`, which is not plain, and returns its length. */
static size_t put_json_special(struct text *out, struct bytes rest) {
    uint8_t c = rest.ptr[0];
    size_t length = utf8_sequence_length(rest);
    if (length == 0)
        text_puts(out, REPLACEMENT_CHARACTER);
    else if (length > 1)
        text_put(out, bytes_head(rest, length));
    else if (c == '"' || c == '\\')
        text_printf(out, "\\%c", c);
    else if (c == '\n')
        text_puts(out, "\\n");
    else
        text_printf(out, "\\u%04x", c);
    return length ? length : 1;
}

void text_json_string(struct text *out, struct bytes value) {
    text_putc(out, '"');
    while (value.len) {
        size_t plain = json_plain_length(value);
        text_put(out, bytes_head(value, plain));
        value = bytes_skip(value, plain);
        if (value.len)
            value = bytes_skip(value, put_json_special(out, value));
    }
    text_putc(out, '"');
}

static const char *xml_entity(uint8_t c) {
    switch (c) {
    case '&':
        return "&amp;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '"':
        return "&quot;";
    case '\'':
        return "&#39;";
    case '\t':
        return "&#9;";
    case '\n':
        return "&#10;";
    case '\r':
        return "&#13;";
    default: /* XML 1.0 cannot hold the other control characters, even as references. */
        return c < 0x20 ? REPLACEMENT_CHARACTER : NULL;
    }
}

/* U+FFFE and U+FFFF are sound UTF-8, yet no characters of XML. */
static bool starts_with_noncharacter(struct bytes b) {
    return bytes_starts_with(b, BYTES("\xef\xbf\xbe")) ||
           bytes_starts_with(b, BYTES("\xef\xbf\xbf"));
}

void text_xml(struct text *out, struct bytes value) {
    while (value.len) {
        size_t length = utf8_sequence_length(value);
        bool is_held = length > 0 && !starts_with_noncharacter(value);
        const char *entity = is_held ? xml_entity(value.ptr[0]) : REPLACEMENT_CHARACTER;
        text_put(out, entity ? bytes_str(entity) : bytes_head(value, length));
        value = bytes_skip(value, length ? length : 1);
    }
}

static bool is_one_of(uint8_t c, const char *set) {
    return c != '\0' && strchr(set, c);
}

void text_json_real(struct text *out, double value) {
    if (!isfinite(value)) {
        text_puts(out, isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
        return;
    }
    char digits[32];
    for (int precision = 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if (strtod(digits, NULL) == value)
            break;
    }
    text_puts(out, digits);
    if (!strpbrk(digits, ".e"))
        text_puts(out, ".0");
}

static void put_csv_field(struct text *out, struct bytes value, bool is_formula) {
    bool needs_quotes = false;
    for (size_t i = 0; i < value.len; i++)
        needs_quotes |= is_one_of(value.ptr[i], "\",;\t\r\n");

    text_puts(out, needs_quotes ? "\"" : "");
    text_puts(out, is_formula ? "'" : "");
    for (size_t i = 0; i < value.len; i++) {
        if (value.ptr[i] == '"')
            text_putc(out, '"');
        text_putc(out, value.ptr[i]);
    }
    text_puts(out, needs_quotes ? "\"" : "");
}

void text_csv_field(struct text *out, struct bytes value) {
    struct bytes visible = bytes_trim(value);
    put_csv_field(out, value,
                  (value.len && is_one_of(value.ptr[0], "\t\r")) ||
                      (visible.len && is_one_of(visible.ptr[0], "=+-@")));
}

void text_csv_field_exact(struct text *out, struct bytes value) {
    put_csv_field(out, value, false);
}

enum { PRINTABLE_SIZE = 5 };

/* Moves one character from `*rest` to `out` as a string. */
static void take_printable(struct bytes *rest, char out[static PRINTABLE_SIZE]) {
    size_t length = utf8_sequence_length(*rest);
    uint8_t c = rest->ptr[0];
    bool is_c1_control = length == 2 && c == 0xc2 && rest->ptr[1] < 0xa0;
    if (length == 0 || c < 0x20 || c == 0x7f || is_c1_control) {
        snprintf(out, PRINTABLE_SIZE, "\\x%02x", c);
        length = 1;
    } else {
        memcpy(out, rest->ptr, length);
        out[length] = '\0';
    }
    *rest = bytes_skip(*rest, length);
}

void text_printable(struct text *out, struct bytes value) {
    while (value.len) {
        char character[PRINTABLE_SIZE];
        take_printable(&value, character);
        text_puts(out, character);
    }
}

struct quoted quoted(struct bytes value) {
    struct quoted result = {"\""};
    size_t len = 1;
    while (value.len && len + PRINTABLE_SIZE + sizeof "...\"" <= sizeof result.text) {
        take_printable(&value, result.text + len);
        len += strlen(result.text + len);
    }
    snprintf(result.text + len, sizeof result.text - len, "%s\"", value.len ? "..." : "");
    return result;
}
