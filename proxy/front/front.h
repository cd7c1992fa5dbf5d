/* One event loop's HTTP server: a libmicrohttpd daemon that the loop drives. */
#pragma once

#include <sys/socket.h>

#include "base/clock.h"
#include "proxy/auth/clients.h"
#include "proxy/proxy.h"

struct front {
    struct proxy *proxy;
    struct loop *loop;

    /* Any thread may read these. */
    atomic_uint connections, arriving_connections;
    atomic_uint open_bills;

    /* The loop. */
    struct MHD_Daemon *daemon;
    struct watch daemon_events;
    struct timer daemon_timer;
    struct link open_connections;
    struct link idle_connections; /* Served, and with no request now. Oldest first. */
    uint64_t idle_count, uncharged_idle, most_idle;
    struct link handshakes; /* TLS connections that have sent no request yet, and are not parked. */
    struct task make_room;
    struct signer *signer;
    struct clients *clients; /* NULL without a clients file. */
    uint64_t next_id;
    struct timestamp date; /* For the Date header, written once a second. */
    uint64_t date_second;
    bool may_cut_query; /* See query_may_be_cut(). */
};

/* These three wait for the loop, so call them from another thread. */
bool front_open(struct front *front, struct proxy *proxy, struct loop *loop, struct err *err);
void front_set_clients(struct front *front, struct clients *clients);
void front_close(struct front *front); /* Hangs up on everyone. Accepts one that is zeroed. */

/* Any thread. Takes over an accepted socket. */
void front_adopt(struct front *front, int fd, const struct sockaddr_storage *address,
                 socklen_t address_len);

/* Any thread. Has it close a connection that has been idle for a while, if it has one. */
void front_make_room(struct front *front);
