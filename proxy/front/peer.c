#include "proxy/front/peer.h"

#include <sys/epoll.h>

#include "base/units.h"

#define AFTER_HANG_UP (100 * MILLISECOND)

struct peer *peer_of(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

void peer_give_up(struct peer *peer) {
    peer->has_hung_up = true;
    if (peer->request && peer->request->is_suspended) {
        peer->request->is_broken = true;
        request_wake(peer->request);
    }
}

static void on_hang_up(struct watch *watch, uint32_t events) {
    (void)events;
    struct peer *peer = CONTAINER_OF(watch, struct peer, hang_up);
    peer_give_up(peer);
    /* libmicrohttpd takes a short read for a drained socket, and so misses an end that arrived with
     * the last bytes of an unfinished request. It gets a moment to read what is there. */
    if (peer->deadline)
        peer_expect_more(peer);
}

/* The timer is not moved for each request; it looks at the deadline when it fires. */
static void check_deadline(struct timer *timer) {
    struct peer *peer = CONTAINER_OF(timer, struct peer, patience);
    uint64_t now = loop_now(peer->front->loop);
    if (peer->deadline > now)
        timer_set(peer->front->loop, timer, peer->deadline - now);
    else if (peer->deadline)
        shutdown(peer->hang_up.fd, SHUT_RDWR);
}

void peer_expect_more(struct peer *peer) {
    uint64_t timeout =
        peer->has_hung_up ? AFTER_HANG_UP : peer->front->proxy->config->client_timeout;
    peer->deadline = loop_now(peer->front->loop) + timeout;
    peer->body_since_deadline = 0;
    if (!link_is_listed(&peer->patience.link) || peer->has_hung_up)
        timer_set(peer->front->loop, &peer->patience, timeout);
}

static struct peer *peer_new(struct front *front, struct MHD_Connection *connection) {
    struct peer *peer = calloc(1, sizeof *peer);
    if (!peer)
        return NULL;
    peer->address = format_address(
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
    peer->hang_up.fd =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    peer->hang_up.ready = on_hang_up;
    loop_watch(front->loop, &peer->hang_up, EPOLLRDHUP | EPOLLONESHOT);
    peer->front = front;
    peer->patience.fire = check_deadline;
    peer_expect_more(peer);
    list_append(&front->peers, &peer->link);
    atomic_fetch_add_explicit(&front->connections, 1, memory_order_relaxed);
    return peer;
}

void peer_notice(void *context, struct MHD_Connection *connection, void **slot,
                 enum MHD_ConnectionNotificationCode code) {
    struct front *front = context;
    struct peer *peer = *slot;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        *slot = peer_new(front, connection);
    } else if (peer) {
        loop_unwatch(front->loop, &peer->hang_up);
        timer_cancel(&peer->patience);
        link_remove(&peer->link);
        atomic_fetch_sub_explicit(&front->connections, 1, memory_order_relaxed);
        free(peer);
    }
}

void peer_suspend(struct request *request) {
    struct peer *peer = peer_of(request->connection);
    peer->deadline = 0;
    request->is_suspended = true;
    MHD_suspend_connection(request->connection);
    if (peer->has_hung_up)
        peer_give_up(peer);
}
