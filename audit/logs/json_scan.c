#include "audit/logs/json_scan.h"

#include <endian.h>
#include <stdlib.h>

#include "base/encode.h"

bool json_scan_fail(struct json_scan *scan) {
    if (!scan->failed)
        scan->mistake = scan->at;
    scan->failed = true;
    scan->at = scan->end;
    return false;
}

/* The next character that is not white space, or 0 at the end. */
static inline uint8_t peek(struct json_scan *scan) {
    for (; scan->at < scan->end; scan->at++)
        if (*scan->at != ' ' && *scan->at != '\t')
            return *scan->at;
    return 0;
}

static inline bool take(struct json_scan *scan, uint8_t expected) {
    if (peek(scan) != expected)
        return false;
    scan->at++;
    return true;
}

static struct bytes rest_of(const struct json_scan *scan) {
    return bytes_of(scan->at, (size_t)(scan->end - scan->at));
}

static inline bool take_word(struct json_scan *scan, struct bytes word) {
    if (peek(scan) != word.ptr[0] || !bytes_starts_with(rest_of(scan), word))
        return false;
    scan->at += word.len;
    return true;
}

static inline bool next_item(struct json_scan *scan, bool *first, uint8_t open, uint8_t close) {
    bool was_first = *first;
    *first = false;
    if (was_first && !take(scan, open))
        return json_scan_fail(scan);
    return !take(scan, close) && (was_first || take(scan, ',') || json_scan_fail(scan));
}

bool json_scan_member(struct json_scan *scan, bool *first, struct bytes *name) {
    if (!next_item(scan, first, '{', '}'))
        return false;
    *name = json_scan_string(scan);
    return take(scan, ':') || json_scan_fail(scan);
}

bool json_scan_element(struct json_scan *scan, bool *first) {
    return next_item(scan, first, '[', ']');
}

/* Takes a null if one is next. */
static bool take_null(struct json_scan *scan) {
    return take_word(scan, BYTES("null"));
}

static bool take_bool(struct json_scan *scan) {
    return !take_word(scan, BYTES("false")) &&
           (take_word(scan, BYTES("true")) || json_scan_fail(scan));
}

uint64_t json_scan_count(struct json_scan *scan) {
    uint64_t value = 0;
    uint8_t first = peek(scan);
    bool bad = first < '0' || first > '9';
    const uint8_t *at = scan->at; /* A local copy can stay in a register. */
    for (; at < scan->end && *at >= '0' && *at <= '9'; at++)
        bad |= __builtin_mul_overflow(value, 10, &value) ||
               __builtin_add_overflow(value, *at - '0', &value);
    scan->at = at;
    /* Tools that hold every number as a float write 12 as 12.0. */
    if (scan->at < scan->end && *scan->at == '.')
        while (++scan->at < scan->end && *scan->at == '0')
            continue;
    if (bad)
        json_scan_fail(scan);
    return value;
}

static uint32_t take_hex_unit(struct json_scan *scan) {
    uint32_t unit = 0;
    for (int i = 0; i < 4; i++) {
        int digit = scan->at < scan->end ? hex_digit_value(*scan->at++) : -1;
        if (digit < 0)
            return json_scan_fail(scan);
        unit = unit << 4 | (uint32_t)digit;
    }
    return unit;
}

/* Follows a backslash. */
static void take_escape(struct json_scan *scan) {
    static const char written[] = "\"\\/bfnrt", meant[] = "\"\\/\b\f\n\r\t";
    uint8_t letter = scan->at < scan->end ? *scan->at++ : 0;
    const char *simple = letter ? strchr(written, letter) : NULL;
    if (simple) {
        text_putc(scan->strings, meant[simple - written]);
        return;
    }
    uint32_t code = letter == 'u' ? take_hex_unit(scan) : json_scan_fail(scan);
    if (code >> 10 == 0xd800 >> 10 && bytes_starts_with(rest_of(scan), BYTES("\\u"))) {
        scan->at += 2;
        code = 0x10000 + ((code & 0x3ff) << 10 | (take_hex_unit(scan) & 0x3ff));
    }
    text_utf8(scan->strings, code);
}

static struct bytes take_escaped_string(struct json_scan *scan) {
    size_t start = scan->strings->len;
    while (scan->at < scan->end) {
        uint8_t c = *scan->at++;
        if (c == '"')
            return bytes_skip(text_bytes(scan->strings), start);
        if (c == '\\')
            take_escape(scan);
        else
            text_putc(scan->strings, c);
    }
    json_scan_fail(scan);
    return (struct bytes){0};
}

/* The first quote or backslash, or `end`. Most strings are too short to repay calls of memchr(), so
 * this looks at eight bytes at a time: the lowest top bit left set marks the first match. */
static inline const uint8_t *find_quote_or_escape(const uint8_t *at, const uint8_t *end) {
    const uint64_t ones = 0x0101010101010101;
    for (uint64_t word; (size_t)(end - at) >= sizeof word; at += sizeof word) {
        memcpy(&word, at, sizeof word);
        word = le64toh(word);
        uint64_t matches =
            (((word ^ '"' * ones) - ones) | ((word ^ '\\' * ones) - ones)) & ~word & 0x80 * ones;
        if (matches)
            return at + __builtin_ctzll(matches) / 8;
    }
    while (at < end && *at != '"' && *at != '\\')
        at++;
    return at;
}

struct bytes json_scan_string(struct json_scan *scan) {
    if (!take(scan, '"'))
        json_scan_fail(scan);
    const uint8_t *quote = find_quote_or_escape(scan->at, scan->end);
    if (quote == scan->end || *quote != '"')
        return take_escaped_string(scan);
    struct bytes plain = bytes_of(scan->at, (size_t)(quote - scan->at));
    scan->at = quote + 1;
    return plain;
}

/* Checks only that brackets balance, which needs no recursion however deep they go. */
void json_scan_skip(struct json_scan *scan) {
    size_t depth = 0;
    for (bool is_empty = true;; is_empty = false) {
        uint8_t c = peek(scan);
        bool closes = c == ']' || c == '}';
        if (c == 0 || (depth == 0 && (closes || c == ','))) {
            if (c == 0 || is_empty)
                json_scan_fail(scan);
            return;
        }
        if (c == '"') {
            json_scan_string(scan);
        } else {
            depth = depth + (c == '[' || c == '{') - closes;
            scan->at++;
        }
    }
}

/* Services that hold numbers as floats write large ones with an exponent. */
static uint64_t take_amount(struct json_scan *scan) {
    char number[40] = "", *end;
    peek(scan);
    for (size_t i = 0; i + 1 < sizeof number && scan->at < scan->end && *scan->at &&
                       strchr("0123456789.eE+-", *scan->at);
         i++)
        number[i] = (char)*scan->at++;
    double amount = strtod(number, &end);
    if (end == number || *end || amount >= 0x1p63)
        return json_scan_fail(scan);
    return amount < 0 ? JSON_NO_AMOUNT : (uint64_t)amount;
}

/* Looks from where the last field was found, so the usual order needs no search. */
static const struct json_field *find_field(const struct json_field *fields, size_t count,
                                           size_t *next, struct bytes name) {
    for (size_t tried = 0, at = *next; tried < count; tried++, at++) {
        at = at == count ? 0 : at;
        if (bytes_equal(fields[at].name, name)) {
            *next = at + 1;
            return &fields[at];
        }
    }
    return NULL;
}

void json_scan_object(struct json_scan *scan, const struct json_field *fields, size_t count,
                      void *target) {
    struct bytes name;
    size_t next = 0;
    for (bool first = true; json_scan_member(scan, &first, &name);) {
        const struct json_field *field = find_field(fields, count, &next, name);
        void *member = (char *)target + (field ? field->offset : 0);
        if (take_null(scan))
            continue;
        switch (field ? field->type : JSON_FIELD_SKIPPED) {
        case JSON_FIELD_SKIPPED:
            json_scan_skip(scan);
            break;
        case JSON_FIELD_COUNT:
            *(uint64_t *)member = json_scan_count(scan);
            break;
        case JSON_FIELD_AMOUNT:
            *(uint64_t *)member = take_amount(scan);
            break;
        case JSON_FIELD_STRING:
            *(struct bytes *)member = json_scan_string(scan);
            break;
        case JSON_FIELD_FLAG:
            *(bool *)member = take_bool(scan);
            break;
        case JSON_FIELD_CUSTOM:
            field->take(scan, member);
            break;
        }
    }
}

bool json_scan_is_string(struct json_scan *scan) {
    return peek(scan) == '"';
}

bool json_scan_done(struct json_scan *scan, struct bytes text, const char *what, struct err *err) {
    peek(scan);
    if (!scan->failed && scan->at == scan->end)
        return true;
    json_scan_fail(scan);
    return err_set(err, ERR_CORRUPT, "not a whole %s: it breaks at column %td", what,
                   scan->mistake - text.ptr + 1);
}
