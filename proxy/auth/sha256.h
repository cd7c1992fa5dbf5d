/* SHA-256 and its HMAC, through OpenSSL's EVP. Making a context costs more than hashing a
 * signature's few hundred bytes, so each of these keeps its own for reuse. Start them zeroed, and
 * use each on one thread at a time. They fail only when OpenSSL has no memory or no SHA-256. */
#pragma once

#include <openssl/sha.h>
#include <openssl/types.h>

#include "base/bytes.h"
#include "base/err.h"

/* A hash or an HMAC. */
struct hash {
    uint8_t raw[SHA256_DIGEST_LENGTH];
};

static inline struct bytes hash_bytes(const struct hash *hash) {
    return bytes_of(hash->raw, sizeof hash->raw);
}

/* The same in lower-case hex. */
struct hex_digest {
    char text[2 * SHA256_DIGEST_LENGTH + 1];
};

struct hex_digest hash_in_hex(struct hash hash);
bool digest_matches(const struct hex_digest *expected, struct bytes given); /* In constant time. */

struct sha256 {
    EVP_MD_CTX *context;
};

bool sha256_start(struct sha256 *sha, struct err *err);
bool sha256_add(struct sha256 *sha, struct bytes content, struct err *err);
bool sha256_finish(struct sha256 *sha, struct hash *hash, struct err *err);
bool sha256_of(struct sha256 *sha, struct bytes content, struct hash *hash, struct err *err);
void sha256_free(struct sha256 *sha);

struct hmac {
    EVP_MAC_CTX *context;
};

/* `hash` may be the memory that `key` views. */
bool hmac_of(struct hmac *hmac, struct bytes key, struct bytes message, struct hash *hash,
             struct err *err);
void hmac_free(struct hmac *hmac); /* Wipes the last key. */
