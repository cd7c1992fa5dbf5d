/* A client's connection. It lives on its front's loop. */
#pragma once

#include <microhttpd.h>

#include "proxy/front/request.h"
#include "proxy/http/address.h"

struct peer {
    struct link link;
    struct watch hang_up; /* A suspended connection would not notice one by itself. */
    struct request *request;
    bool has_hung_up;
    struct address_text address;
};

struct peer *peer_of(struct MHD_Connection *connection); /* NULL if there was no memory for it. */

/* For MHD_OPTION_NOTIFY_CONNECTION, with the front as context. */
void peer_notice(void *context, struct MHD_Connection *connection, void **slot,
                 enum MHD_ConnectionNotificationCode code);

/* Parks the connection until request_wake(). Only inside a callback of libmicrohttpd. */
void peer_suspend(struct request *request);

/* From now on a request that has to wait is ended instead. */
void peer_give_up(struct peer *peer);
