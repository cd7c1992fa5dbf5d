#include "proxy/auth/sigv4.h"

#include <openssl/core_names.h>
#include <openssl/hmac.h>
#include <stdio.h>

#include "base/encode.h"
#include "base/map.h"
#include "proxy/auth/canonical.h"

enum { HASH_SIZE = 32, DATE_LENGTH = 8, KEPT_KEYS = 64 };

/* Deriving a key takes four HMACs, and it serves one secret for a day. */
struct signing_key {
    uint64_t hash; /* Of the two below. */
    struct text secret, scope;
    EVP_MAC_CTX *mac; /* Keyed. NULL in a free slot. */
};

struct signer {
    EVP_MD *sha256;
    EVP_MD_CTX *hasher;
    EVP_MAC *hmac;
    struct canonical canonical;
    struct text scope, string_to_sign;
    struct signing_key keys[KEPT_KEYS];
    size_t oldest_key;
};

static bool crypto_failed(struct err *err) {
    return err_set(err, ERR_MEMORY, "OpenSSL could not compute a SHA-256 signature");
}

struct signer *signer_new(struct err *err) {
    struct signer *signer = calloc(1, sizeof *signer);
    if (signer && (signer->sha256 = EVP_MD_fetch(NULL, "SHA256", NULL)) &&
        (signer->hasher = EVP_MD_CTX_new()) && (signer->hmac = EVP_MAC_fetch(NULL, "HMAC", NULL)))
        return signer;
    signer_free(signer);
    crypto_failed(err);
    return NULL;
}

static void forget_key(struct signing_key *key) {
    EVP_MAC_CTX_free(key->mac);
    key->mac = NULL;
    if (key->secret.len)
        OPENSSL_cleanse(key->secret.ptr, key->secret.len);
    text_free(&key->secret);
    text_free(&key->scope);
}

void signer_free(struct signer *signer) {
    if (!signer)
        return;
    for (size_t i = 0; i < KEPT_KEYS; i++)
        forget_key(&signer->keys[i]);
    canonical_free(&signer->canonical);
    text_free(&signer->scope);
    text_free(&signer->string_to_sign);
    EVP_MAC_free(signer->hmac);
    EVP_MD_CTX_free(signer->hasher);
    EVP_MD_free(signer->sha256);
    free(signer);
}

bool sigv4_hash(struct signer *signer, struct bytes content, struct digest *hash, struct err *err) {
    uint8_t raw[HASH_SIZE];
    if (!EVP_DigestInit_ex2(signer->hasher, signer->sha256, NULL) ||
        !EVP_DigestUpdate(signer->hasher, content.ptr, content.len) ||
        !EVP_DigestFinal_ex(signer->hasher, raw, NULL))
        return crypto_failed(err);
    hex_encode(hash->text, bytes_of(raw, sizeof raw));
    return true;
}

bool digest_matches(const struct digest *expected, struct bytes given) {
    return given.len == 2 * HASH_SIZE && CRYPTO_memcmp(expected->text, given.ptr, given.len) == 0;
}

static void write_scope(struct text *out, const struct signable *request) {
    text_put(out, bytes_head(bytes_str(request->amz_date), DATE_LENGTH));
    text_putc(out, '/');
    text_puts(out, request->region);
    text_putc(out, '/');
    text_puts(out, request->service ? request->service : "s3");
    text_put(out, BYTES("/aws4_request"));
}

/* For the rare HMACs, which are not worth a context of their own. `out` may be `key`. */
static bool hmac_once(struct bytes key, struct bytes message, uint8_t out[static HASH_SIZE]) {
    return HMAC(EVP_sha256(), key.ptr, (int)key.len, message.ptr, message.len, out, NULL) != NULL;
}

/* Folds each part of the scope into the secret. */
static bool derive_key(const char *secret, struct bytes scope, uint8_t key[static HASH_SIZE]) {
    struct text first = {0};
    text_printf(&first, "AWS4%s", secret);
    bool ok = !first.failed && hmac_once(text_bytes(&first), bytes_split(&scope, '/'), key);
    while (ok && scope.len)
        ok = hmac_once(bytes_of(key, HASH_SIZE), bytes_split(&scope, '/'), key);
    if (first.len)
        OPENSSL_cleanse(first.ptr, first.len);
    text_free(&first);
    return ok;
}

static EVP_MAC_CTX *keep_key(struct signer *signer, const char *secret, struct bytes scope,
                             uint64_t hash) {
    struct signing_key *key = &signer->keys[signer->oldest_key++ % KEPT_KEYS];
    forget_key(key);
    key->hash = hash;
    key->mac = EVP_MAC_CTX_new(signer->hmac);
    text_puts(&key->secret, secret);
    text_put(&key->scope, scope);

    char digest_name[] = "SHA256";
    const OSSL_PARAM settings[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest_name, 0), OSSL_PARAM_END};
    uint8_t raw[HASH_SIZE];
    if (!key->mac || key->secret.failed || key->scope.failed || !derive_key(secret, scope, raw) ||
        !EVP_MAC_init(key->mac, raw, sizeof raw, settings))
        forget_key(key);
    OPENSSL_cleanse(raw, sizeof raw);
    return key->mac;
}

static EVP_MAC_CTX *signing_key(struct signer *signer, const char *secret, struct bytes scope) {
    uint64_t hash = map_hash(bytes_str(secret)) ^ map_hash(scope);
    for (size_t i = 0; i < KEPT_KEYS; i++) {
        const struct signing_key *key = &signer->keys[i];
        if (key->mac && key->hash == hash && bytes_is(text_bytes(&key->secret), secret) &&
            bytes_equal(text_bytes(&key->scope), scope))
            return key->mac;
    }
    return keep_key(signer, secret, scope, hash);
}

static bool write_string_to_sign(struct signer *signer, const struct signable *request,
                                 struct err *err) {
    struct digest hash;
    if (!canonical_build(&signer->canonical, request, err) ||
        !sigv4_hash(signer, text_bytes(&signer->canonical.request), &hash, err))
        return false;
    struct text *out = &signer->string_to_sign;
    out->len = signer->scope.len = 0;
    out->failed = signer->scope.failed = false;
    write_scope(&signer->scope, request);
    text_put(out, BYTES(SIGV4_ALGORITHM "\n"));
    text_puts(out, request->amz_date);
    text_putc(out, '\n');
    text_put(out, text_bytes(&signer->scope));
    text_putc(out, '\n');
    text_puts(out, hash.text);
    return text_ok(&signer->scope, err) && text_ok(out, err);
}

bool sigv4_signature(struct signer *signer, const char *secret, const struct signable *request,
                     struct digest *signature, struct err *err) {
    if (!write_string_to_sign(signer, request, err))
        return false;
    EVP_MAC_CTX *mac = signing_key(signer, secret, text_bytes(&signer->scope));
    uint8_t raw[HASH_SIZE];
    size_t len;
    if (!mac || !EVP_MAC_init(mac, NULL, 0, NULL) ||
        !EVP_MAC_update(mac, signer->string_to_sign.ptr, signer->string_to_sign.len) ||
        !EVP_MAC_final(mac, raw, &len, sizeof raw))
        return crypto_failed(err);
    hex_encode(signature->text, bytes_of(raw, len));
    return true;
}

bool sigv4_authorization(struct signer *signer, const struct credentials *credentials,
                         const struct signable *request, struct text *out, struct err *err) {
    struct digest signature;
    if (!sigv4_signature(signer, credentials->secret, request, &signature, err))
        return false;
    text_put(out, BYTES(SIGV4_ALGORITHM " Credential="));
    text_puts(out, credentials->key_id);
    text_putc(out, '/');
    text_put(out, text_bytes(&signer->scope));
    text_put(out, BYTES(", SignedHeaders="));
    text_put(out, text_bytes(&signer->canonical.header_names));
    text_put(out, BYTES(", Signature="));
    text_puts(out, signature.text);
    return text_ok(out, err);
}

bool sigv4_chain_start(struct sigv4_chain *chain, const char *secret,
                       const struct signable *request, struct bytes seed, struct err *err) {
    struct text scope = {0};
    write_scope(&scope, request);
    snprintf(chain->time_and_scope, sizeof chain->time_and_scope, "%s\n%s", request->amz_date,
             text_str(&scope));
    snprintf(chain->last.text, sizeof chain->last.text, "%.*s", BYTES_ARG(seed));
    bool ok = !scope.failed && derive_key(secret, text_bytes(&scope), chain->key);
    text_free(&scope);
    return ok || crypto_failed(err);
}

bool sigv4_chain_extend(struct sigv4_chain *chain, enum sigv4_link link, const struct digest *hash,
                        struct err *err) {
    /* A chunk also signs the hash of its headers, and S3's chunks have none. */
    char message[512];
    snprintf(message, sizeof message, SIGV4_ALGORITHM "-%s\n%s\n%s\n%s%s",
             link == SIGV4_CHUNK ? "PAYLOAD" : "TRAILER", chain->time_and_scope, chain->last.text,
             link == SIGV4_CHUNK ? SIGV4_EMPTY_PAYLOAD "\n" : "", hash->text);
    uint8_t raw[HASH_SIZE];
    if (!hmac_once(bytes_of(chain->key, sizeof chain->key), bytes_str(message), raw))
        return crypto_failed(err);
    hex_encode(chain->last.text, bytes_of(raw, sizeof raw));
    return true;
}
