/* Decides when a request may have memory and a worker. docs/architecture.md gives the rules.
 *
 * A request that is answered from the cache on its loop never comes here. Any other asks with its
 * ticket before it starts, and waits in a queue, holding nothing, until there is room. What a
 * query needs is not known beforehand, so it is also paced as it allocates: see pacing.c. */
#pragma once

#include "base/budget.h"
#include "base/step.h"
#include "base/text.h"
#include "base/units.h"
#include "proxy/event/loop.h"

struct admission;

struct admission_config {
    struct budget *budget;
    struct loop *loop; /* For its timer. */
    unsigned workers;
    unsigned turns;    /* How many large queries may run at a time. */
    uint64_t patience; /* How long a request may wait. */
};

/* In the order in which their queues are served. */
enum demand {
    DEMAND_NEXT_PART,      /* A worker, for a query whose headers are out. Never refused. */
    DEMAND_NEXT_WINDOW,    /* Memory, for a GET whose headers are out. Never refused. */
    DEMAND_SMALL_TRANSFER, /* Memory, from the reserve if need be. */
    DEMAND_SMALL_QUERY,    /* A worker. */
    DEMAND_LARGE_TRANSFER, /* Memory. */
    DEMAND_LARGE_QUERY,    /* A worker and a turn. */
    DEMAND_BODY,           /* Memory for a long list of keys, kept until ticket_release(). */
    DEMANDS
};

#define SMALL_TRANSFER MIB

enum resource {
    RESOURCE_MEMORY,
    RESOURCE_RESERVE, /* The memory that only small requests may use. */
    RESOURCE_BODIES,  /* The memory of DEMAND_BODY. */
    RESOURCE_WORKERS,
    RESOURCE_TURNS,
    RESOURCE_ANSWERS, /* Large queries under way, running or not. Counted, but not limited. */
    RESOURCES
};

enum refusal_cause { REFUSED_MEMORY, REFUSED_WORKERS, REFUSED_TURNS, REFUSED_SIZE, REFUSAL_CAUSES };

/* Why a query was denied memory as it ran. */
enum denial {
    DENIAL_NONE,
    DENIAL_QUEUE, /* It should let go of everything, and ask again as a large query. */
    DENIAL_FINAL,
};

/* One request's standing with admission. It belongs to its loop, but for the time between
 * ticket_begin_step() and ticket_end_step(). */
struct ticket {
    /* Set by ticket_init(). */
    struct admission *admission;
    struct loop *loop;
    void (*decided)(struct ticket *, const struct err *refusal); /* NULL means admitted. */
    unsigned bucket, client;                                     /* Their share_slot(). */

    /* The rest is private. */
    bool is_waiting, has_asked_for_worker;
    struct task decision;

    /* Under admission's lock. */
    enum demand demand;
    uint64_t bytes, asked_at;
    struct link in_queue;
    enum refusal_cause obstacle;
    bool is_refused;
    uint64_t held[RESOURCES];

    /* For a query. */
    struct spender spender;
    uint64_t taken; /* While it is small, without regard to what it gave back. */
    struct link among_large;
    uint64_t active_until;
    bool is_committed, is_overdrawn, is_cancelled, must_yield;
    enum denial denial;
};

struct admission_stats {
    uint64_t waiting_small, waiting_large;
    uint64_t waits, wait_time; /* Of those that have ended. */
    uint64_t refusals[REFUSAL_CAUSES];
};

struct admission *admission_new(const struct admission_config *config, struct err *err);
void admission_free(struct admission *admission); /* After its loop has stopped. Accepts NULL. */
struct admission_stats admission_stats(struct admission *admission);
void admission_write_metrics(struct admission *admission, struct text *out);

/* For a zeroed ticket. */
void ticket_init(struct ticket *ticket, struct admission *admission, struct loop *loop,
                 const char *bucket, const char *client,
                 void (*decided)(struct ticket *, const struct err *));

/* True if it is admitted at once. Otherwise `decided` is called later, on the ticket's loop.
 * Memory for a transfer takes the place of any that the ticket had for one. */
bool ticket_ask(struct ticket *ticket, enum demand demand, uint64_t bytes);

static inline bool ticket_has_memory(const struct ticket *ticket) {
    return ticket->held[RESOURCE_MEMORY] > 0 || ticket->held[RESOURCE_RESERVE] > 0;
}

/* Whether its transfer was admitted only because it might be small. */
static inline bool ticket_is_on_reserve(const struct ticket *ticket) {
    return ticket->held[RESOURCE_RESERVE] > 0;
}

/* Whether it was admitted to a worker as a large query, or for the next part of a long answer. */
static inline bool ticket_is_large(const struct ticket *ticket) {
    return ticket->held[RESOURCE_TURNS] > 0;
}

/* Changes the memory that it has for a transfer, without waiting. */
void ticket_resize(struct ticket *ticket, uint64_t bytes);

/* Gives back what it asked for a body beyond `bytes`. */
void ticket_shrink_body(struct ticket *ticket, uint64_t bytes);

/* Stops its wait. A step that is running gets no more memory. Accepts a zeroed ticket. */
void ticket_cancel(struct ticket *ticket);

/* Gives back all that it holds, once it neither waits nor runs. Accepts a zeroed ticket. */
void ticket_release(struct ticket *ticket);

/* Call these two on the worker that the ticket was admitted to. In between, budget_take() on that
 * thread may wait. After STEP_MORE the query will ask for DEMAND_NEXT_PART. */
void ticket_begin_step(struct ticket *ticket);
enum denial ticket_end_step(struct ticket *ticket, enum step outcome);
