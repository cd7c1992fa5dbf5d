/* The credentials that keyhole signs with, found as AWS tools find them and kept fresh by a thread
 * of their own. */
#pragma once

#include "base/shared.h"
#include "proxy/http/aws_hosts.h"

/* An AWS access key. It is immutable, so threads may share it. */
struct credentials {
    struct shared shared;
    const char *key_id;
    const char *secret;
    const char *token; /* NULL unless they are temporary. */
};

/* Copies all three; an empty token is none. The last release wipes them. */
struct credentials *credentials_new(const char *key_id, const char *secret, const char *token,
                                    struct err *err);

static inline void credentials_release(struct credentials *credentials) {
    shared_release(credentials ? &credentials->shared : NULL);
}

struct origin_config;
struct credential_source;

/* Blocks until it has the first credentials, or knows that there are none to find. */
struct credential_source *credential_source_open(const struct origin_config *config,
                                                 struct err *err);
void credential_source_close(struct credential_source *source); /* Accepts NULL. */

/* A new reference to the latest, or NULL for unsigned requests. Any thread; never waits. */
struct credentials *credential_source_current(struct credential_source *source);

/* The origin called these expired: look for others soon. Any thread; never waits. */
void credential_source_rejected(struct credential_source *source, const struct credentials *stale);

/* For the start-up line, such as "credentials from the environment". Holds no secret. */
const char *credential_source_describe(const struct credential_source *source);

/* From the flag, the AWS variables or the profile. The region defaults to us-east-1; the endpoint
 * is NULL if none of them names one. */
const char *credential_source_region(const struct credential_source *source);
const char *credential_source_endpoint(const struct credential_source *source);
struct aws_variant credential_source_variant(const struct credential_source *source);

/* Likewise the file of certificate authorities that vouch for the origin, or NULL. */
const char *credential_source_ca_file(const struct credential_source *source);
