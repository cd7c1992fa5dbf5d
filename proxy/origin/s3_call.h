/* One signed HTTP request to S3, and its reply. */
#pragma once

#include "proxy/auth/credentials.h"
#include "proxy/origin/curl_driver.h"
#include "proxy/origin/endpoint.h"

/* What one loop needs to make calls. */
struct s3_port {
    struct curl_driver driver;
    struct signer *signer;
    struct endpoint *endpoint;
    struct credential_source *credentials;
    const char *ca_file;
};

struct call *s3_call_start(struct s3_port *port, const struct origin_request *request,
                           struct call_listener *listener, struct err *err);

/* For curl_driver_init(). */
void s3_call_finished(void *owner, CURLcode result);

/* As in struct origin_ops. */
bool s3_call_learn(struct call *base, const struct reply *reply, const struct s3_error *error);
const char *s3_call_advise(struct call *base, const struct s3_error *error);
