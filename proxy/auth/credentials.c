#include "proxy/auth/credentials.h"

#include <openssl/crypto.h>

/* The strings follow the struct in one allocation. */
static void wipe(struct shared *shared) {
    struct credentials *credentials = CONTAINER_OF(shared, struct credentials, shared);
    OPENSSL_cleanse(credentials + 1, shared->cost - sizeof *credentials);
}

static const char *append(char **next, const char *string) {
    const char *copy = *next;
    *next = mempcpy(*next, string, strlen(string) + 1);
    return copy;
}

struct credentials *credentials_new(const char *key_id, const char *secret, const char *token,
                                    struct err *err) {
    size_t size =
        sizeof(struct credentials) + strlen(key_id) + strlen(secret) + bytes_str(token).len + 3;
    struct credentials *credentials = shared_new(size, size, NULL, wipe, err);
    if (!credentials)
        return NULL;
    char *next = (char *)(credentials + 1);
    credentials->key_id = append(&next, key_id);
    credentials->secret = append(&next, secret);
    credentials->token = token && *token ? append(&next, token) : NULL;
    return credentials;
}
