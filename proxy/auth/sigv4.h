/* AWS Signature Version 4 for S3. libcurl's own signer misencodes paths and queries in the
 * versions that distributions ship, and cannot verify. */
#pragma once

#include "base/params.h"
#include "base/shared.h"
#include "base/text.h"

#define SIGV4_EMPTY_PAYLOAD "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
#define SIGV4_UNSIGNED_PAYLOAD "UNSIGNED-PAYLOAD"

struct credentials {
    struct shared shared;
    const char *key_id;
    const char *secret;
    const char *token; /* NULL unless they are temporary. */
};

struct signer; /* Reused hash contexts and derived keys. One thread at a time. */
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
};

/* Appends the value of the Authorization header. */
bool sigv4_authorization(struct signer *signer, const struct credentials *credentials,
                         const struct signable *request, struct text *out, struct err *err);
