/* Builds a response: begin it, add headers and send it, all without returning to the loop.
 * A failure on the way closes the connection, so there is nothing to check. */
#pragma once

#include "proxy/front/request.h"

/* Room for 32 KiB of request head, its index, and the response's head. */
enum { CONNECTION_MEMORY = 36 * 1024 };

/* Borrows `body` until the handler's end. */
void response_begin(struct request *request, struct bytes body);

/* The body comes from the handler's `read`, through a buffer of at most `step` bytes. With
 * LENGTH_UNKNOWN it is chunked. */
void response_begin_stream(struct request *request, uint64_t length, uint64_t step);

/* For HEAD and 304: the length of a body that is not sent. LENGTH_UNKNOWN states none, and closes
 * the connection. */
void response_begin_bodiless(struct request *request, uint64_t length);

/* Returns the status to send it with. */
unsigned response_begin_error(struct request *request, const struct err *err);

/* For the origin's own error, whose `body` it borrows. The RequestId in it becomes ours, as in the
 * header, and the origin's goes in a header of its own. */
void response_begin_refusal(struct request *request, struct bytes body,
                            const struct params *headers);

void response_header(struct request *request, const char *name, const char *value);

/* Adds those of an origin's reply that are meant for the client. */
void response_relay_headers(struct request *request, const struct params *headers);

/* Adds what the request has cost, and hands the response over. */
void response_send(struct request *request, unsigned status);

/* The same while reading goes on; `planned` more bytes are certain to come from the origin. */
void response_send_early(struct request *request, unsigned status, uint64_t planned);

/* Sends an error, or cuts the connection if the headers are out. */
void response_fail(struct request *request, const struct err *err);
