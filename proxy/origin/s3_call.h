/* One signed HTTP request to S3, and its reply. */
#pragma once

#include "proxy/auth/credentials.h"
#include "proxy/origin/curl_driver.h"
#include "proxy/origin/endpoint.h"

/* What one loop needs to make calls. */
struct s3_port {
    /* Set before s3_port_init(). */
    struct endpoint *endpoint;
    struct credential_source *credentials;
    const char *ca_file;
    uint64_t timeout;

    struct curl_driver driver;
    struct signer *signer;
    struct link abandoned; /* Calls that are over, but whose lookup is not. */
};

/* Call s3_port_free() even after a failure, once the loop has stopped. */
bool s3_port_init(struct s3_port *port, struct loop *loop, struct err *err);
void s3_port_free(struct s3_port *port);

struct call *s3_call_start(struct s3_port *port, const struct origin_request *request,
                           struct call_listener *listener, struct err *err);

/* As in struct origin_ops. */
bool s3_call_learn(struct call *base, const struct reply *reply, const struct s3_error *error);
const char *s3_call_advise(struct call *base, const struct s3_error *error);
