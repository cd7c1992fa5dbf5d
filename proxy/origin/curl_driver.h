/* Drives libcurl from one event loop, and keeps its connections and handles for reuse. */
#pragma once

#include <curl/curl.h>

#include "base/array.h"
#include "proxy/event/loop.h"

struct curl_driver {
    struct loop *loop;
    CURLM *multi;
    struct timer timer;
    struct link sockets;
    struct {
        ARRAY_OF(CURL *);
    } spare;
    /* Called outside libcurl's callbacks, with the handle's CURLOPT_PRIVATE. */
    void (*finished)(void *owner, CURLcode result);
};

bool curl_driver_init(struct curl_driver *driver, struct loop *loop,
                      void (*finished)(void *, CURLcode), struct err *err);
void curl_driver_free(struct curl_driver *driver); /* Accepts one that is still zeroed. */

/* A handle that keeps the options of its last use, or NULL if there is none. */
CURL *curl_driver_take_spare(struct curl_driver *driver);

bool curl_driver_start(struct curl_driver *driver, CURL *easy);

/* Ends the handle's transfer, if it has one, and keeps it as a spare. */
void curl_driver_retire(struct curl_driver *driver, CURL *easy);
