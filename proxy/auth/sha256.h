/* SHA-256 and its HMAC, as plain values that need no allocation and cannot fail. */
#pragma once

#include <openssl/sha.h>

#include "base/bytes.h"

/* A hash or an HMAC. */
struct hash {
    uint8_t raw[SHA256_DIGEST_LENGTH];
};

/* The same in lower-case hex. */
struct digest {
    char text[2 * SHA256_DIGEST_LENGTH + 1];
};

struct digest hash_in_hex(struct hash hash);
bool digest_matches(const struct digest *expected, struct bytes given); /* In constant time. */

struct sha256 {
    SHA256_CTX state;
};

void sha256_start(struct sha256 *sha);
void sha256_add(struct sha256 *sha, struct bytes content);
struct hash sha256_finish(struct sha256 *sha);

struct hash sha256_of(struct bytes content);

/* The two hashes of RFC 2104, each just past its padded key. As secret as that key. */
struct hmac_key {
    struct sha256 inner, outer;
};

void hmac_key_set(struct hmac_key *key, struct bytes secret);
struct hash hmac_of(const struct hmac_key *key, struct bytes message);
