#include "proxy/auth/sha256.h"

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>

#include "base/encode.h"

struct hex_digest hash_in_hex(struct hash hash) {
    struct hex_digest digest;
    hex_encode(digest.text, hash_bytes(&hash));
    return digest;
}

bool digest_matches(const struct hex_digest *expected, struct bytes given) {
    return given.len == sizeof expected->text - 1 &&
           CRYPTO_memcmp(expected->text, given.ptr, given.len) == 0;
}

static bool openssl_failed(struct err *err) {
    return err_set(err, ERR_MEMORY, "OpenSSL could not compute a SHA-256");
}

bool sha256_start(struct sha256 *sha, struct err *err) {
    if (!sha->context && !(sha->context = EVP_MD_CTX_new()))
        return openssl_failed(err);
    /* Naming the algorithm again would make OpenSSL look it up again. */
    const EVP_MD *algorithm = EVP_MD_CTX_get0_md(sha->context) ? NULL : EVP_sha256();
    return EVP_DigestInit_ex2(sha->context, algorithm, NULL) || openssl_failed(err);
}

bool sha256_add(struct sha256 *sha, struct bytes content, struct err *err) {
    return EVP_DigestUpdate(sha->context, content.ptr, content.len) || openssl_failed(err);
}

bool sha256_finish(struct sha256 *sha, struct hash *hash, struct err *err) {
    return EVP_DigestFinal_ex(sha->context, hash->raw, NULL) || openssl_failed(err);
}

bool sha256_of(struct sha256 *sha, struct bytes content, struct hash *hash, struct err *err) {
    return sha256_start(sha, err) && sha256_add(sha, content, err) && sha256_finish(sha, hash, err);
}

void sha256_free(struct sha256 *sha) {
    EVP_MD_CTX_free(sha->context);
    sha->context = NULL;
}

static EVP_MAC_CTX *new_hmac_context(void) {
    char digest[] = OSSL_DIGEST_NAME_SHA2_256;
    const OSSL_PARAM settings[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest, 0), OSSL_PARAM_END};
    EVP_MAC *algorithm = EVP_MAC_fetch(NULL, OSSL_MAC_NAME_HMAC, NULL);
    EVP_MAC_CTX *context = algorithm ? EVP_MAC_CTX_new(algorithm) : NULL;
    EVP_MAC_free(algorithm);
    if (context && EVP_MAC_CTX_set_params(context, settings))
        return context;
    EVP_MAC_CTX_free(context);
    return NULL;
}

/* The key is given each time. Asked to keep its last one, OpenSSL before 3.0.3 does not start
 * afresh and gives a wrong result. */
bool hmac_of(struct hmac *hmac, struct bytes key, struct bytes message, struct hash *hash,
             struct err *err) {
    assert(key.ptr);
    if (!hmac->context && !(hmac->context = new_hmac_context()))
        return openssl_failed(err);
    size_t written;
    return (EVP_MAC_init(hmac->context, key.ptr, key.len, NULL) &&
            EVP_MAC_update(hmac->context, message.ptr, message.len) &&
            EVP_MAC_final(hmac->context, hash->raw, &written, sizeof hash->raw)) ||
           openssl_failed(err);
}

void hmac_free(struct hmac *hmac) {
    EVP_MAC_CTX_free(hmac->context);
    hmac->context = NULL;
}
