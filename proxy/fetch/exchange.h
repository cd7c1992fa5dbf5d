/* Requests whose whole reply is wanted, such as listings, made from a thread that may block. */
#pragma once

#include "proxy/fetch/requester.h"
#include "proxy/fetch/transfer.h"

struct exchange {
    struct transfer transfer; /* The owner zeroes the exchange and sets `transfer.request`. */
    struct text body;         /* The owner frees it. */
    struct exchanges *group;
};

/* Runs them side by side and waits for all. The first failure is the result. */
bool exchanges_run(struct requester *requester, struct exchange *items, size_t count,
                   struct err *err);
