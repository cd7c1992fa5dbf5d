#include "proxy/front/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/log.h"
#include "base/units.h"
#include "proxy/http/address.h"

enum { ACCEPTS_PER_TURN = 64 };

static struct addrinfo *resolve(struct bytes host, uint64_t port) {
    char name[256], digits[DECIMAL_SIZE];
    snprintf(name, sizeof name, "%.*s", BYTES_ARG(host));
    /* Where a name has both kinds of address, clients mostly try IPv4 first. */
    static const int families[] = {AF_INET, AF_INET6};
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        struct addrinfo *found, hints = {.ai_family = families[i],
                                         .ai_socktype = SOCK_STREAM,
                                         .ai_flags = AI_PASSIVE | AI_NUMERICSERV};
        if (getaddrinfo(host.len ? name : NULL, format_u64(digits, port), &hints, &found) == 0)
            return found;
    }
    return NULL;
}

/* Without SO_REUSEPORT, so that a second keyhole fails instead of taking half the clients. */
static bool listen_at(struct bound_socket *bound, const struct addrinfo *address) {
    const int on = 1;
    socklen_t len = sizeof bound->address;
    bound->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (bound->fd < 0 || setsockopt(bound->fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        setsockopt(bound->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        bind(bound->fd, address->ai_addr, address->ai_addrlen) != 0 ||
        listen(bound->fd, SOMAXCONN) != 0 ||
        getsockname(bound->fd, (struct sockaddr *)&bound->address, &len) != 0)
        return false;
    struct address_text text = format_address((struct sockaddr *)&bound->address);
    snprintf(bound->authority, sizeof bound->authority,
             address->ai_family == AF_INET6 ? "[%s]:%u" : "%s:%u", text.host, text.port);
    return true;
}

bool bind_socket(struct bound_socket *bound, const char *flag, const char *host_and_port,
                 const char *remedy_if_public, struct err *err) {
    struct bytes digits, host = split_host(bytes_str(host_and_port), &digits);
    uint64_t port;
    struct addrinfo *address =
        bytes_to_u64(digits, &port) && port <= UINT16_MAX ? resolve(host, port) : NULL;
    if (!address)
        return err_set(err, ERR_INVALID, "%s: %s is not a HOST:PORT such as 127.0.0.1:7430", flag,
                       quoted(bytes_str(host_and_port)).text);
    if (remedy_if_public && !address_is_loopback(address->ai_addr))
        err_record(err, ERR_INVALID, "%s %s is not loopback, so anyone could read: %s", flag,
                   host_and_port, remedy_if_public);
    else if (!listen_at(bound, address))
        err_record(err, ERR_SYSTEM, "cannot listen on %s (%m): %s %s", host_and_port,
                   errno == EADDRINUSE ? "stop what uses the port, or choose another with"
                                       : "choose another address with",
                   flag);
    freeaddrinfo(address);
    return err->kind == ERR_NONE;
}

bool bound_socket_is_at(const struct bound_socket *bound, const char *url) {
    struct bytes rest = bytes_str(url), digits;
    uint64_t port = bytes_is(bytes_split(&rest, ':'), "https") ? 443 : 80;
    struct bytes host = split_host(bytes_skip(rest, strlen("//")), &digits);
    if (digits.len)
        bytes_to_u64(digits, &port);
    struct address_text own = format_address((const struct sockaddr *)&bound->address);
    if (port != own.port)
        return false;
    if (strcmp(own.host, "0.0.0.0") == 0 || strcmp(own.host, "::") == 0)
        return host_is_loopback(host) || bytes_is(host, own.host);
    return bytes_is(host, own.host) ||
           (bytes_is_nocase(host, "localhost") &&
            (!strcmp(own.host, "127.0.0.1") || !strcmp(own.host, "::1")));
}

static struct loop *loop_of(const struct listener *listener) {
    return listener->fronts[0].loop;
}

static void watch_socket(void *argument) {
    struct listener *listener = argument;
    loop_watch(loop_of(listener), &listener->watch, EPOLLIN);
}

static void end_pause(struct timer *timer) {
    struct listener *listener = CONTAINER_OF(timer, struct listener, pause);
    atomic_store_explicit(&listener->fronts->proxy->is_crowded, false, memory_order_relaxed);
    watch_socket(listener);
}

static bool is_full(const struct listener *listener) {
    uint64_t count = 0;
    for (unsigned i = 0; i < listener->front_count; i++)
        count += atomic_load(&listener->fronts[i].arriving_connections) +
                 atomic_load(&listener->fronts[i].connections);
    return count >= listener->most_connections;
}

/* The socket stays readable, so going on would spin. Meanwhile idle connections are closed, and so
 * are others as they are answered, so that those who wait get their turn. */
static void pause_for_room(struct listener *listener) {
    if (!listener->has_warned)
        log_line("short of file descriptors, so new clients wait to be accepted: raise the limit "
                 "on open files");
    listener->has_warned = true;
    atomic_store_explicit(&listener->fronts->proxy->is_crowded, true, memory_order_relaxed);
    for (unsigned i = 0; i < listener->front_count; i++)
        front_make_room(&listener->fronts[i]);
    loop_unwatch(loop_of(listener), &listener->watch);
    timer_set(loop_of(listener), &listener->pause, 10 * MILLISECOND);
}

/* False once nobody is waiting, or accepting has to pause. */
static bool accept_one(struct listener *listener) {
    struct sockaddr_storage address;
    socklen_t len = sizeof address;
    int fd = accept4(listener->watch.fd, (struct sockaddr *)&address, &len,
                     SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
        front_adopt(&listener->fronts[listener->next_front], fd, &address, len);
        listener->next_front = (listener->next_front + 1) % listener->front_count;
    } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
        pause_for_room(listener);
    }
    return fd >= 0;
}

static void on_ready(struct watch *watch, uint32_t events) {
    (void)events;
    struct listener *listener = CONTAINER_OF(watch, struct listener, watch);
    if (is_full(listener)) {
        pause_for_room(listener);
        return;
    }
    for (int i = 0; i < ACCEPTS_PER_TURN && !is_full(listener) && accept_one(listener); i++)
        continue;
}

bool listener_start(struct listener *listener, int fd, struct front *fronts, unsigned count,
                    uint64_t most_connections, struct err *err) {
    *listener = (struct listener){.watch = {.fd = fd, .ready = on_ready},
                                  .pause.fire = end_pause,
                                  .fronts = fronts,
                                  .front_count = count,
                                  .most_connections = most_connections};
    loop_call(loop_of(listener), watch_socket, listener);
    return listener->watch.is_added || err_set(err, ERR_SYSTEM, "cannot watch the listener");
}

/* Those who have connected already are served, not reset. */
static void close_socket(void *argument) {
    struct listener *listener = argument;
    for (int i = 0; i < SOMAXCONN && !is_full(listener) && accept_one(listener); i++)
        continue;
    timer_cancel(&listener->pause);
    loop_unwatch(loop_of(listener), &listener->watch);
    close(listener->watch.fd);
}

void listener_stop(struct listener *listener) {
    if (listener->fronts)
        loop_call(loop_of(listener), close_socket, listener);
}
