/* libmicrohttpd runs in its external epoll mode: its own threads stall under some loads, and this
 * way a request, its cache hits and its origin calls share one thread. */
#include "proxy/front/front.h"

#include <sys/epoll.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/units.h"
#include "proxy/front/connection.h"
#include "proxy/front/lifecycle.h"
#include "proxy/front/query_cut.h"
#include "proxy/front/response.h"

enum { MAX_CONNECTIONS = 65536 };

static void run_daemon(struct front *front) {
    MHD_run(front->daemon);
    /* A request that was woken meanwhile has set the timer to fire at once. */
    if (link_is_listed(&front->daemon_timer.link) &&
        front->daemon_timer.due <= loop_now(front->loop))
        return;
    MHD_UNSIGNED_LONG_LONG milliseconds;
    if (MHD_get_timeout(front->daemon, &milliseconds) != MHD_YES)
        return;
    if (milliseconds == 0)
        connections_park_silent_handshakes(front);
    /* An earlier timer may stay: running too soon does no harm. */
    uint64_t delay = min_u64(milliseconds, 3600000) * MILLISECOND;
    if (!link_is_listed(&front->daemon_timer.link) ||
        loop_now(front->loop) + delay < front->daemon_timer.due)
        timer_set(front->loop, &front->daemon_timer, delay);
}

static void on_daemon_events(struct watch *watch, uint32_t events) {
    (void)events;
    struct front *front = CONTAINER_OF(watch, struct front, daemon_events);
    if (front->daemon_timer.due <= loop_now(front->loop))
        timer_cancel(&front->daemon_timer);
    run_daemon(front);
}

static void on_daemon_timer(struct timer *timer) {
    run_daemon(CONTAINER_OF(timer, struct front, daemon_timer));
}

static struct MHD_Daemon *start_daemon(struct front *front) {
    const struct proxy *proxy = front->proxy;
    uint64_t timeout = (proxy->config->client_timeout + SECOND - 1) / SECOND;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, (intptr_t)min_u64(timeout, INT32_MAX), NULL},
        {MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, NULL},
        {proxy->tls_key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, (void *)proxy->tls_key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)proxy->tls_certificate},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME |
                     MHD_USE_TURBO | MHD_USE_SUPPRESS_DATE_NO_CLOCK |
                     (proxy->tls_key ? MHD_USE_TLS : 0);
    /* clang-format off */
    return MHD_start_daemon(flags, 0, NULL, NULL, lifecycle_continue, front,
                            MHD_OPTION_URI_LOG_CALLBACK, lifecycle_begin, front,
                            MHD_OPTION_NOTIFY_COMPLETED, lifecycle_end, front,
                            MHD_OPTION_NOTIFY_CONNECTION, connection_notice, front,
                            MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    /* clang-format on */
}

static void watch_daemon(void *argument) {
    struct front *front = argument;
    loop_watch(front->loop, &front->daemon_events, EPOLLIN);
}

/* One that was served a moment ago is likely to be sending its next request. */
static void make_room(struct task *task) {
    connections_close_oldest_idle(CONTAINER_OF(task, struct front, make_room), SECOND);
}

void front_make_room(struct front *front) {
    loop_post(front->loop, &front->make_room);
}

bool front_open(struct front *front, struct proxy *proxy, struct loop *loop, struct err *err) {
    *front = (struct front){.proxy = proxy,
                            .loop = loop,
                            .daemon_events.ready = on_daemon_events,
                            .daemon_timer.fire = on_daemon_timer,
                            .make_room.run = make_room,
                            .signer = signer_new(err),
                            .may_cut_query = query_may_be_cut()};
    connections_init(front);
    if (!front->signer)
        return false;
    if (getrandom(&front->next_id, sizeof front->next_id, 0) < 0)
        return err_set(err, ERR_SYSTEM, "no random numbers: %m");
    front->daemon = start_daemon(front);
    if (!front->daemon && proxy->tls_key)
        return err_set(err, ERR_INVALID,
                       "cannot start TLS: --tls-cert and --tls-key must be PEM files of one "
                       "certificate and its unencrypted key");
    if (!front->daemon)
        return err_set(err, ERR_SYSTEM, "cannot start the HTTP server");
    front->daemon_events.fd =
        MHD_get_daemon_info(front->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    loop_call(loop, watch_daemon, front);
    return front->daemon_events.is_added || err_set(err, ERR_SYSTEM, "cannot watch the server");
}

struct clients_change {
    struct front *front;
    struct clients *clients;
};

static void change_clients(void *argument) {
    struct clients_change *change = argument;
    if (change->front->clients)
        shared_release(&change->front->clients->shared);
    change->front->clients = (struct clients *)shared_retain(&change->clients->shared);
}

void front_set_clients(struct front *front, struct clients *clients) {
    loop_call(front->loop, change_clients, &(struct clients_change){front, clients});
}

static void close_on_loop(void *argument) {
    struct front *front = argument;
    if (front->daemon) {
        /* A daemon must not stop while any connection is suspended. */
        list_each (link, &front->open_connections)
            connection_give_up(CONTAINER_OF(link, struct connection, link));
        /* Those that are woken or arrive meanwhile may be suspended and woken once more. */
        do {
            timer_cancel(&front->daemon_timer);
            MHD_run(front->daemon);
        } while (link_is_listed(&front->daemon_timer.link));
        loop_unwatch(front->loop, &front->daemon_events);
        MHD_stop_daemon(front->daemon);
        front->daemon = NULL;
    }
    timer_cancel(&front->daemon_timer);
    signer_free(front->signer);
    if (front->clients)
        shared_release(&front->clients->shared);
}

void front_close(struct front *front) {
    if (front->loop)
        loop_call(front->loop, close_on_loop, front);
}

struct arrival {
    struct task task;
    struct front *front;
    int fd;
    struct sockaddr_storage address;
    socklen_t address_len;
};

static void add_connection(struct task *task) {
    struct arrival *arrival = CONTAINER_OF(task, struct arrival, task);
    struct front *front = arrival->front;
    if (front->daemon) {
        /* It closes the socket if it fails. */
        MHD_add_connection(front->daemon, arrival->fd, (struct sockaddr *)&arrival->address,
                           arrival->address_len);
        timer_set(front->loop, &front->daemon_timer, 0);
    } else {
        close(arrival->fd);
    }
    atomic_fetch_sub_explicit(&front->arriving_connections, 1, memory_order_relaxed);
    free(arrival);
}

void front_adopt(struct front *front, int fd, const struct sockaddr_storage *address,
                 socklen_t address_len) {
    struct arrival *arrival = malloc(sizeof *arrival);
    if (!arrival) {
        close(fd);
        return;
    }
    *arrival = (struct arrival){{.run = add_connection}, front, fd, *address, address_len};
    atomic_fetch_add_explicit(&front->arriving_connections, 1, memory_order_relaxed);
    loop_post(front->loop, &arrival->task);
}
