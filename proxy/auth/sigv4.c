#include "proxy/auth/sigv4.h"

#include <ctype.h>
#include <openssl/crypto.h>
#include <stdio.h>

#include "base/array.h"
#include "base/encode.h"
#include "base/map.h"

/* The canonical request: the one spelling of a request that both sides hash. Its memory is reused
 * from one request to the next. */
struct canonical {
    struct text request;
    struct text header_names; /* As in "host;range". */
    struct {
        ARRAY_OF(const struct param *);
    } order;
};

/* An escaped byte starts with %, which sorts before every byte that stays literal. */
static int encoded_rank(uint8_t c) {
    bool literal = isalnum(c) || c == '-' || c == '.' || c == '_' || c == '~';
    return literal ? 256 + c : c;
}

/* The order that two values would have if they were percent-encoded. */
static int compare_encoded(struct bytes a, struct bytes b) {
    for (size_t i = 0; i < a.len && i < b.len; i++)
        if (a.ptr[i] != b.ptr[i])
            return encoded_rank(a.ptr[i]) - encoded_rank(b.ptr[i]);
    return compare_u64(a.len, b.len);
}

static int compare_parameters(const void *left, const void *right) {
    const struct param *const *a = left, *const *b = right;
    int order = compare_encoded((*a)->name, (*b)->name);
    return order ? order : compare_encoded((*a)->value, (*b)->value);
}

/* The values of a repeated header keep their order of arrival. */
static int compare_headers(const void *left, const void *right) {
    const struct param *const *a = left, *const *b = right;
    int order = bytes_compare((*a)->name, (*b)->name);
    return order ? order : (*a > *b) - (*a < *b);
}

static bool put_in_order(struct canonical *c, const struct params *params,
                         int (*compare)(const void *, const void *)) {
    c->order.count = 0;
    bool sorted = true;
    for (size_t i = 0; params && i < params->count; i++) {
        if (!array_push(&c->order, &params->items[i]))
            return false;
        sorted = sorted && (i == 0 || compare(&c->order.items[i - 1], &c->order.items[i]) <= 0);
    }
    if (!sorted)
        array_sort(&c->order, compare);
    return true;
}

static bool write_target(struct canonical *c, const struct signable *request) {
    if (request->target.len) {
        struct bytes query = request->target;
        text_put(&c->request, bytes_split(&query, '?'));
        text_putc(&c->request, '\n');
        text_put(&c->request, query);
        return true;
    }
    if (!put_in_order(c, request->query, compare_parameters))
        return false;
    text_percent_encode_path(&c->request, request->path.len ? request->path : BYTES("/"));
    text_putc(&c->request, '\n');
    const char *separator = "";
    for (size_t i = 0; i < c->order.count; i++) {
        const struct param *param = c->order.items[i];
        if (bytes_equal(param->name, BYTES("X-Amz-Signature")))
            continue;
        text_puts(&c->request, separator);
        text_percent_encode(&c->request, param->name);
        text_putc(&c->request, '=');
        text_percent_encode(&c->request, param->value);
        separator = "&";
    }
    return true;
}

/* Trimmed, and with each run of blanks as one space. */
static void write_header_value(struct text *out, struct bytes value) {
    if (value.len && !memchr(value.ptr, ' ', value.len) && !memchr(value.ptr, '\t', value.len)) {
        text_put(out, value);
        return;
    }
    value = bytes_trim(value);
    uint8_t *room = text_room(out, value.len);
    if (!room)
        return;
    size_t len = 0;
    uint8_t previous = 0;
    for (size_t i = 0; i < value.len; i++) {
        uint8_t c = value.ptr[i] == '\t' ? ' ' : value.ptr[i];
        if (c != ' ' || previous != ' ')
            room[len++] = c;
        previous = c;
    }
    out->len += len;
}

static bool write_headers(struct canonical *c, const struct params *headers) {
    if (!put_in_order(c, headers, compare_headers))
        return false;
    for (size_t i = 0; i < c->order.count; i++) {
        const struct param *header = c->order.items[i];
        if (i > 0 && bytes_equal(header->name, c->order.items[i - 1]->name)) {
            text_putc(&c->request, ',');
        } else {
            if (i > 0)
                text_putc(&c->header_names, ';');
            text_put(&c->header_names, header->name);
            text_putc(&c->request, '\n');
            text_put(&c->request, header->name);
            text_putc(&c->request, ':');
        }
        write_header_value(&c->request, header->value);
    }
    text_put(&c->request, BYTES("\n\n"));
    text_put(&c->request, text_bytes(&c->header_names));
    return true;
}

static void canonical_free(struct canonical *canonical) {
    text_free(&canonical->request);
    text_free(&canonical->header_names);
    array_free(&canonical->order);
}

static bool canonical_build(struct canonical *canonical, const struct signable *request,
                            struct err *err) {
    canonical->request.len = canonical->header_names.len = 0;
    text_puts(&canonical->request, request->method);
    text_putc(&canonical->request, '\n');
    bool ok = write_target(canonical, request) && write_headers(canonical, request->headers);
    text_putc(&canonical->request, '\n');
    text_puts(&canonical->request, request->payload_hash);
    if (ok && !canonical->request.failed && !canonical->header_names.failed)
        return true;
    canonical_free(canonical);
    return err_no_memory(err);
}

enum { DATE_LENGTH = 8, KEPT_KEYS = 64 };

/* Deriving a key takes four HMACs, and it serves one secret for a day. */
struct signing_key {
    uint64_t hash;             /* Of the secret. */
    struct text secret, scope; /* Empty in a free slot. */
    struct hash key;
};

struct signer {
    struct canonical canonical;
    struct sha256 sha;
    struct hmac hmac;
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
    sha256_free(&signer->sha);
    hmac_free(&signer->hmac);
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

/* Folds each part of the scope into the secret. */
static bool derive_key(struct hmac *hmac, struct bytes secret, struct bytes scope, struct hash *key,
                       struct err *err) {
    struct text first = {0};
    text_printf(&first, "AWS4%.*s", BYTES_ARG(secret));
    bool ok = text_ok(&first, err);
    for (struct bytes last = text_bytes(&first); ok && scope.len; last = hash_bytes(key))
        ok = hmac_of(hmac, last, bytes_split(&scope, '/'), key, err);
    wipe_text(&first);
    return ok;
}

static const struct hash *replace_oldest_key(struct signer *signer, struct bytes secret,
                                             struct bytes scope, uint64_t hash, struct err *err) {
    struct signing_key *kept = &signer->keys[signer->oldest_key++ % KEPT_KEYS];
    forget_key(kept);
    kept->hash = hash;
    text_put(&kept->secret, secret);
    text_put(&kept->scope, scope);
    if (text_ok(&kept->secret, err) && text_ok(&kept->scope, err) &&
        derive_key(&signer->hmac, secret, scope, &kept->key, err))
        return &kept->key;
    forget_key(kept);
    return NULL;
}

static const struct hash *signing_key(struct signer *signer, struct bytes secret,
                                      struct bytes scope, struct err *err) {
    uint64_t hash = map_hash(secret);
    for (size_t i = 0; i < KEPT_KEYS; i++) {
        const struct signing_key *kept = &signer->keys[i];
        if (kept->hash == hash && bytes_equal(text_bytes(&kept->scope), scope) &&
            bytes_equal(text_bytes(&kept->secret), secret))
            return &kept->key;
    }
    return replace_oldest_key(signer, secret, scope, hash, err);
}

static bool write_string_to_sign(struct signer *signer, const struct signable *request,
                                 struct err *err) {
    struct hash hash;
    if (!canonical_build(&signer->canonical, request, err) ||
        !sha256_of(&signer->sha, text_bytes(&signer->canonical.request), &hash, err))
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
    text_puts(out, hash_in_hex(hash).text);
    return text_ok(&signer->scope, err) && text_ok(out, err);
}

bool sigv4_signature(struct signer *signer, const char *secret, const struct signable *request,
                     struct hex_digest *signature, struct err *err) {
    if (!write_string_to_sign(signer, request, err))
        return false;
    const struct hash *key =
        signing_key(signer, bytes_str(secret), text_bytes(&signer->scope), err);
    struct hash hash;
    if (!key ||
        !hmac_of(&signer->hmac, hash_bytes(key), text_bytes(&signer->string_to_sign), &hash, err))
        return false;
    *signature = hash_in_hex(hash);
    return true;
}

bool sigv4_authorization(struct signer *signer, const struct credentials *credentials,
                         const struct signable *request, struct text *out, struct err *err) {
    struct hex_digest signature;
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
    bool ok = text_ok(&scope, err) &&
              derive_key(&chain->hmac, bytes_str(secret), text_bytes(&scope), &chain->key, err);
    text_free(&scope);
    return ok;
}

bool sigv4_chain_extend(struct sigv4_chain *chain, enum sigv4_link link, struct hash hash,
                        struct err *err) {
    /* A chunk also signs the hash of its headers, and S3's chunks have none. */
    char message[512];
    snprintf(message, sizeof message, SIGV4_ALGORITHM "-%s\n%s\n%s\n%s%s",
             link == SIGV4_CHUNK ? "PAYLOAD" : "TRAILER", chain->time_and_scope, chain->last.text,
             link == SIGV4_CHUNK ? SIGV4_EMPTY_PAYLOAD "\n" : "", hash_in_hex(hash).text);
    struct hash signature;
    if (!hmac_of(&chain->hmac, hash_bytes(&chain->key), bytes_str(message), &signature, err))
        return false;
    chain->last = hash_in_hex(signature);
    return true;
}

void sigv4_chain_free(struct sigv4_chain *chain) {
    hmac_free(&chain->hmac);
    OPENSSL_cleanse(&chain->key, sizeof chain->key);
}
