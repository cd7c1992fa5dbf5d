#include "proxy/front/connection.h"

#include <sys/epoll.h>

#include "base/units.h"
#include "proxy/front/response.h"

#define AFTER_HANG_UP (100 * MILLISECOND)

#define IDLE_COST (CONNECTION_MEMORY + 4 * KIB)

/* Idle connections may have this much outside --memory-limit, and an eighth of that limit. */
#define FREE_IDLE_MEMORY (16 * MIB)

/* One run may leave bytes in GnuTLS for the next, so a handshake is given a few. */
enum { QUIET_RUNS = 3 };

struct connection *connection_of(struct MHD_Connection *handle) {
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static bool has_input(const struct connection *connection) {
    char byte;
    return recv(connection->hang_up.fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) >= 0;
}

static uint64_t idle_count_within(const struct front *front, uint64_t memory) {
    return memory / IDLE_COST / front->proxy->front_count;
}

void connection_set_busy(struct connection *connection) {
    struct front *front = connection->front;
    link_remove(&connection->among_handshakes);
    if (!link_is_listed(&connection->among_idle))
        return;
    link_remove(&connection->among_idle);
    if (front->idle_count-- > front->uncharged_idle)
        budget_give(&front->proxy->fetch->budget, IDLE_COST);
}

void connections_close_oldest_idle(struct front *front, uint64_t least_idle) {
    if (list_is_empty(&front->idle_connections))
        return;
    struct connection *oldest =
        CONTAINER_OF(front->idle_connections.next, struct connection, among_idle);
    if (oldest->idle_since + least_idle > loop_now(front->loop))
        return;
    connection_set_busy(oldest);
    if (!has_input(oldest))
        shutdown(oldest->hang_up.fd, SHUT_RDWR);
}

void connection_set_idle(struct connection *connection) {
    struct front *front = connection->front;
    connection->idle_since = loop_now(front->loop);
    list_append(&front->idle_connections, &connection->among_idle);
    if (++front->idle_count > front->uncharged_idle)
        budget_force(&front->proxy->fetch->budget, IDLE_COST);
    if (front->idle_count > front->most_idle)
        connections_close_oldest_idle(front, 0);
}

void connections_init(struct front *front) {
    list_init(&front->open_connections);
    list_init(&front->idle_connections);
    list_init(&front->handshakes);
    front->uncharged_idle = idle_count_within(front, FREE_IDLE_MEMORY);
    front->most_idle =
        idle_count_within(front, FREE_IDLE_MEMORY + front->proxy->fetch->budget.limit / 8) + 1;
}

void connections_park_silent_handshakes(struct front *front) {
    list_each (link, &front->handshakes) {
        struct connection *connection = CONTAINER_OF(link, struct connection, among_handshakes);
        connection->quiet_runs = has_input(connection) ? 0 : connection->quiet_runs + 1;
        if (connection->quiet_runs < QUIET_RUNS || connection->has_hung_up ||
            !loop_watch(front->loop, &connection->hang_up, EPOLLIN | EPOLLRDHUP | EPOLLONESHOT))
            continue;
        link_remove(link);
        connection->is_parked = true;
        MHD_suspend_connection(connection->handle);
    }
}

static void unpark(struct connection *connection) {
    struct front *front = connection->front;
    if (!connection->is_parked)
        return;
    connection->is_parked = false;
    connection->quiet_runs = 0;
    list_append(&front->handshakes, &connection->among_handshakes);
    loop_watch(front->loop, &connection->hang_up, EPOLLRDHUP | EPOLLONESHOT);
    MHD_resume_connection(connection->handle);
    timer_set(front->loop, &front->daemon_timer, 0);
}

void connection_give_up(struct connection *connection) {
    connection->has_hung_up = true;
    unpark(connection);
    if (connection->request && connection->request->is_suspended) {
        connection->request->is_broken = true;
        request_wake(connection->request);
    }
}

static void on_hang_up(struct watch *watch, uint32_t events) {
    struct connection *connection = CONTAINER_OF(watch, struct connection, hang_up);
    if (events == EPOLLIN) {
        unpark(connection);
        return;
    }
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
    connection->handle = handle;
    if (front->proxy->tls_key)
        list_append(&front->handshakes, &connection->among_handshakes);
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
        connection_set_busy(connection);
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
