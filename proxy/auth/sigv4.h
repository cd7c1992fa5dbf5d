/* AWS Signature Version 4 for S3. libcurl's own signer misencodes paths and queries in the
 * versions that distributions ship, and cannot verify. */
#pragma once

#include "base/params.h"
#include "base/text.h"
#include "proxy/auth/credentials.h"
#include "proxy/auth/sha256.h"

#define SIGV4_ALGORITHM "AWS4-HMAC-SHA256"
#define SIGV4_EMPTY_PAYLOAD "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
#define SIGV4_UNSIGNED_PAYLOAD "UNSIGNED-PAYLOAD"
#define SIGV4_UNSIGNED_CHUNKS "STREAMING-UNSIGNED-PAYLOAD-TRAILER"

struct signer; /* Reused buffers and derived keys. One thread at a time. */
struct signer *signer_new(struct err *err);
void signer_free(struct signer *signer); /* Accepts NULL. */

struct signable {
    const char *method;
    struct bytes path;            /* Decoded. */
    const struct params *query;   /* Decoded, in any order. */
    const struct params *headers; /* The ones to sign, names in lower case, in any order. */
    const char *payload_hash;
    const char *amz_date;
    const char *region;
    const char *service; /* NULL for S3. */
    struct bytes target; /* If not empty, signed as it stands in place of `path` and `query`. */
};

/* Appends the value of the Authorization header. */
bool sigv4_authorization(struct signer *signer, const struct credentials *credentials,
                         const struct signable *request, struct text *out, struct err *err);

/* The signature alone. A query's own X-Amz-Signature is left out of it. */
bool sigv4_signature(struct signer *signer, const char *secret, const struct signable *request,
                     struct hex_digest *signature, struct err *err);

/* The signatures of an aws-chunked body, each of which signs the one before. It holds a copy of
 * the signing key, so it outlives the signer and may move to another thread. */
struct sigv4_chain {
    struct hmac hmac;
    struct hash key;
    char time_and_scope[160];
    struct hex_digest last;
};

enum sigv4_link { SIGV4_CHUNK, SIGV4_TRAILER };

/* Takes the time and region of `request`. `seed` is its signature. */
bool sigv4_chain_start(struct sigv4_chain *chain, const char *secret,
                       const struct signable *request, struct bytes seed, struct err *err);

/* Replaces `last` with the signature of the next link, whose content has this hash. */
bool sigv4_chain_extend(struct sigv4_chain *chain, enum sigv4_link link, struct hash hash,
                        struct err *err);

void sigv4_chain_free(struct sigv4_chain *chain); /* Accepts one that is still zeroed. */
