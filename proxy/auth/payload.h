/* A request body on its way in: plain or aws-chunked, checked against its signed hash or its
 * chunks' signatures. */
#pragma once

#include "proxy/auth/checksum.h"
#include "proxy/auth/verify.h"

struct payload; /* One thread at a time. */

/* `client` is the one that verify_request() gave, or NULL if signatures are not checked. */
struct payload *payload_new(const struct client *client, const struct signed_request *request,
                            struct err *err);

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
