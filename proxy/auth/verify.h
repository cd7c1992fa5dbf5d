/* Checks the signature of a client's request, and then its body. */
#pragma once

#include <time.h>

#include "proxy/auth/checksum.h"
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

/* The size of the content, if the headers give it. A body of another size fails. */
bool payload_size(const struct payload *payload, uint64_t *size);

/* The SHA-256 that the client gave for the whole content, or NULL. */
const char *payload_hash(const struct payload *payload);

/* The checksum that follows an aws-chunked body, or NULL. Its value is complete, and has been
 * verified, once payload_finish() succeeds. */
const struct checksum *payload_trailer(const struct payload *payload);

void payload_free(struct payload *payload); /* Accepts NULL. */
