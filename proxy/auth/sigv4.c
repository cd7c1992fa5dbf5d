#include "proxy/auth/sigv4.h"

#include <openssl/crypto.h>
#include <stdio.h>

#include "base/map.h"
#include "proxy/auth/canonical.h"

enum { DATE_LENGTH = 8, KEPT_KEYS = 64 };

/* Deriving a key takes four HMACs, and it serves one secret for a day. */
struct signing_key {
    uint64_t hash;             /* Of the secret. */
    struct text secret, scope; /* Empty in a free slot. */
    struct hmac_key key;
};

struct signer {
    struct canonical canonical;
    struct text scope, string_to_sign;
    struct signing_key keys[KEPT_KEYS];
    size_t oldest_key;
};

struct signer *signer_new(struct err *err) {
    struct signer *signer = calloc(1, sizeof *signer);
    if (!signer)
        (void)err_no_memory(err);
    return signer;
}

static void wipe_text(struct text *text) {
    if (text->len)
        OPENSSL_cleanse(text->ptr, text->len);
    text_free(text);
}

static void forget_key(struct signing_key *kept) {
    OPENSSL_cleanse(&kept->key, sizeof kept->key);
    wipe_text(&kept->secret);
    text_free(&kept->scope);
}

void signer_free(struct signer *signer) {
    if (!signer)
        return;
    for (size_t i = 0; i < KEPT_KEYS; i++)
        forget_key(&signer->keys[i]);
    canonical_free(&signer->canonical);
    text_free(&signer->scope);
    text_free(&signer->string_to_sign);
    free(signer);
}

static void write_scope(struct text *out, const struct signable *request) {
    text_put(out, bytes_head(bytes_str(request->amz_date), DATE_LENGTH));
    text_putc(out, '/');
    text_puts(out, request->region);
    text_putc(out, '/');
    text_puts(out, request->service ? request->service : "s3");
    text_put(out, BYTES("/aws4_request"));
}

/* Folds each part of the scope into the secret. False when memory runs out. */
static bool derive_key(struct bytes secret, struct bytes scope, struct hmac_key *key) {
    struct text first = {0};
    text_printf(&first, "AWS4%.*s", BYTES_ARG(secret));
    bool ok = !first.failed;
    hmac_key_set(key, text_bytes(&first));
    wipe_text(&first);
    while (scope.len) {
        struct hash next = hmac_of(key, bytes_split(&scope, '/'));
        hmac_key_set(key, bytes_of(next.raw, sizeof next.raw));
        OPENSSL_cleanse(&next, sizeof next);
    }
    return ok;
}

static const struct hmac_key *keep_key(struct signer *signer, struct bytes secret,
                                       struct bytes scope, uint64_t hash) {
    struct signing_key *kept = &signer->keys[signer->oldest_key++ % KEPT_KEYS];
    forget_key(kept);
    kept->hash = hash;
    text_put(&kept->secret, secret);
    text_put(&kept->scope, scope);
    if (!kept->secret.failed && !kept->scope.failed && derive_key(secret, scope, &kept->key))
        return &kept->key;
    forget_key(kept);
    return NULL;
}

/* NULL when memory runs out. */
static const struct hmac_key *signing_key(struct signer *signer, struct bytes secret,
                                          struct bytes scope) {
    uint64_t hash = map_hash(secret);
    for (size_t i = 0; i < KEPT_KEYS; i++) {
        const struct signing_key *kept = &signer->keys[i];
        if (kept->hash == hash && bytes_equal(text_bytes(&kept->scope), scope) &&
            bytes_equal(text_bytes(&kept->secret), secret))
            return &kept->key;
    }
    return keep_key(signer, secret, scope, hash);
}

static bool write_string_to_sign(struct signer *signer, const struct signable *request,
                                 struct err *err) {
    if (!canonical_build(&signer->canonical, request, err))
        return false;
    struct digest hash = hash_in_hex(sha256_of(text_bytes(&signer->canonical.request)));
    struct text *out = &signer->string_to_sign;
    out->len = signer->scope.len = 0;
    out->failed = signer->scope.failed = false;
    write_scope(&signer->scope, request);
    text_put(out, BYTES(SIGV4_ALGORITHM "\n"));
    text_puts(out, request->amz_date);
    text_putc(out, '\n');
    text_put(out, text_bytes(&signer->scope));
    text_putc(out, '\n');
    text_put(out, bytes_of(hash.text, sizeof hash.text - 1));
    return text_ok(&signer->scope, err) && text_ok(out, err);
}

bool sigv4_signature(struct signer *signer, const char *secret, const struct signable *request,
                     struct digest *signature, struct err *err) {
    if (!write_string_to_sign(signer, request, err))
        return false;
    const struct hmac_key *key = signing_key(signer, bytes_str(secret), text_bytes(&signer->scope));
    if (!key)
        return err_no_memory(err);
    *signature = hash_in_hex(hmac_of(key, text_bytes(&signer->string_to_sign)));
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
    bool ok = !scope.failed && derive_key(bytes_str(secret), text_bytes(&scope), &chain->key);
    text_free(&scope);
    return ok || err_no_memory(err);
}

void sigv4_chain_extend(struct sigv4_chain *chain, enum sigv4_link link, struct hash hash) {
    /* A chunk also signs the hash of its headers, and S3's chunks have none. */
    char message[512];
    snprintf(message, sizeof message, SIGV4_ALGORITHM "-%s\n%s\n%s\n%s%s",
             link == SIGV4_CHUNK ? "PAYLOAD" : "TRAILER", chain->time_and_scope, chain->last.text,
             link == SIGV4_CHUNK ? SIGV4_EMPTY_PAYLOAD "\n" : "", hash_in_hex(hash).text);
    chain->last = hash_in_hex(hmac_of(&chain->key, bytes_str(message)));
}
