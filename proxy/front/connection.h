/* A client's connection. It lives on its front's loop. */
#pragma once

#include <microhttpd.h>

#include "proxy/front/request.h"
#include "proxy/http/address.h"

struct connection {
    struct link link;
    struct watch hang_up; /* A suspended connection would not notice one by itself. */
    struct front *front;
    struct MHD_Connection *handle;
    struct request *request;
    /* libmicrohttpd's own timeout restarts with every byte, so a dripping client escapes it. */
    struct timer deadline_timer;
    uint64_t deadline; /* For the head, or the next part of the body; 0 while it owes nothing. */
    size_t body_since_deadline;
    bool has_hung_up;
    struct link among_idle;
    uint64_t idle_since;
    struct link among_handshakes;
    unsigned quiet_runs; /* Of the daemon, in which its handshake had nothing to read. */
    bool is_parked;
    struct address_text address;
};

struct connection *
connection_of(struct MHD_Connection *handle); /* NULL if there was no memory for it. */

void connections_init(struct front *front); /* Its lists and limits. */

/* For MHD_OPTION_NOTIFY_CONNECTION, with the front as context. */
void connection_notice(void *context, struct MHD_Connection *handle, void **slot,
                       enum MHD_ConnectionNotificationCode code);

/* A request has begun on it, or has ended. An idle connection still has its buffers, so when there
 * are too many, the oldest is closed. */
void connection_set_busy(struct connection *connection);
void connection_set_idle(struct connection *connection);

/* Closes the oldest idle connection, if it has been idle for at least this long. */
void connections_close_oldest_idle(struct front *front, uint64_t least_idle);

/* libmicrohttpd takes a TLS handshake that waits for its client for work that is ready, and would
 * have the loop spin. Call this after each run that left work ready: such connections are then
 * suspended until their sockets have something to read. */
void connections_park_silent_handshakes(struct front *front);

/* Gives the client the whole timeout, from now, to send what it owes. */
void connection_expect_more(struct connection *connection);

/* Parks the connection until request_wake(). Only inside a callback of libmicrohttpd. */
void connection_suspend(struct request *request);

/* From now on a request that has to wait is ended instead. */
void connection_give_up(struct connection *connection);
