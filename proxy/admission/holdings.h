/* The state that admission.c and pacing.c share. Everything here needs its lock. */
#pragma once

#include <pthread.h>

#include "proxy/admission/admission.h"
#include "proxy/fetch/fair_share.h"

/* Marks on the memory limit, in sixteenths. What lies above the last is the reserve. */
enum memory_mark {
    MARK_QUERIES = 8,    /* Large queries start, and grow side by side. */
    MARK_TRANSFERS = 12, /* Other work starts, and answers that are being sent grow side by side. */
    MARK_SENIORS = 15,   /* The oldest large query grows. */
};

enum { QUEUES_PER_DEMAND = 256 };

/* Tickets with one demand, of one client and bucket, oldest first. */
struct wait_queue {
    struct link tickets;
    struct link turn;
};

struct admission {
    struct admission_config config;
    struct task start_polling;
    struct timer poll;

    pthread_mutex_t lock;
    pthread_cond_t step_ended;
    uint64_t total[RESOURCES];
    uint64_t by_bucket[SHARE_SLOTS][RESOURCES];
    uint64_t by_client[SHARE_SLOTS][RESOURCES];
    struct link large_queries; /* Oldest first. */

    struct wait_queue queues[DEMANDS][QUEUES_PER_DEMAND];
    struct link turns[DEMANDS]; /* The queues that are not empty. */
    uint64_t waiting[DEMANDS];
    bool is_polling;
    struct admission_stats stats;
};

static inline uint64_t memory_mark(const struct admission *admission, enum memory_mark mark) {
    return admission->config.budget->limit / 16 * mark;
}

/* Whether `bytes` more would keep the memory in use at or below the mark. */
static inline bool fits_below(const struct admission *admission, enum memory_mark mark,
                              uint64_t bytes) {
    return budget_used(admission->config.budget) + bytes <= memory_mark(admission, mark);
}

/* admission.c */

/* Whether there is that much free, and the ticket's bucket and client are within their shares. */
bool has_room(const struct ticket *ticket, enum resource resource, uint64_t amount);

void set_holding(struct ticket *ticket, enum resource resource, uint64_t amount);

/* Gives a running query a turn, if one is free and no other query is waiting for it. */
bool try_take_turn(struct ticket *ticket);

/* Admits whoever fits now. */
void admit_waiting(struct admission *admission);

/* pacing.c */

void set_large(struct ticket *ticket, bool is_large);

/* Those that are computing, as opposed to waiting for a slow client or origin. */
unsigned count_active_large_queries(const struct admission *admission);
