/* Reads a request's target and headers. */
#pragma once

#include "proxy/fetch/session.h"
#include "proxy/front/request.h"

/* Fills in everything from `is_head` to `headers`. */
bool request_parse(struct request *request, struct err *err);

/* Whether the Host header names this machine, or a configured domain. */
bool request_has_own_host(const struct request *request);

/* Every header, names in lower case; copied on first use. Check the arena afterwards. */
const struct params *request_headers(struct request *request);

/* The request as auth sees it. Check the arena afterwards. */
struct signed_request request_as_signed(struct request *request);

/* Whether a query parameter is part of a presigned URL's signature. */
bool is_signature_parameter(struct bytes name);

/* Sets up a session that reads for this request: its scope, version, private headers, and `gap`
 * and `max-span` from `params`. Call session_free() even after a failure. */
bool request_open_session(struct request *request, const struct params *params,
                          struct session *session, struct err *err);

/* The origin request that passes this one on: the client's own signature is left out. It lives in
 * the request's arena; check that afterwards. */
struct origin_request request_passed_on(struct request *request);
