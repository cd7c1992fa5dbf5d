/* OpenSSL 3 would have us use EVP, which allocates and wipes a context for each hash. For the few
 * hundred bytes of a signature that costs as much as the hashing. */
#define OPENSSL_API_COMPAT 10101

#include "proxy/auth/sha256.h"

#include <openssl/crypto.h>

#include "base/encode.h"

struct digest hash_in_hex(struct hash hash) {
    struct digest digest;
    hex_encode(digest.text, bytes_of(hash.raw, sizeof hash.raw));
    return digest;
}

bool digest_matches(const struct digest *expected, struct bytes given) {
    return given.len == sizeof expected->text - 1 &&
           CRYPTO_memcmp(expected->text, given.ptr, given.len) == 0;
}

void sha256_start(struct sha256 *sha) {
    SHA256_Init(&sha->state);
}

void sha256_add(struct sha256 *sha, struct bytes content) {
    SHA256_Update(&sha->state, content.ptr, content.len);
}

struct hash sha256_finish(struct sha256 *sha) {
    struct hash hash;
    SHA256_Final(hash.raw, &sha->state);
    return hash;
}

struct hash sha256_of(struct bytes content) {
    struct sha256 sha;
    sha256_start(&sha);
    sha256_add(&sha, content);
    return sha256_finish(&sha);
}

static void start_padded(struct sha256 *sha, struct bytes secret, uint8_t pad) {
    uint8_t block[SHA256_CBLOCK];
    for (size_t i = 0; i < sizeof block; i++)
        block[i] = i < secret.len ? secret.ptr[i] ^ pad : pad;
    sha256_start(sha);
    sha256_add(sha, bytes_of(block, sizeof block));
    OPENSSL_cleanse(block, sizeof block);
}

void hmac_key_set(struct hmac_key *key, struct bytes secret) {
    struct hash shortened;
    if (secret.len > SHA256_CBLOCK) {
        shortened = sha256_of(secret);
        secret = bytes_of(shortened.raw, sizeof shortened.raw);
    }
    start_padded(&key->inner, secret, 0x36);
    start_padded(&key->outer, secret, 0x5c);
    OPENSSL_cleanse(&shortened, sizeof shortened);
}

struct hash hmac_of(const struct hmac_key *key, struct bytes message) {
    struct sha256 sha = key->inner;
    sha256_add(&sha, message);
    struct hash inner = sha256_finish(&sha);
    sha = key->outer;
    sha256_add(&sha, bytes_of(inner.raw, sizeof inner.raw));
    return sha256_finish(&sha);
}
