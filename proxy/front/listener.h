/* A listening socket. */
#pragma once

#include "proxy/front/front.h"

struct bound_socket {
    int fd; /* -1 until it is bound. */
    struct sockaddr_storage address;
    char authority[64]; /* HOST:PORT, with the real port. */
};

/* Binds HOST:PORT, which `flag` gave, and listens. With a `remedy_if_public`, only on loopback. */
bool bind_socket(struct bound_socket *bound, const char *flag, const char *host_and_port,
                 const char *remedy_if_public, struct err *err);

/* Whether connecting to this http(s) URL would reach the socket. */
bool bound_socket_is_at(const struct bound_socket *bound, const char *url);

/* Accepts on one loop and deals the connections to the fronts in turn, which spreads a few
 * long-lived ones more evenly than the kernel would. */
struct listener {
    struct watch watch;
    struct timer pause;
    struct front *fronts;
    unsigned front_count, next_front;
    uint64_t most_connections; /* Beyond these, clients wait in the backlog. */
    bool has_warned;
};

/* Both wait for the first front's loop. The listener owns the socket. */
bool listener_start(struct listener *listener, int fd, struct front *fronts, unsigned count,
                    uint64_t most_connections, struct err *err);
void listener_stop(struct listener *listener); /* Accepts one that is zeroed. */
