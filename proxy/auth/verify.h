/* Checks the signature of a client's request, and then its body. */
#pragma once

#include <time.h>

#include "proxy/auth/clients.h"
#include "proxy/auth/sigv4.h"

struct signed_request {
    const char *method;
    struct bytes path;            /* Decoded. */
    const struct params *query;   /* Decoded. */
    const struct params *headers; /* All of them, names in lower case. */
};

/* The client whose SigV4 signature is in the headers or the query. Otherwise NULL, with S3's
 * status and code in `err`. */
const struct client *verify_request(struct signer *signer, const struct clients *clients,
                                    const struct signed_request *request, time_t now,
                                    struct err *err);

/* A request body on its way in: plain or aws-chunked, checked against its signed hash or its
 * chunks' signatures. One thread at a time. */
struct payload;

/* `client` is the one that verify_request() gave, or NULL if signatures are not checked. */
struct payload *payload_new(struct signer *signer, const struct client *client,
                            const struct signed_request *request, struct err *err);

/* Appends the content of the next wire bytes. It is not to be trusted until payload_finish(). */
bool payload_feed(struct payload *payload, struct bytes wire, struct text *out, struct err *err);
bool payload_finish(struct payload *payload, struct err *err);
void payload_free(struct payload *payload); /* Accepts NULL. */
