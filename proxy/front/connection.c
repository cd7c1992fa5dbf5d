#include "proxy/front/connection.h"

#include <sys/epoll.h>

#include "base/units.h"

#define AFTER_HANG_UP (100 * MILLISECOND)

struct connection *connection_of(struct MHD_Connection *handle) {
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

void connection_give_up(struct connection *connection) {
    connection->has_hung_up = true;
    if (connection->request && connection->request->is_suspended) {
        connection->request->is_broken = true;
        request_wake(connection->request);
    }
}

static void on_hang_up(struct watch *watch, uint32_t events) {
    (void)events;
    struct connection *connection = CONTAINER_OF(watch, struct connection, hang_up);
    connection_give_up(connection);
    /* libmicrohttpd takes a short read for a drained socket, and so misses an end that arrived with
     * the last bytes of an unfinished request. It gets a moment to read what is there. */
    if (connection->deadline)
        connection_expect_more(connection);
}

/* The timer is not moved for each request; it looks at the deadline when it fires. */
static void check_deadline(struct timer *timer) {
    struct connection *connection = CONTAINER_OF(timer, struct connection, deadline_timer);
    uint64_t now = loop_now(connection->front->loop);
    if (connection->deadline > now)
        timer_set(connection->front->loop, timer, connection->deadline - now);
    else if (connection->deadline)
        shutdown(connection->hang_up.fd, SHUT_RDWR);
}

void connection_expect_more(struct connection *connection) {
    uint64_t timeout =
        connection->has_hung_up ? AFTER_HANG_UP : connection->front->proxy->config->client_timeout;
    connection->deadline = loop_now(connection->front->loop) + timeout;
    connection->body_since_deadline = 0;
    if (!link_is_listed(&connection->deadline_timer.link) || connection->has_hung_up)
        timer_set(connection->front->loop, &connection->deadline_timer, timeout);
}

static struct connection *connection_new(struct front *front, struct MHD_Connection *handle) {
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection)
        return NULL;
    connection->address = format_address(
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
    connection->hang_up.fd =
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    connection->hang_up.ready = on_hang_up;
    loop_watch(front->loop, &connection->hang_up, EPOLLRDHUP | EPOLLONESHOT);
    connection->front = front;
    connection->deadline_timer.fire = check_deadline;
    connection_expect_more(connection);
    list_append(&front->open_connections, &connection->link);
    atomic_fetch_add_explicit(&front->connections, 1, memory_order_relaxed);
    return connection;
}

void connection_notice(void *context, struct MHD_Connection *handle, void **slot,
                       enum MHD_ConnectionNotificationCode code) {
    struct front *front = context;
    struct connection *connection = *slot;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        *slot = connection_new(front, handle);
    } else if (connection) {
        loop_unwatch(front->loop, &connection->hang_up);
        timer_cancel(&connection->deadline_timer);
        link_remove(&connection->link);
        atomic_fetch_sub_explicit(&front->connections, 1, memory_order_relaxed);
        free(connection);
    }
}

void connection_suspend(struct request *request) {
    struct connection *connection = connection_of(request->connection);
    connection->deadline = 0;
    request->is_suspended = true;
    MHD_suspend_connection(request->connection);
    if (connection->has_hung_up)
        connection_give_up(connection);
}
