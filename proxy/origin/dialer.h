/* Gets a call a connection when none is idle: from a fresh lookup, to one of the origin's addresses
 * at random, and to another if that stays silent.
 *
 * libcurl's own connect timeout would not do. If it strikes during a lookup, libcurl waits for the
 * resolver's thread, and the whole loop with it. So does stopping a handle at such a time. */
#pragma once

#include "proxy/http/address.h"
#include "proxy/origin/curl_driver.h"

enum { MAX_TRIED_ADDRESSES = 8 };

struct dialer {
    /* The owner zeroes the dialer and sets these, and `handle.easy`. */
    struct curl_driver *driver;
    uint64_t timeout; /* For the lookup, all addresses and TLS together. */
    /* CURLE_OPERATION_TIMEDOUT means that no connection was made in time. */
    void (*finished)(struct dialer *, CURLcode result);

    struct running_handle handle;
    bool is_looking_up; /* The handle must not be stopped now: abandon it, and await `finished`. */

    /* Private. */
    struct timer timer;
    uint64_t deadline; /* 0 while it is not dialling. */
    struct address_text tried[MAX_TRIED_ADDRESSES];
    size_t tried_count;
    bool has_skipped; /* An address, because it was tried before. */
    bool
        is_last_pass; /* All have been tried, so any will do, and gets all the time that is left. */
    bool is_abandoned;
};

/* Sets the options that a new handle needs for this. */
void dialer_prepare(CURL *easy);

/* A new connection goes to `avoid` only if no other address answers. It may be empty. */
bool dialer_start(struct dialer *dialer, const struct address_text *avoid);

/* Call it when the request is about to be sent. */
void dialer_note_connected(struct dialer *dialer);

/* Connects no more. `finished` follows once the lookup has ended. */
void dialer_abandon(struct dialer *dialer);

/* Retires the handle, if it has one. Not from inside a callback of libcurl. */
void dialer_end(struct dialer *dialer);
