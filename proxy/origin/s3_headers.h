/* The signed request headers of a call, in libcurl's form. */
#pragma once

#include <curl/curl.h>

#include "proxy/auth/sigv4.h"
#include "proxy/origin/endpoint.h"

/* The list lives in `arena`. With NULL credentials the request goes unsigned. */
struct curl_slist *s3_headers_build(const struct origin_request *request,
                                    const struct address *address, struct signer *signer,
                                    const struct credentials *credentials, struct arena *arena,
                                    struct err *err);
