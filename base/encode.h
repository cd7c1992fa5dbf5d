/* Digits, hex, Base64 and percent encoding. */
#pragma once

#include "base/text.h"

size_t count_digits(struct bytes text); /* The decimal digits that it starts with. */

/* Writes lower-case digits and a NUL: 2 * value.len + 1 characters. */
void hex_encode(char *out, struct bytes value);
int hex_digit_value(uint8_t digit); /* -1 if it is none. */

void text_base64(struct text *out, struct bytes value); /* Standard alphabet, padded. */

/* Takes either alphabet, padded or not. False if `encoded` is not Base64. */
bool text_base64_decode(struct text *out, struct bytes encoded);

/* Encodes all but A-Z a-z 0-9 - . _ ~ as SigV4 demands; a path also keeps its slashes. */
void text_percent_encode(struct text *out, struct bytes value);
void text_percent_encode_path(struct text *out, struct bytes path);

/* Decodes into `out`, which needs encoded.len bytes, and returns the length.
 * A % without two hex digits after it stands for itself. */
size_t percent_decode(uint8_t *out, struct bytes encoded, bool plus_is_space);
