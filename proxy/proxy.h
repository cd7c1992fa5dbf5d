/* What the fronts and the background work of one server share. It is set up before they start. */
#pragma once

#include "proxy/event/pool.h"
#include "proxy/fetch/fetch.h"

struct proxy {
    const struct server_config *config;
    struct fetch *fetch;
    unsigned front_count;
    struct pool *workers, *large_workers;
    struct admission *admission;
    const char *tls_certificate, *tls_key; /* PEM text, or NULL. */
    bool keeps_rounds;
    void (*settled)(struct proxy *, const struct bill *); /* Any thread. */
    atomic_bool is_draining;
    atomic_bool is_crowded; /* Clients are waiting to be accepted. */
};

/* A bill for work that no client asked for, as bill_new_background() makes it, that goes to the
 * ledger when it is released. Any thread may call this. Release it before the meter closes. */
struct bill *proxy_background_bill(struct proxy *proxy, const char *task, const char *bucket,
                                   const char *key);
