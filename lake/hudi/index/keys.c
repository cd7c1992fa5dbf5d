#include "lake/hudi/index/keys.h"

#include <openssl/evp.h>
#include <xxhash.h>

#include "base/encode.h"

#define NAME_HASH_SEED 0xffffffffdabadaba

void key_put_name_hash(struct text *key, struct bytes name) {
    XXH64_canonical_t hash;
    XXH64_canonicalFromHash(&hash, XXH64(name.ptr, name.len, NAME_HASH_SEED));
    text_base64(key, bytes_of(hash.digest, sizeof hash.digest));
}

void key_put_file_hash(struct text *key, struct bytes file_name) {
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    if (EVP_Digest(file_name.ptr, file_name.len, digest, &size, EVP_md5(), NULL))
        text_base64(key, bytes_of(digest, size));
    else
        key->failed = true;
}

void key_put_secondary_prefix(struct text *key, struct bytes value) {
    for (size_t i = 0; i < value.len; i++) {
        uint8_t c = value.ptr[i];
        if (c == '\\' || c == '$' || c == '\0')
            text_putc(key, '\\');
        text_putc(key, c);
    }
    text_putc(key, '$');
}

size_t key_secondary_prefix_length(struct bytes key) {
    for (size_t i = 0; i < key.len; i += key.ptr[i] == '\\' ? 2 : 1)
        if (key.ptr[i] == '$')
            return i + 1;
    return 0;
}

void key_put_secondary_target(struct text *record_key, struct bytes key) {
    for (size_t i = key_secondary_prefix_length(key); i < key.len; i++) {
        i += key.ptr[i] == '\\' && i + 1 < key.len;
        text_putc(record_key, key.ptr[i]);
    }
}

/* Takes one character. As in Java, a byte that is not UTF-8 counts as U+FFFD. */
static uint32_t take_code_point(struct bytes *text) {
    size_t length = text->ptr[0] < 0x80 ? 1 : utf8_sequence_length(*text);
    uint32_t code = length == 0 ? 0xfffd : text->ptr[0] & (length == 1 ? 0x7fU : 0x7fU >> length);
    for (size_t i = 1; i < length; i++)
        code = code << 6 | (text->ptr[i] & 0x3f);
    *text = bytes_skip(*text, length ? length : 1);
    return code;
}

uint32_t key_java_hash(struct bytes key) {
    uint32_t hash = 0;
    while (key.len) {
        uint32_t code = take_code_point(&key);
        if (code >= 0x10000) { /* Java sees a surrogate pair. */
            hash = 31 * hash + 0xd800 + ((code - 0x10000) >> 10);
            code = 0xdc00 + (code & 0x3ff);
        }
        hash = 31 * hash + code;
    }
    return hash;
}

size_t key_group(struct bytes key, size_t count) {
    uint32_t hash = key_java_hash(key);
    uint32_t magnitude = hash >> 31 ? ~hash + 1 : hash; /* Of the hash as a signed number. */
    return magnitude % count;
}
