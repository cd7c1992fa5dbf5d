/* Checks the signature of a client's request. Its body is left to payload.h. */
#pragma once

#include "proxy/auth/claim.h"
#include "proxy/auth/clients.h"

/* The client whose SigV4 signature is in the headers or the query. Otherwise NULL, with S3's
 * status and code in `err`. */
const struct client *verify_request(struct signer *signer, const struct clients *clients,
                                    const struct signed_request *request, time_t now,
                                    struct err *err);
