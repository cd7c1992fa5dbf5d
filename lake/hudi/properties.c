#include "lake/hudi/properties.h"

#include "base/encode.h"
#include "base/saved_text.h"

static bool is_blank(uint8_t c) {
    return c == ' ' || c == '\t' || c == '\f';
}

static struct bytes skip_blanks(struct bytes text) {
    while (text.len && is_blank(text.ptr[0]))
        text = bytes_skip(text, 1);
    return text;
}

static bool is_continued(struct bytes line) {
    size_t backslashes = 0;
    while (backslashes < line.len && line.ptr[line.len - 1 - backslashes] == '\\')
        backslashes++;
    return backslashes % 2 == 1;
}

/* Joins the lines of the next entry in `entry`. False at the end of the file. */
static bool take_entry(struct bytes *rest, struct text *entry) {
    entry->len = 0;
    for (struct bytes line; saved_text_line(rest, &line);) {
        line = skip_blanks(line);
        if (entry->len == 0 && (line.len == 0 || line.ptr[0] == '#' || line.ptr[0] == '!'))
            continue;
        bool continued = is_continued(line);
        text_put(entry, bytes_head(line, line.len - continued));
        if (!continued)
            break;
    }
    return entry->len > 0;
}

/* Takes \uXXXX from the start of `*rest`, if it is there. */
static bool take_code_unit(struct bytes *rest, uint32_t *unit) {
    if (rest->len < 6 || !bytes_starts_with(*rest, BYTES("\\u")))
        return false;
    *unit = 0;
    for (size_t i = 2; i < 6; i++) {
        int digit = hex_digit_value(rest->ptr[i]);
        if (digit < 0)
            return false;
        *unit = *unit << 4 | (uint32_t)digit;
    }
    *rest = bytes_skip(*rest, 6);
    return true;
}

static void take_escape(struct bytes *rest, struct text *out) {
    uint32_t code, low;
    if (take_code_unit(rest, &code)) {
        if (code >> 10 == 0xd800 >> 10 && take_code_unit(rest, &low))
            code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
        text_utf8(out, code);
        return;
    }
    if (rest->len > 1) {
        uint8_t c = rest->ptr[1];
        text_putc(out, c == 't' ? '\t' : c == 'n' ? '\n' : c == 'r' ? '\r' : c == 'f' ? '\f' : c);
    }
    *rest = bytes_skip(*rest, 2);
}

static void unescape(struct bytes *rest, bool is_name, struct text *out) {
    while (rest->len) {
        uint8_t c = rest->ptr[0];
        if (is_name && (c == '=' || c == ':' || is_blank(c)))
            return;
        if (c == '\\') {
            take_escape(rest, out);
        } else {
            text_putc(out, c);
            *rest = bytes_skip(*rest, 1);
        }
    }
}

static bool add_entry(struct bytes entry, struct text *scratch, struct arena *arena,
                      struct params *out) {
    scratch->len = 0;
    unescape(&entry, true, scratch);
    size_t name_len = scratch->len;
    entry = skip_blanks(entry);
    if (!bytes_strip(&entry, BYTES("=")))
        bytes_strip(&entry, BYTES(":"));
    unescape(&entry, false, scratch);
    struct bytes both = text_bytes(scratch);
    return params_add(out, arena, bytes_head(both, name_len),
                      bytes_trim(bytes_skip(both, name_len)));
}

bool properties_parse(struct bytes file, struct arena *arena, struct params *out, struct err *err) {
    struct text storage = {0}, entry = {0}, scratch = {0};
    struct bytes rest;
    bool ok = saved_text_decode(file, &storage, &rest, err);
    while (ok && take_entry(&rest, &entry))
        ok = add_entry(text_bytes(&entry), &scratch, arena, out) || arena_ok(arena, err);
    ok = ok && text_ok(&entry, err) && text_ok(&scratch, err);
    text_free(&storage);
    text_free(&entry);
    text_free(&scratch);
    return ok;
}

struct bytes properties_get(const struct params *properties, const char *name) {
    for (size_t i = properties->count; i-- > 0;)
        if (bytes_is(properties->items[i].name, name))
            return properties->items[i].value;
    return BYTES("");
}
