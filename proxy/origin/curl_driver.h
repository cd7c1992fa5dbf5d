/* Drives libcurl from one event loop, and keeps its connections, TLS sessions and handles for
 * reuse. Only that loop may call these functions, until it has stopped. */
#pragma once

#include <curl/curl.h>

#include "base/array.h"
#include "proxy/event/loop.h"

struct curl_driver {
    struct loop *loop;
    CURLM *multi;
    CURLSH *tls_sessions;
    struct timer timer;
    struct {
        ARRAY_OF(struct curl_socket *);
    } sockets; /* By descriptor. */
    struct {
        ARRAY_OF(CURL *);
    } spare;
};

/* A handle while it runs. Its owner zeroes it and sets `easy` and `finished`. */
struct running_handle {
    CURL *easy;
    void (*finished)(struct running_handle *, CURLcode result); /* Outside libcurl's callbacks. */
    struct curl_socket *socket; /* The last that libcurl asked about for it, or NULL. */
    bool is_muted;
};

bool curl_driver_init(struct curl_driver *driver, struct loop *loop, struct err *err);
void curl_driver_free(struct curl_driver *driver); /* Accepts one that is still zeroed. */

/* A handle that keeps the options of its last use, or NULL if there is none. */
CURL *curl_driver_take_spare(struct curl_driver *driver);

/* For CURLOPT_OPENSOCKETFUNCTION. */
curl_socket_t curl_driver_open_socket(struct curl_driver *driver, const struct curl_sockaddr *to);

bool curl_driver_start(struct curl_driver *driver, struct running_handle *handle);

/* Ends the handle's transfer, if it has one. If libcurl is looking up a name for it, this waits. */
void curl_driver_stop(struct curl_driver *driver, struct running_handle *handle);

/* Stops it, and keeps its `easy` as a spare. */
void curl_driver_retire(struct curl_driver *driver, struct running_handle *handle);

/* Has libcurl read the handle's socket now. The handle may finish before this returns. */
void curl_driver_poll(struct running_handle *handle);

/* While a handle is muted, libcurl is not told that its socket has data. Pausing should do that,
 * but 8.5.0 goes on reading into a buffer of its own, and fails when that holds 64 MiB. */
void curl_driver_mute(struct running_handle *handle, bool is_muted);
