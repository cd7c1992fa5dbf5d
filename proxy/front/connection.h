/* A client's connection. It lives on its front's loop. */
#pragma once

#include <microhttpd.h>

#include "proxy/front/request.h"
#include "proxy/http/address.h"

struct connection {
    struct link link;
    struct watch hang_up; /* A suspended connection would not notice one by itself. */
    struct front *front;
    struct request *request;
    /* libmicrohttpd's own timeout restarts with every byte, so a dripping client escapes it. */
    struct timer deadline_timer;
    uint64_t deadline; /* For the head, or the next part of the body; 0 while it owes nothing. */
    size_t body_since_deadline;
    bool has_hung_up;
    struct address_text address;
};

struct connection *
connection_of(struct MHD_Connection *handle); /* NULL if there was no memory for it. */

/* For MHD_OPTION_NOTIFY_CONNECTION, with the front as context. */
void connection_notice(void *context, struct MHD_Connection *handle, void **slot,
                       enum MHD_ConnectionNotificationCode code);

/* Gives the client the whole timeout, from now, to send what it owes. */
void connection_expect_more(struct connection *connection);

/* Parks the connection until request_wake(). Only inside a callback of libmicrohttpd. */
void connection_suspend(struct request *request);

/* From now on a request that has to wait is ended instead. */
void connection_give_up(struct connection *connection);
