/* Checks the signature of a client's request. Its body is left to payload.h. */
#pragma once

#include <time.h>

#include "proxy/auth/clients.h"
#include "proxy/auth/sigv4.h"

struct signed_request {
    const char *method;
    struct bytes path;            /* Decoded. */
    const struct params *query;   /* Decoded. */
    const struct params *headers; /* All of them, names in lower case. */
    /* Optional: the path and query as sent. curl before 8.9 signs these rather than their
     * canonical form, which is as sound, so such a signature is accepted too. */
    struct bytes target;
};

/* What a request says about its signature, in its Authorization header or its query. It borrows
 * from the request, and none of it has been checked against a secret. */
struct signature_fields {
    bool presigned;
    struct bytes key_id;
    char region[64];
    struct bytes header_names;
    struct bytes signature;
    struct bytes token;
    const char *payload_hash;
    char amz_date[17];
    time_t signed_at;
    uint64_t lifetime; /* Seconds, if presigned. */
};

/* Every failure is a 403. */
bool signature_fields_parse(struct signature_fields *fields, const struct signed_request *request,
                            struct err *err);

#define err_denied(err, code, ...) err_set_s3((err), ERR_DENIED, 403, (code), __VA_ARGS__)

/* The client whose SigV4 signature is in the headers or the query. Otherwise NULL, with S3's
 * status and code in `err`. */
const struct client *verify_request(struct signer *signer, const struct clients *clients,
                                    const struct signed_request *request, time_t now,
                                    struct err *err);
