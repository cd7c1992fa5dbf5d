#include "base/encode.h"

size_t count_digits(struct bytes text) {
    size_t count = 0;
    while (count < text.len && text.ptr[count] >= '0' && text.ptr[count] <= '9')
        count++;
    return count;
}

void hex_encode(char *out, struct bytes value) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < value.len; i++) {
        *out++ = digits[value.ptr[i] >> 4];
        *out++ = digits[value.ptr[i] & 15];
    }
    *out = '\0';
}

int hex_digit_value(uint8_t digit) {
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    int lower = digit | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

void text_base64(struct text *out, struct bytes value) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (; value.len; value = bytes_skip(value, 3)) {
        uint32_t bits = 0;
        for (size_t i = 0; i < 3; i++)
            bits = bits << 8 | (i < value.len ? value.ptr[i] : 0);
        char group[4];
        for (size_t i = 0; i < 4; i++)
            group[i] = (char)(i <= value.len ? digits[bits >> (18 - 6 * i) & 63] : '=');
        text_put(out, bytes_of(group, sizeof group));
    }
}

static int base64_digit_value(uint8_t c) {
    if (c >= 'A' && c <= 'Z')
        return c - 'A';
    if (c >= 'a' && c <= 'z')
        return c - 'a' + 26;
    if (c >= '0' && c <= '9')
        return c - '0' + 52;
    if (c == '+' || c == '-')
        return 62;
    return c == '/' || c == '_' ? 63 : -1;
}

bool text_base64_decode(struct text *out, struct bytes encoded) {
    for (int padding = 0; padding < 2 && bytes_ends_with(encoded, BYTES("=")); padding++)
        encoded.len--;
    uint32_t bits = 0;
    unsigned held = 0;
    for (size_t i = 0; i < encoded.len; i++) {
        int value = base64_digit_value(encoded.ptr[i]);
        if (value < 0)
            return false;
        bits = bits << 6 | (uint32_t)value;
        held += 6;
        if (held >= 8) {
            held -= 8;
            text_putc(out, (uint8_t)(bits >> held));
        }
    }
    return encoded.len % 4 != 1;
}

static bool is_unreserved(uint8_t c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
           c == '.' || c == '_' || c == '~';
}

static void percent_encode(struct text *out, struct bytes value, bool keep_slashes) {
    static const char digits[] = "0123456789ABCDEF";
    uint8_t *room = text_room(out, 3 * value.len);
    if (!room)
        return;
    uint8_t *at = room;
    for (size_t i = 0; i < value.len; i++) {
        uint8_t c = value.ptr[i];
        if (is_unreserved(c) || (keep_slashes && c == '/')) {
            *at++ = c;
        } else {
            *at++ = '%';
            *at++ = digits[c >> 4];
            *at++ = digits[c & 15];
        }
    }
    out->len += (size_t)(at - room);
}

void text_percent_encode(struct text *out, struct bytes value) {
    percent_encode(out, value, false);
}

void text_percent_encode_path(struct text *out, struct bytes path) {
    percent_encode(out, path, true);
}

/* How much of the start stands for itself, which is usually all. */
static size_t plain_length(struct bytes encoded, bool plus_is_space) {
    struct bytes plain = bytes_split(&encoded, '%');
    return plus_is_space ? bytes_split(&plain, '+').len : plain.len;
}

size_t percent_decode(uint8_t *out, struct bytes encoded, bool plus_is_space) {
    size_t len = plain_length(encoded, plus_is_space);
    if (len > 0)
        memmove(out, encoded.ptr, len);
    for (size_t i = len; i < encoded.len; i++) {
        uint8_t c = encoded.ptr[i];
        if (c == '%' && i + 2 < encoded.len) {
            int high = hex_digit_value(encoded.ptr[i + 1]);
            int low = hex_digit_value(encoded.ptr[i + 2]);
            if (high >= 0 && low >= 0) {
                c = (uint8_t)(high << 4 | low);
                i += 2;
            }
        } else if (c == '+' && plus_is_space) {
            c = ' ';
        }
        out[len++] = c;
    }
    return len;
}
