/* Requests whose whole reply is wanted, such as listings, made from a thread that may block. */
#pragma once

#include "proxy/fetch/requester.h"
#include "proxy/fetch/transfer.h"

struct buffered_transfer {
    struct transfer transfer; /* The owner zeroes it all and sets `transfer.request`. */
    struct text body;         /* The owner frees it. */
    struct transfer_group *group;
};

/* Runs them side by side and waits for all. The first failure is the result. */
bool buffered_transfers_run(struct requester *requester, struct buffered_transfer *items,
                            size_t count, struct err *err);
