/* The response to a GET or HEAD of an object whose version is known, real or virtual. */
#pragma once

#include "proxy/fetch/version.h"
#include "proxy/front/parts.h"
#include "proxy/front/request.h"

/* Sends an error about an object of this size. */
void object_refuse(struct request *request, const struct err *err, uint64_t size);

/* Sends whatever needs none of the object's bytes: 304, 412, 416, or the answer to a HEAD.
 * Otherwise it returns false, having resolved the parts. */
bool object_respond_without_bytes(struct request *request, const struct version *version,
                                  const struct byte_ranges *asked, struct parts *parts);

/* Begins the response, with its headers, and returns the status to send it with. The body comes
 * straight from `window` if that has it in one piece, and otherwise from the handler's `read`. */
unsigned object_begin_response(struct request *request, const struct version *version,
                               const struct byte_ranges *asked, struct parts *parts,
                               const struct extents *window);
