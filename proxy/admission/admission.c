#include "proxy/admission/admission.h"

#include <assert.h>
#include <stdlib.h>

#include "base/clock.h"
#include "proxy/admission/holdings.h"

/* A bucket may hold three quarters of anything, and a client seven eighths. The client's share is
 * the larger so that one whose bucket has stalled can still use another. */
enum { BUCKET_MULTIPLE = 3, CLIENT_MULTIPLE = 7 };

/* Turns may be as few as four, and those shares would leave none. They are a half and three
 * quarters. */
enum { BUCKET_MULTIPLE_OF_TURNS = 1, CLIENT_MULTIPLE_OF_TURNS = 3 };

/* A client with fewer large answers than this is not the cause of a lack of memory. */
enum { FEW_ANSWERS = 16 };

/* Memory is freed all over the program without a word, so the queues look for it this often. */
#define POLL_INTERVAL (10 * MILLISECOND)

static uint64_t left_of(uint64_t capacity, uint64_t used) {
    return capacity - min_u64(used, capacity);
}

static uint64_t reserve_size(const struct admission *admission) {
    return admission->config.budget->limit - memory_mark(admission, MARK_SENIORS);
}

static uint64_t free_amount(const struct admission *admission, enum resource resource) {
    const struct admission_config *config = &admission->config;
    uint64_t held = admission->total[resource];
    switch (resource) {
    case RESOURCE_MEMORY:
        return left_of(memory_mark(admission, MARK_TRANSFERS), budget_used(config->budget));
    case RESOURCE_RESERVE:
        return left_of(reserve_size(admission), held);
    case RESOURCE_BODIES: /* Few enough that the queries that need them have room to run. */
        return held ? left_of(config->budget->limit / 4, held) : UINT64_MAX;
    case RESOURCE_WORKERS:
        return left_of(config->workers, held);
    case RESOURCE_TURNS:
        return left_of(config->turns, held);
    default:
        return UINT64_MAX;
    }
}

bool has_room(const struct ticket *ticket, enum resource resource, uint64_t amount) {
    const struct admission *admission = ticket->admission;
    uint64_t free = free_amount(admission, resource);
    bool is_turn = resource == RESOURCE_TURNS;
    return amount <= free &&
           share_allows(admission->by_bucket[ticket->bucket][resource], free,
                        is_turn ? BUCKET_MULTIPLE_OF_TURNS : BUCKET_MULTIPLE) &&
           share_allows(admission->by_client[ticket->client][resource], free,
                        is_turn ? CLIENT_MULTIPLE_OF_TURNS : CLIENT_MULTIPLE);
}

void set_holding(struct ticket *ticket, enum resource resource, uint64_t amount) {
    struct admission *admission = ticket->admission;
    uint64_t change = amount - ticket->held[resource]; /* It wraps around, as the sums do. */
    admission->total[resource] += change;
    admission->by_bucket[ticket->bucket][resource] += change;
    admission->by_client[ticket->client][resource] += change;
    ticket->held[resource] = amount;
}

/* For a body or a transfer, whose buffers the ticket pays for. */
static void set_memory(struct ticket *ticket, enum resource resource, uint64_t bytes) {
    struct budget *budget = ticket->admission->config.budget;
    budget_force(budget, bytes);
    budget_give(budget, ticket->held[resource]);
    set_holding(ticket, resource, bytes);
}

static bool has_memory_for_large_query(const struct ticket *ticket, unsigned active) {
    const struct admission *admission = ticket->admission;
    return fits_below(admission, MARK_QUERIES, 0) ||
           (fits_below(admission, MARK_TRANSFERS, 0) && active == 0 &&
            admission->by_client[ticket->client][RESOURCE_ANSWERS] < FEW_ANSWERS);
}

static bool lacks(struct ticket *ticket, enum refusal_cause obstacle) {
    ticket->obstacle = obstacle;
    return false;
}

static bool take_turn(struct ticket *ticket) {
    if (!has_room(ticket, RESOURCE_TURNS, 1))
        return lacks(ticket, REFUSED_TURNS);
    /* An answer holds no turn between its parts, but will be back for one in a moment. */
    unsigned active = count_active_large_queries(ticket->admission);
    if (active >= ticket->admission->config.turns)
        return lacks(ticket, REFUSED_TURNS);
    if (!has_memory_for_large_query(ticket, active))
        return lacks(ticket, REFUSED_MEMORY);
    set_holding(ticket, RESOURCE_TURNS, 1);
    set_large(ticket, true);
    return true;
}

bool try_take_turn(struct ticket *ticket) {
    return ticket->admission->waiting[DEMAND_LARGE_QUERY] == 0 && take_turn(ticket);
}

/* The next part of an answer counts as a turn but needs none to be free, since the queries that
 * have them may be waiting for its memory. */
static bool take_worker(struct ticket *ticket) {
    if (!has_room(ticket, RESOURCE_WORKERS, 1))
        return lacks(ticket, REFUSED_WORKERS);
    if (ticket->demand == DEMAND_LARGE_QUERY && !take_turn(ticket))
        return false;
    set_holding(ticket, RESOURCE_WORKERS, 1);
    set_holding(ticket, RESOURCE_TURNS, ticket->demand != DEMAND_SMALL_QUERY);
    return true;
}

static bool take_memory(struct ticket *ticket, enum resource resource, bool fits) {
    if (fits)
        set_memory(ticket, resource, ticket->bytes);
    return fits || lacks(ticket, REFUSED_MEMORY);
}

static bool take_if_room(struct ticket *ticket, enum resource resource) {
    return take_memory(ticket, resource, has_room(ticket, resource, ticket->bytes));
}

static bool try_admit(struct ticket *ticket) {
    const struct admission *admission = ticket->admission;
    switch (ticket->demand) {
    case DEMAND_NEXT_WINDOW:
        return take_memory(ticket, RESOURCE_MEMORY,
                           fits_below(admission, MARK_SENIORS, ticket->bytes));
    case DEMAND_SMALL_TRANSFER:
        return take_if_room(ticket, RESOURCE_MEMORY) || take_if_room(ticket, RESOURCE_RESERVE);
    case DEMAND_LARGE_TRANSFER:
        return take_if_room(ticket, RESOURCE_MEMORY);
    case DEMAND_BODY:
        return take_memory(ticket, RESOURCE_BODIES,
                           has_room(ticket, RESOURCE_BODIES, ticket->bytes) &&
                               fits_below(admission, MARK_TRANSFERS, ticket->bytes));
    default:
        return take_worker(ticket);
    }
}

static struct wait_queue *queue_of(const struct ticket *ticket) {
    unsigned slot = (ticket->client * 31 + ticket->bucket) % QUEUES_PER_DEMAND;
    return &ticket->admission->queues[ticket->demand][slot];
}

static struct ticket *first_in(const struct wait_queue *queue) {
    return CONTAINER_OF(queue->tickets.next, struct ticket, in_queue);
}

static void enqueue(struct ticket *ticket) {
    struct admission *admission = ticket->admission;
    struct wait_queue *queue = queue_of(ticket);
    ticket->asked_at = clock_monotonic();
    list_append(&queue->tickets, &ticket->in_queue);
    if (!link_is_listed(&queue->turn))
        list_append(&admission->turns[ticket->demand], &queue->turn);
    admission->waiting[ticket->demand]++;
    if (!admission->is_polling)
        loop_post(admission->config.loop, &admission->start_polling);
    admission->is_polling = true;
}

/* Its queue goes to the back of the others, so that they take turns. */
static void dequeue(struct ticket *ticket) {
    struct admission *admission = ticket->admission;
    struct wait_queue *queue = queue_of(ticket);
    link_remove(&ticket->in_queue);
    link_remove(&queue->turn);
    if (!list_is_empty(&queue->tickets))
        list_append(&admission->turns[ticket->demand], &queue->turn);
    admission->waiting[ticket->demand]--;
    admission->stats.waits++;
    admission->stats.wait_time += clock_monotonic() - ticket->asked_at;
}

static void decide(struct ticket *ticket, bool is_refused) {
    dequeue(ticket);
    ticket->is_refused = is_refused;
    ticket->admission->stats.refusals[ticket->obstacle] += is_refused;
    loop_post(ticket->loop, &ticket->decision);
}

static struct ticket *admit_next(struct link *turns) {
    list_each (link, turns) {
        struct ticket *first = first_in(CONTAINER_OF(link, struct wait_queue, turn));
        if (try_admit(first))
            return first;
    }
    return NULL;
}

void admit_waiting(struct admission *admission) {
    for (int demand = 0; demand < DEMANDS; demand++)
        for (struct ticket *ticket; (ticket = admit_next(&admission->turns[demand]));)
            decide(ticket, false);
}

static struct ticket *first_overdue(struct link *turns, uint64_t asked_by) {
    list_each (link, turns) {
        struct ticket *first = first_in(CONTAINER_OF(link, struct wait_queue, turn));
        if (first->asked_at <= asked_by)
            return first;
    }
    return NULL;
}

static void refuse_overdue(struct admission *admission) {
    uint64_t asked_by = left_of(clock_monotonic(), admission->config.patience);
    for (int demand = DEMAND_SMALL_TRANSFER; demand < DEMANDS; demand++)
        for (struct ticket *ticket; (ticket = first_overdue(&admission->turns[demand], asked_by));)
            decide(ticket, !try_admit(ticket)); /* Trying tells it what it lacks. */
}

static void poll_queues(struct timer *timer) {
    struct admission *admission = CONTAINER_OF(timer, struct admission, poll);
    pthread_mutex_lock(&admission->lock);
    admit_waiting(admission);
    refuse_overdue(admission);
    admission->is_polling = false;
    for (int demand = 0; demand < DEMANDS; demand++)
        admission->is_polling |= admission->waiting[demand] > 0;
    if (admission->is_polling)
        timer_set(admission->config.loop, timer, POLL_INTERVAL);
    pthread_mutex_unlock(&admission->lock);
}

static void start_polling(struct task *task) {
    struct admission *admission = CONTAINER_OF(task, struct admission, start_polling);
    timer_set(admission->config.loop, &admission->poll, POLL_INTERVAL);
}

static void tell_decision(struct task *task) {
    static const char *const lacked[] = {
        [REFUSED_MEMORY] = "memory: retry, or raise --memory-limit",
        [REFUSED_WORKERS] = "a worker: retry, and check the origin for stalls",
        [REFUSED_TURNS] = "its turn among large queries: retry, or add a replica",
    };
    struct ticket *ticket = CONTAINER_OF(task, struct ticket, decision);
    struct err refusal = {0};
    if (ticket->is_refused)
        err_record(&refusal, ERR_MEMORY, "overloaded: the request waited %g s for %s",
                   (double)ticket->admission->config.patience / SECOND, lacked[ticket->obstacle]);
    ticket->is_waiting = false;
    ticket->decided(ticket, ticket->is_refused ? &refusal : NULL);
}

void ticket_init(struct ticket *ticket, struct admission *admission, struct loop *loop,
                 const char *bucket, const char *client,
                 void (*decided)(struct ticket *, const struct err *)) {
    ticket->admission = admission;
    ticket->loop = loop;
    ticket->decided = decided;
    ticket->bucket = share_slot(bucket);
    ticket->client = share_slot(client);
    ticket->decision.run = tell_decision;
}

static void drop_transfer(struct ticket *ticket) {
    set_memory(ticket, RESOURCE_MEMORY, 0);
    set_memory(ticket, RESOURCE_RESERVE, 0);
}

bool ticket_ask(struct ticket *ticket, enum demand demand, uint64_t bytes) {
    struct admission *admission = ticket->admission;
    assert(!ticket->is_waiting);
    pthread_mutex_lock(&admission->lock);
    drop_transfer(ticket);
    if (demand == DEMAND_SMALL_TRANSFER && bytes > reserve_size(admission))
        demand = DEMAND_LARGE_TRANSFER;
    ticket->demand = demand;
    ticket->has_asked_for_worker |= demand == DEMAND_SMALL_QUERY || demand == DEMAND_LARGE_QUERY;
    /* However low the limit is, one request at a time can be served. */
    ticket->bytes = min_u64(bytes, memory_mark(admission, MARK_QUERIES));
    /* Other queues that are held up do not hold up a small request. */
    bool is_small = demand < DEMAND_LARGE_TRANSFER;
    bool is_first =
        is_small ? list_is_empty(&queue_of(ticket)->tickets) : admission->waiting[demand] == 0;
    ticket->is_waiting = !is_first || !try_admit(ticket);
    if (ticket->is_waiting) {
        enqueue(ticket);
        if (!is_first)
            admit_waiting(admission);
    }
    pthread_mutex_unlock(&admission->lock);
    return !ticket->is_waiting;
}

static void resize(struct ticket *ticket, enum resource resource, uint64_t bytes) {
    if (ticket->held[resource] == bytes)
        return;
    pthread_mutex_lock(&ticket->admission->lock);
    set_memory(ticket, resource, bytes);
    admit_waiting(ticket->admission);
    pthread_mutex_unlock(&ticket->admission->lock);
}

void ticket_resize(struct ticket *ticket, uint64_t bytes) {
    resize(ticket, ticket_is_on_reserve(ticket) ? RESOURCE_RESERVE : RESOURCE_MEMORY, bytes);
}

void ticket_shrink_body(struct ticket *ticket, uint64_t bytes) {
    resize(ticket, RESOURCE_BODIES, min_u64(bytes, ticket->held[RESOURCE_BODIES]));
}

void ticket_cancel(struct ticket *ticket) {
    if (!ticket->is_waiting && !ticket->has_asked_for_worker)
        return;
    pthread_mutex_lock(&ticket->admission->lock);
    ticket->is_cancelled = true;
    if (link_is_listed(&ticket->in_queue))
        dequeue(ticket);
    pthread_mutex_unlock(&ticket->admission->lock);
    loop_unpost(ticket->loop, &ticket->decision);
    ticket->is_waiting = false;
}

static bool holds_anything(const struct ticket *ticket) {
    for (int resource = 0; resource < RESOURCES; resource++)
        if (ticket->held[resource])
            return true;
    return false;
}

void ticket_release(struct ticket *ticket) {
    assert(!ticket->is_waiting);
    if (!holds_anything(ticket))
        return;
    pthread_mutex_lock(&ticket->admission->lock);
    drop_transfer(ticket);
    set_memory(ticket, RESOURCE_BODIES, 0);
    set_holding(ticket, RESOURCE_WORKERS, 0);
    set_holding(ticket, RESOURCE_TURNS, 0);
    set_large(ticket, false);
    admit_waiting(ticket->admission);
    pthread_mutex_unlock(&ticket->admission->lock);
}

struct admission_stats admission_stats(struct admission *admission) {
    pthread_mutex_lock(&admission->lock);
    struct admission_stats stats = admission->stats;
    for (int demand = 0; demand < DEMANDS; demand++) {
        bool is_small = demand == DEMAND_SMALL_TRANSFER || demand == DEMAND_SMALL_QUERY;
        *(is_small ? &stats.waiting_small : &stats.waiting_large) += admission->waiting[demand];
    }
    pthread_mutex_unlock(&admission->lock);
    return stats;
}

struct admission *admission_new(const struct admission_config *config, struct err *err) {
    struct admission *admission = calloc(1, sizeof *admission);
    if (!admission) {
        (void)err_no_memory(err);
        return NULL;
    }
    admission->config = *config;
    admission->start_polling.run = start_polling;
    admission->poll.fire = poll_queues;
    pthread_mutex_init(&admission->lock, NULL);
    pthread_cond_init(&admission->step_ended, NULL);
    list_init(&admission->large_queries);
    for (int demand = 0; demand < DEMANDS; demand++) {
        list_init(&admission->turns[demand]);
        for (int i = 0; i < QUEUES_PER_DEMAND; i++)
            list_init(&admission->queues[demand][i].tickets);
    }
    return admission;
}

void admission_free(struct admission *admission) {
    if (!admission)
        return;
    for (int resource = 0; resource < RESOURCES; resource++)
        assert(admission->total[resource] == 0);
    timer_cancel(&admission->poll);
    pthread_cond_destroy(&admission->step_ended);
    pthread_mutex_destroy(&admission->lock);
    free(admission);
}
