#include "proxy/origin/curl_driver.h"

#include <sys/epoll.h>
#include <unistd.h>

#include "base/units.h"

enum { MAX_IDLE_CONNECTIONS = 1024, MAX_SPARE_HANDLES = 256 };

/* libcurl loses interest in a connection after each call and at each pause, and regains it a moment
 * later. So a connection stays watched until it has an event that nobody wants, or is closed. */
struct curl_socket {
    struct watch watch;
    uint32_t watched; /* The epoll events of `watch`. */
    struct curl_driver *driver;
    struct running_handle *user; /* May be NULL. */
    int wanted;                  /* CURL_POLL_ bits. */
    bool is_connection;          /* Any other is libcurl's own, and is closed without a word. */
};

static struct running_handle *handle_of_easy(CURL *easy) {
    void *handle = NULL;
    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &handle);
    return handle;
}

static void act(struct curl_driver *driver, curl_socket_t fd, int events) {
    int running, queued;
    curl_multi_socket_action(driver->multi, fd, events, &running);
    for (CURLMsg *message; (message = curl_multi_info_read(driver->multi, &queued));) {
        struct running_handle *handle = handle_of_easy(message->easy_handle);
        if (message->msg == CURLMSG_DONE)
            handle->finished(handle, message->data.result);
    }
}

static uint32_t wanted_events(const struct curl_socket *socket) {
    bool reads = socket->wanted & CURL_POLL_IN && !(socket->user && socket->user->is_muted);
    return (reads ? EPOLLIN : 0) | (socket->wanted & CURL_POLL_OUT ? EPOLLOUT : 0);
}

static void watch_socket(struct curl_socket *socket) {
    uint32_t events = wanted_events(socket);
    if (events && events != socket->watched &&
        loop_watch(socket->driver->loop, &socket->watch, events))
        socket->watched = events;
}

static void on_ready(struct watch *watch, uint32_t events) {
    struct curl_socket *socket = CONTAINER_OF(watch, struct curl_socket, watch);
    if (!wanted_events(socket)) {
        loop_unwatch(socket->driver->loop, watch);
        socket->watched = 0;
        return;
    }
    int readable = events & (EPOLLIN | EPOLLHUP) ? CURL_CSELECT_IN : 0;
    int writable = events & EPOLLOUT ? CURL_CSELECT_OUT : 0;
    int broken = events & EPOLLERR ? CURL_CSELECT_ERR : 0;
    act(socket->driver, watch->fd, readable | writable | broken);
}

static void on_timer(struct timer *timer) {
    act(CONTAINER_OF(timer, struct curl_driver, timer), CURL_SOCKET_TIMEOUT, 0);
}

static void detach_user(struct curl_socket *socket) {
    if (socket && socket->user) {
        socket->user->socket = NULL;
        socket->user = NULL;
    }
}

static struct curl_socket *find_socket(const struct curl_driver *driver, curl_socket_t fd) {
    return (size_t)fd < driver->sockets.count ? driver->sockets.items[fd] : NULL;
}

static void drop_socket(struct curl_socket *socket) {
    if (!socket)
        return;
    detach_user(socket);
    loop_unwatch(socket->driver->loop, &socket->watch);
    socket->driver->sockets.items[socket->watch.fd] = NULL;
    free(socket);
}

static struct curl_socket *add_socket(struct curl_driver *driver, curl_socket_t fd) {
    while (driver->sockets.count <= (size_t)fd)
        if (!array_push(&driver->sockets, NULL))
            return NULL;
    drop_socket(driver->sockets.items[fd]);
    struct curl_socket *socket = driver->sockets.items[fd] = malloc(sizeof *socket);
    if (socket)
        *socket = (struct curl_socket){.watch = {.fd = fd, .ready = on_ready}, .driver = driver};
    return socket;
}

curl_socket_t curl_driver_open_socket(struct curl_driver *driver, const struct curl_sockaddr *to) {
    curl_socket_t fd = socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
    struct curl_socket *added = fd == CURL_SOCKET_BAD ? NULL : add_socket(driver, fd);
    if (added)
        added->is_connection = true;
    return fd;
}

static int close_socket(void *driver, curl_socket_t fd) {
    drop_socket(find_socket(driver, fd));
    return close(fd);
}

/* An error from here would abort every transfer of the loop. A socket that cannot be watched
 * only stalls its own, which then times out. */
static int follow_socket(CURL *easy, curl_socket_t fd, int what, void *driver, void *assigned) {
    (void)assigned;
    struct curl_socket *socket = find_socket(driver, fd);
    if (what == CURL_POLL_REMOVE) {
        detach_user(socket);
        if (socket && socket->is_connection)
            socket->wanted = CURL_POLL_NONE;
        else
            drop_socket(socket);
        return 0;
    }
    if (!socket && !(socket = add_socket(driver, fd)))
        return 0;
    detach_user(socket);
    socket->user = easy ? handle_of_easy(easy) : NULL;
    if (socket->user) {
        detach_user(socket->user->socket);
        socket->user->socket = socket;
    }
    socket->wanted = what;
    watch_socket(socket);
    return 0;
}

static int follow_timer(CURLM *multi, long milliseconds, void *context) {
    (void)multi;
    struct curl_driver *driver = context;
    if (milliseconds < 0)
        timer_cancel(&driver->timer);
    else
        timer_set(driver->loop, &driver->timer, (uint64_t)milliseconds * MILLISECOND);
    return 0;
}

bool curl_driver_init(struct curl_driver *driver, struct loop *loop, struct err *err) {
    *driver =
        (struct curl_driver){.loop = loop, .multi = curl_multi_init(), .timer.fire = on_timer};
    /* Before 8.12 each handle would keep TLS sessions to itself, and a burst resume none. */
    if (!driver->multi || !(driver->tls_sessions = curl_share_init()) ||
        curl_share_setopt(driver->tls_sessions, CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION))
        return err_no_memory(err);
    curl_multi_setopt(driver->multi, CURLMOPT_SOCKETFUNCTION, follow_socket);
    curl_multi_setopt(driver->multi, CURLMOPT_SOCKETDATA, driver);
    curl_multi_setopt(driver->multi, CURLMOPT_TIMERFUNCTION, follow_timer);
    curl_multi_setopt(driver->multi, CURLMOPT_TIMERDATA, driver);
    curl_multi_setopt(driver->multi, CURLMOPT_MAXCONNECTS, (long)MAX_IDLE_CONNECTIONS);
    return true;
}

void curl_driver_free(struct curl_driver *driver) {
    if (!driver->multi)
        return;
    for (size_t i = 0; i < driver->spare.count; i++)
        curl_easy_cleanup(driver->spare.items[i]);
    array_free(&driver->spare);
    curl_multi_cleanup(driver->multi);
    curl_share_cleanup(driver->tls_sessions);
    timer_cancel(&driver->timer);
    for (size_t fd = 0; fd < driver->sockets.count; fd++)
        drop_socket(driver->sockets.items[fd]);
    array_free(&driver->sockets);
}

CURL *curl_driver_take_spare(struct curl_driver *driver) {
    return driver->spare.count ? driver->spare.items[--driver->spare.count] : NULL;
}

bool curl_driver_start(struct curl_driver *driver, struct running_handle *handle) {
    curl_easy_setopt(handle->easy, CURLOPT_PRIVATE, handle);
    curl_easy_setopt(handle->easy, CURLOPT_CLOSESOCKETFUNCTION, close_socket);
    curl_easy_setopt(handle->easy, CURLOPT_CLOSESOCKETDATA, driver);
    return curl_multi_add_handle(driver->multi, handle->easy) == CURLM_OK;
}

void curl_driver_stop(struct curl_driver *driver, struct running_handle *handle) {
    curl_multi_remove_handle(driver->multi, handle->easy);
    curl_easy_setopt(handle->easy, CURLOPT_PRIVATE, NULL);
    detach_user(handle->socket);
}

void curl_driver_retire(struct curl_driver *driver, struct running_handle *handle) {
    curl_driver_stop(driver, handle);
    if (driver->spare.count == MAX_SPARE_HANDLES || !array_push(&driver->spare, handle->easy))
        curl_easy_cleanup(handle->easy);
    handle->easy = NULL;
}

void curl_driver_poll(struct running_handle *handle) {
    struct curl_socket *socket = handle->socket;
    if (socket && wanted_events(socket) & EPOLLIN)
        act(socket->driver, socket->watch.fd, CURL_CSELECT_IN);
}

void curl_driver_mute(struct running_handle *handle, bool is_muted) {
    handle->is_muted = is_muted;
    if (handle->socket)
        watch_socket(handle->socket);
}
