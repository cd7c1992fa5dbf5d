#include "proxy/origin/curl_driver.h"

#include <sys/epoll.h>

#include "base/units.h"

enum { MAX_IDLE_CONNECTIONS = 1024, MAX_SPARE_HANDLES = 256 };

struct curl_socket {
    struct watch watch;
    struct link link;
    struct curl_driver *driver;
    struct running_handle *user; /* May be NULL. */
    int wanted;                  /* CURL_POLL_ bits. */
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

static void on_ready(struct watch *watch, uint32_t events) {
    int readable = events & (EPOLLIN | EPOLLHUP) ? CURL_CSELECT_IN : 0;
    int writable = events & EPOLLOUT ? CURL_CSELECT_OUT : 0;
    int broken = events & EPOLLERR ? CURL_CSELECT_ERR : 0;
    act(CONTAINER_OF(watch, struct curl_socket, watch)->driver, watch->fd,
        readable | writable | broken);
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

static void watch_socket(struct curl_socket *socket) {
    bool reads = socket->wanted & CURL_POLL_IN && !(socket->user && socket->user->is_muted);
    uint32_t events = (reads ? EPOLLIN : 0) | (socket->wanted & CURL_POLL_OUT ? EPOLLOUT : 0);
    if (events)
        loop_watch(socket->driver->loop, &socket->watch, events);
    else
        loop_unwatch(socket->driver->loop, &socket->watch);
}

static void drop_socket(struct curl_socket *socket) {
    detach_user(socket);
    loop_unwatch(socket->driver->loop, &socket->watch);
    link_remove(&socket->link);
    free(socket);
}

static struct curl_socket *add_socket(struct curl_driver *driver, curl_socket_t fd) {
    struct curl_socket *socket = malloc(sizeof *socket);
    if (socket) {
        *socket = (struct curl_socket){.watch = {.fd = fd, .ready = on_ready}, .driver = driver};
        list_append(&driver->sockets, &socket->link);
        curl_multi_assign(driver->multi, fd, socket);
    }
    return socket;
}

/* An error from here would abort every transfer of the loop. A socket that cannot be watched
 * only stalls its own, which then times out. */
static int follow_socket(CURL *easy, curl_socket_t fd, int what, void *driver, void *assigned) {
    struct curl_socket *socket = assigned;
    if (what == CURL_POLL_REMOVE) {
        if (socket)
            drop_socket(socket);
        return 0;
    }
    if (!socket)
        socket = add_socket(driver, fd);
    if (!socket)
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
    list_init(&driver->sockets);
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
    for (struct link *link; (link = list_pop(&driver->sockets));)
        drop_socket(CONTAINER_OF(link, struct curl_socket, link));
}

CURL *curl_driver_take_spare(struct curl_driver *driver) {
    return driver->spare.count ? driver->spare.items[--driver->spare.count] : NULL;
}

bool curl_driver_start(struct curl_driver *driver, struct running_handle *handle) {
    curl_easy_setopt(handle->easy, CURLOPT_PRIVATE, handle);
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

void curl_driver_mute(struct running_handle *handle, bool is_muted) {
    handle->is_muted = is_muted;
    if (handle->socket)
        watch_socket(handle->socket);
}
