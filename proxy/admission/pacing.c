/* Paces a query on its worker as it takes memory.
 *
 * It starts as a small one, which never waits. Once it has taken more than that allows, it needs a
 * turn. Large queries grow side by side while memory is plentiful. When it is not, the younger ones
 * wait where they are, and the oldest goes on alone, so one always finishes and frees what it has.
 *
 * A query is committed once its headers are out. It can no longer start again or be refused, so the
 * oldest such query may take the memory of those that can, and in the end may pass the limit. */
#include <time.h>

#include "base/clock.h"
#include "proxy/admission/holdings.h"

#define SMALL_QUERY (8 * MIB)

/* A query that takes no memory for this long is waiting for the origin, and one that is this late
 * for its next part is waiting for its client. Others do not wait for either. */
#define ORIGIN_GRACE SECOND
#define CLIENT_GRACE (100 * MILLISECOND)

/* How long the oldest waits for others to free memory: for those that were told to yield, and for
 * any at all. */
#define SHORT_WAIT SECOND
#define LONG_WAIT (10 * SECOND)

#define RECHECK_INTERVAL (10 * MILLISECOND)

static struct ticket *large_query_of(struct link *link) {
    return CONTAINER_OF(link, struct ticket, among_large);
}

void set_large(struct ticket *ticket, bool is_large) {
    struct admission *admission = ticket->admission;
    if (is_large && !link_is_listed(&ticket->among_large))
        list_append(&admission->large_queries, &ticket->among_large);
    if (is_large)
        ticket->active_until = clock_monotonic() + ORIGIN_GRACE;
    else
        link_remove(&ticket->among_large);
    set_holding(ticket, RESOURCE_ANSWERS, is_large);
    atomic_store_explicit(&admission->config.budget->sharers,
                          (unsigned)admission->total[RESOURCE_ANSWERS], memory_order_relaxed);
}

unsigned count_active_large_queries(const struct admission *admission) {
    uint64_t now = clock_monotonic();
    unsigned count = 0;
    list_each (link, &admission->large_queries)
        count += large_query_of(link)->active_until > now;
    return count;
}

/* Whether it is the oldest active query among those whose headers are out, or among the others. */
static bool is_senior(const struct ticket *ticket, uint64_t now) {
    list_each (link, &ticket->admission->large_queries) {
        const struct ticket *older = large_query_of(link);
        if (older == ticket)
            break;
        if (older->is_committed == ticket->is_committed && older->active_until > now)
            return false;
    }
    return true;
}

static void make_others_yield(const struct ticket *senior) {
    list_each (link, &senior->admission->large_queries) {
        struct ticket *other = large_query_of(link);
        other->must_yield |= other != senior && !other->is_committed;
    }
}

static bool deny(struct ticket *ticket, enum denial denial) {
    ticket->denial = denial;
    return false;
}

static bool has_room_to_grow(const struct ticket *ticket, uint64_t size, uint64_t now) {
    const struct admission *admission = ticket->admission;
    const struct budget *budget = admission->config.budget;
    if (fits_below(admission, ticket->is_committed ? MARK_TRANSFERS : MARK_QUERIES, size))
        return true;
    if (!is_senior(ticket, now))
        return false;
    if (ticket->is_overdrawn)
        return (budget_used(budget) + size) / 2 <= budget->limit;
    if (admission->total[RESOURCE_ANSWERS] > 1)
        return fits_below(admission, MARK_SENIORS, size);
    /* What fits by itself is not refused for the bodies of those that queue behind it. */
    uint64_t other_bodies = admission->total[RESOURCE_BODIES] - ticket->held[RESOURCE_BODIES];
    return budget_used(budget) + size <= budget->limit + other_bodies;
}

/* Called while the oldest finds no room. False once waiting has proved useless. */
static bool press_for_room(struct ticket *senior, uint64_t waited) {
    make_others_yield(senior);
    if (senior->is_committed) {
        senior->is_overdrawn |= waited >= SHORT_WAIT;
        return waited < LONG_WAIT;
    }
    return waited < (senior->admission->total[RESOURCE_ANSWERS] == 1 ? SHORT_WAIT : LONG_WAIT);
}

static void wait_for_change(struct admission *admission, uint64_t now) {
    uint64_t until = now + RECHECK_INTERVAL;
    struct timespec deadline = {(time_t)(until / SECOND), (long)(until % SECOND)};
    pthread_cond_clockwait(&admission->step_ended, &admission->lock, CLOCK_MONOTONIC, &deadline);
}

static bool take_as_large(struct ticket *ticket, uint64_t size) {
    struct admission *admission = ticket->admission;
    uint64_t now = clock_monotonic();
    for (uint64_t senior_since = now;; now = clock_monotonic()) {
        ticket->active_until = now + ORIGIN_GRACE;
        if (ticket->is_cancelled || (ticket->must_yield && !ticket->is_committed))
            return deny(ticket, DENIAL_QUEUE);
        if (has_room_to_grow(ticket, size, now))
            return true;
        if (!is_senior(ticket, now))
            senior_since = now;
        else if (!press_for_room(ticket, now - senior_since))
            return deny(ticket, DENIAL_FINAL);
        wait_for_change(admission, now);
    }
}

static bool take_from_reserve(struct ticket *ticket, uint64_t size) {
    if (!has_room(ticket, RESOURCE_RESERVE, size))
        return false;
    set_holding(ticket, RESOURCE_RESERVE, ticket->held[RESOURCE_RESERVE] + size);
    return true;
}

static bool is_granted(struct ticket *ticket, uint64_t size) {
    if (size > ticket->admission->config.budget->limit)
        return deny(ticket, DENIAL_FINAL);
    if (!ticket->held[RESOURCE_ANSWERS]) {
        if (ticket->taken <= SMALL_QUERY && take_from_reserve(ticket, size))
            return true;
        /* It chose this size as if it were alone. If it starts again it asks for its portion. */
        if (!try_take_turn(ticket) || size > budget_portion(ticket->spender.budget, size))
            return deny(ticket, DENIAL_QUEUE);
    }
    return take_as_large(ticket, size);
}

static bool take(struct spender *spender, uint64_t size) {
    struct ticket *ticket = CONTAINER_OF(spender, struct ticket, spender);
    struct admission *admission = ticket->admission;
    if (ticket->denial != DENIAL_NONE)
        return false;
    size = min_u64(size, INT64_MAX / 4);
    ticket->taken += size;
    /* A small query needs the lock only when memory is short. */
    if (!ticket->held[RESOURCE_ANSWERS] && ticket->taken <= SMALL_QUERY &&
        fits_below(admission, MARK_TRANSFERS, size)) {
        budget_force(spender->budget, size);
        return true;
    }
    pthread_mutex_lock(&admission->lock);
    bool ok = is_granted(ticket, size);
    if (ok)
        budget_force(spender->budget, size);
    pthread_mutex_unlock(&admission->lock);
    return ok;
}

void ticket_begin_step(struct ticket *ticket) {
    ticket->spender = (struct spender){ticket->admission->config.budget, take};
    ticket->denial = DENIAL_NONE;
    ticket->taken = 0;
    current_spender = &ticket->spender;
}

enum denial ticket_end_step(struct ticket *ticket, enum step outcome) {
    struct admission *admission = ticket->admission;
    current_spender = NULL;
    pthread_mutex_lock(&admission->lock);
    set_holding(ticket, RESOURCE_WORKERS, 0);
    set_holding(ticket, RESOURCE_TURNS, 0);
    set_holding(ticket, RESOURCE_RESERVE, 0);
    /* A large answer holds memory until its client has read the last of it. */
    bool has_more = outcome == STEP_MORE;
    set_large(ticket, has_more || (outcome == STEP_END && ticket->held[RESOURCE_ANSWERS]));
    ticket->active_until = has_more ? clock_monotonic() + CLIENT_GRACE : 0;
    ticket->is_committed = has_more;
    ticket->must_yield = false;
    admission->stats.refusals[REFUSED_SIZE] += ticket->denial == DENIAL_FINAL;
    admit_waiting(admission);
    pthread_cond_broadcast(&admission->step_ended);
    pthread_mutex_unlock(&admission->lock);
    return ticket->denial;
}
