/* Clients and requests for the tests of proxy/auth, around the examples in AWS's SigV4 guide. */
#pragma once

#include "proxy/auth/verify.h"

/* Documentation values, not live ones. */
#define EXAMPLE_KEY_ID "AKIAIOSFODNN7EXAMPLE"
#define EXAMPLE_SECRET "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"
#define EXAMPLE_DATE "20130524T000000Z"
#define EXAMPLE_TIME 1369353600
#define EXAMPLE_AUTHORIZATION(names, signature)                                                    \
    "AWS4-HMAC-SHA256 Credential=" EXAMPLE_KEY_ID "/20130524/us-east-1/s3/aws4_request, "          \
    "SignedHeaders=" names ", Signature=" signature

/* Loads a clients file with this content. */
struct clients *clients_from(struct bytes content, struct err *err);

struct auth_fixture {
    struct signer *signer;
    struct clients *clients; /* One, "example". */
    struct arena arena;
    struct params query, headers;
    struct signed_request request;
    struct err err;
};

int auth_setup(void **state);
int auth_teardown(void **state);
#define auth_test(function) cmocka_unit_test_setup_teardown(function, auth_setup, auth_teardown)

/* Replaces the request and clears the error. `headers` is lines of "name:value". */
void auth_request(struct auth_fixture *f, const char *method, const char *target,
                  const char *headers);
