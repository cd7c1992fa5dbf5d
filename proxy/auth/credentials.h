/* An AWS access key. Immutable, so threads may share it. */
#pragma once

#include "base/shared.h"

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
