/* The static functions here run with the lock held, but for the three callbacks that take it. */
#include "proxy/fetch/flights.h"

#include <assert.h>

#include "base/map.h"
#include "proxy/fetch/ranged_get.h"
#include "proxy/http/headers.h"

struct flights {
    struct fetch *fetch;
    pthread_mutex_t lock;
    struct map queues; /* By the object's name. */
    struct link turns; /* Queues take slots in turn, so that a large plan starves nobody. */
    unsigned running_count;
};

/* The flights to one object. Each moves through the three lists in order. */
struct object_queue {
    struct flights *flights;
    struct link gathering; /* Until the coalescing window closes. */
    struct link waiting;   /* For a slot. */
    struct link running;
    unsigned running_count;
    bool may_have_neighbours; /* Among the waiting, since they were last merged. */
    struct link turn;         /* Among the queues that could start a flight. */
    struct timer window;
    bool is_window_open;
    size_t name_len;
    uint8_t name[];
};

struct flight {
    struct ranged_get get;
    struct object_queue *queue;
    struct link link;
    struct link subscriptions; /* The oldest pays. */
    struct task task;          /* Starts it, or aborts it if no subscription is left. */
    bool is_running;
    bool may_merge;
    bool is_private; /* Neither shared nor cached. */
    bool is_cacheable;
    enum retention retention;
};

/* Ties an object read to one flight that brings some of its bytes. */
struct subscription {
    struct link in_flight, in_round;
    struct flight *flight;
    struct round *round;
    struct object_read *read;
    bool pays;
};

static struct flight *flight_of(struct link *link) {
    return CONTAINER_OF(link, struct flight, link);
}

static struct subscription *subscription_of(struct link *in_flight) {
    return CONTAINER_OF(in_flight, struct subscription, in_flight);
}

static bool subscribe(struct flight *flight, struct round *round, struct object_read *read) {
    struct subscription *subscription = malloc(sizeof *subscription);
    if (!subscription)
        return false;
    *subscription = (struct subscription){.flight = flight, .round = round, .read = read};
    list_append(&flight->subscriptions, &subscription->in_flight);
    list_append(&round->subscriptions, &subscription->in_round);
    return true;
}

static void flight_free(struct flight *flight) {
    ranged_get_end(&flight->get);
    free(flight);
}

/* Makes a flight that `read` is subscribed to, in no list of the queue yet. */
static struct flight *flight_new(struct object_queue *queue, struct round *round,
                                 struct object_read *read, struct byte_range asked) {
    struct flight *flight = calloc(1, sizeof *flight);
    if (!flight)
        return NULL;
    flight->queue = queue;
    flight->is_private = requester_is_private(round->requester);
    flight->may_merge = read->may_merge && !asked.from_end && !flight->is_private;
    flight->is_cacheable = read->handle->is_immutable || read->why != PURPOSE_DATA;
    flight->retention = read->why == PURPOSE_DATA ? RETAIN_IF_REUSED : RETAIN_EAGERLY;
    list_init(&flight->subscriptions);
    if (!ranged_get_init(&flight->get, read, asked) || !subscribe(flight, round, read)) {
        flight_free(flight);
        return NULL;
    }
    return flight;
}

static bool may_share(const struct flight *flight, const struct round *round,
                      const struct object_read *read) {
    const struct requester *requester = round->requester;
    if (flight->is_private || requester_is_private(requester) ||
        list_is_empty(&flight->subscriptions))
        return false;
    /* A call sent before the request arrived could miss a write that its client knows of. */
    if (flight->is_running && flight->get.dispatched_at < requester->arrived &&
        (!read->handle->is_immutable || read->is_doubted))
        return false;
    if (read->kind == READ_CONFIRM)
        return flight->get.unless == read->handle->version;
    return !flight->get.unless && bytes_is(bytes_str(read->handle->object.etag), flight->get.pin);
}

static bool brings_something(const struct flight *flight, const struct object_read *read) {
    struct byte_range asked = flight->get.asked;
    if (read->kind == READ_RANGES)
        return !asked.from_end && ranges_size_within(&read->missing, asked.range) > 0;
    return asked.from_end && range_size(asked.range) >= read->tail;
}

/* Subscribes to the flights that bring what the read misses, and takes that out of `missing`.
 * `*is_served` says that nothing is left for a flight of its own. False when memory runs out. */
static bool share_flights(struct object_queue *queue, struct round *round, struct object_read *read,
                          bool *is_served) {
    struct link *lists[] = {&queue->running, &queue->waiting, &queue->gathering};
    struct ranges shared = {0};
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        list_each (link, lists[i]) {
            struct flight *flight = flight_of(link);
            bool has_its_tail = read->kind != READ_RANGES && shared.count > 0;
            if (ok && !has_its_tail && may_share(flight, round, read) &&
                brings_something(flight, read))
                ok = array_push(&shared, flight->get.asked.range) && subscribe(flight, round, read);
        }
    }
    ranges_normalize(&shared);
    ok = ok && ranges_subtract(&read->missing, &shared);
    *is_served = read->kind == READ_RANGES ? read->missing.count == 0 : shared.count > 0;
    array_free(&shared);
    return ok;
}

static void absorb(struct flight *survivor, struct flight *flight) {
    assert(!survivor->is_running && !flight->is_running);
    for (struct link *link; (link = list_pop(&flight->subscriptions));) {
        subscription_of(link)->flight = survivor;
        list_append(&survivor->subscriptions, link);
    }
    link_remove(&flight->link);
    flight_free(flight);
}

/* Gives each planned range to the oldest flight inside it, which absorbs the others. */
static void follow_plan(struct link *flights, const struct ranges *plan) {
    struct flight **survivors = calloc(plan->count, sizeof *survivors);
    if (!survivors)
        return;
    list_each (link, flights) {
        struct flight *flight = flight_of(link);
        size_t i = ranges_search(plan, flight->get.asked.range.start);
        if (i == plan->count || !range_covers(plan->items[i], flight->get.asked.range))
            continue;
        if (survivors[i]) {
            absorb(survivors[i], flight);
            survivors[i]->get.asked.range = plan->items[i];
        } else {
            survivors[i] = flight;
        }
    }
    free(survivors);
}

/* Without the memory to plan, the flights simply stay apart. */
static void merge_group(struct link *flights, const struct coalesce_rule *rule) {
    struct ranges wanted = {0}, plan = {0};
    bool ok = true;
    list_each (link, flights)
        ok = ok && array_push(&wanted, flight_of(link)->get.asked.range);
    ranges_normalize(&wanted);
    if (ok && wanted.count > 1 && coalesce(&wanted, rule, &plan) && plan.count < wanted.count)
        follow_plan(flights, &plan);
    array_free(&wanted);
    array_free(&plan);
}

/* Merges the waiting flights of different requests as `rule` says. */
static void merge_waiting(struct object_queue *queue, const struct coalesce_rule *rule) {
    struct link pending;
    list_init(&pending);
    for (struct link *link; (link = list_pop(&queue->waiting));)
        list_append(&pending, link);

    /* Only flights to one version merge. Each group takes the place of its oldest. */
    for (struct link *oldest; (oldest = list_pop(&pending));) {
        struct link group;
        list_init(&group);
        list_append(&group, oldest);
        if (flight_of(oldest)->may_merge) {
            list_each (link, &pending) {
                const struct flight *flight = flight_of(link);
                if (flight->may_merge && !strcmp(flight->get.pin, flight_of(oldest)->get.pin)) {
                    link_remove(link);
                    list_append(&group, link);
                }
            }
            merge_group(&group, rule);
        }
        for (struct link *link; (link = list_pop(&group));)
            list_append(&queue->waiting, link);
    }
}

static struct bytes name_of(const struct object_queue *queue) {
    return bytes_of(queue->name, queue->name_len);
}

static void close_window(struct timer *timer);

static struct object_queue *queue_for(struct flights *flights, struct bytes name) {
    struct object_queue *queue = map_get(&flights->queues, name);
    if (queue)
        return queue;
    queue = malloc(sizeof *queue + name.len);
    if (!queue)
        return NULL;
    *queue = (struct object_queue){
        .flights = flights, .window.fire = close_window, .name_len = name.len};
    memcpy(queue->name, name.ptr, name.len);
    list_init(&queue->gathering);
    list_init(&queue->waiting);
    list_init(&queue->running);
    if (!map_put(&flights->queues, name_of(queue), queue)) {
        free(queue);
        return NULL;
    }
    return queue;
}

/* After any change to a queue: gives it a turn if it could start a flight, and frees it if idle. */
static void review_queue(struct object_queue *queue) {
    struct flights *flights = queue->flights;
    bool has_waiting = !list_is_empty(&queue->waiting);
    if (!has_waiting || queue->running_count >= flights->fetch->config->read_concurrency)
        link_remove(&queue->turn);
    else if (!link_is_listed(&queue->turn))
        list_append(&flights->turns, &queue->turn);
    if (!has_waiting && !queue->running_count && !queue->is_window_open) {
        assert(list_is_empty(&queue->gathering) && list_is_empty(&queue->running));
        map_remove(&flights->queues, name_of(queue));
        free(queue);
    }
}

static void on_finished(struct ranged_get *get, const struct err *failure);
static void start_or_abort(struct task *task);

static void dispatch(struct object_queue *queue) {
    struct fetch *fetch = queue->flights->fetch;
    if (queue->may_have_neighbours) {
        struct coalesce_rule rule = fetch->rule;
        if (rule.mode == COALESCE_AUTO)
            rule.speed = upstream_speed(&fetch->main);
        merge_waiting(queue, &rule);
        queue->may_have_neighbours = false;
    }
    struct flight *flight = flight_of(list_pop(&queue->waiting));
    list_append(&queue->running, &flight->link);
    flight->is_running = true;
    queue->running_count++;
    queue->flights->running_count++;
    assert(queue->running_count <= fetch->config->read_concurrency);

    /* Each call is on exactly one bill. */
    assert(!list_is_empty(&flight->subscriptions) && !flight->get.transfer.bill);
    struct subscription *payer = subscription_of(flight->subscriptions.next);
    payer->pays = true;
    ranged_get_assign(&flight->get, payer->round->requester, payer->read->handle);
    flight->get.finished = on_finished;
    flight->task.run = start_or_abort;
    loop_post(flight->get.transfer.loop, &flight->task);
}

static void fill_slots(struct flights *flights) {
    while (flights->running_count < flights->fetch->config->origin_concurrency &&
           !list_is_empty(&flights->turns)) {
        struct object_queue *queue =
            CONTAINER_OF(list_pop(&flights->turns), struct object_queue, turn);
        dispatch(queue);
        review_queue(queue);
    }
}

static void close_window(struct timer *timer) {
    struct object_queue *queue = CONTAINER_OF(timer, struct object_queue, window);
    struct flights *flights = queue->flights;
    pthread_mutex_lock(&flights->lock);
    for (struct link *link; (link = list_pop(&queue->gathering));)
        list_append(&queue->waiting, link);
    queue->is_window_open = false;
    queue->may_have_neighbours = true;
    review_queue(queue);
    fill_slots(flights);
    pthread_mutex_unlock(&flights->lock);
}

static void unsubscribe(struct subscription *subscription) {
    link_remove(&subscription->in_flight);
    link_remove(&subscription->in_round);
    free(subscription);
}

static void leave_flights(struct round *round, bool even_running) {
    list_each (link, &round->subscriptions) {
        struct subscription *subscription = CONTAINER_OF(link, struct subscription, in_round);
        struct flight *flight = subscription->flight;
        if (flight->is_running && !even_running)
            continue;
        unsubscribe(subscription);
        if (!list_is_empty(&flight->subscriptions))
            continue;
        if (flight->is_running) {
            loop_post(flight->get.transfer.loop, &flight->task);
        } else {
            link_remove(&flight->link);
            review_queue(flight->queue);
            flight_free(flight);
        }
    }
}

/* The round still waits for its running flights, so that its bill is final when it answers. */
static void fail_round(struct round *round, const struct err *failure) {
    if (round->failure.kind == ERR_NONE) {
        round->failure = *failure;
        leave_flights(round, false);
    }
}

static void fail_for_memory(struct round *round) {
    struct err failure = {0};
    (void)err_no_memory(&failure);
    fail_round(round, &failure);
}

static bool hand_over(const struct ranged_get *get, struct subscription *subscription) {
    struct object_read *read = subscription->read;
    read->size_if_beyond = max_u64(read->size_if_beyond, get->size_if_beyond);
    if (read->found && get->found)
        read->is_mixed |= !versions_equal(read->found, get->found);
    else if (get->found)
        read->found = version_retain(get->found);
    return extents_add(&read->have, &get->got) &&
           (!subscription->pays || !range_size(get->got.range) ||
            array_push(&read->paid, get->got.range));
}

static void serve_subscriber(struct flight *flight, struct subscription *subscription,
                             const struct err *failure) {
    struct round *round = subscription->round;
    struct object *object = &subscription->read->handle->object;
    bool was_seen = object->etag != NULL;
    if (failure && failure->kind == ERR_NOT_FOUND && object->optional && !was_seen)
        object->absent = true;
    else if (failure)
        fail_round(round, failure);
    else if (!hand_over(&flight->get, subscription))
        fail_for_memory(round);
    unsubscribe(subscription);
    if (list_is_empty(&round->subscriptions))
        round->wake(round);
}

/* Caching under the lock leaves no moment at which the bytes are neither cached nor in flight. */
static void update_cache(struct flight *flight, const struct err *failure) {
    struct cache *cache = flight->queue->flights->fetch->cache;
    struct bytes name = name_of(flight->queue);
    struct ranged_get *get = &flight->get;
    if (flight->is_private)
        return;
    if (failure && (failure->kind == ERR_CHANGED || failure->kind == ERR_NOT_FOUND)) {
        struct version *cached = version_get(cache, name);
        if (cached && (!*get->pin || etags_equal(cached->etag, get->pin)))
            cache_remove(cache, name);
        version_release(cached);
    } else if (!failure && get->found && flight->is_cacheable) {
        struct version *known = version_learn(cache, name, get->found, get->dispatched_at);
        version_release(get->found);
        get->found = known;
        if (range_size(get->got.range))
            version_put_part(known, cache, &get->got, flight->retention);
    }
}

/* Gives the flight's slot to the next and frees it. Call it on the flight's loop, with the lock
 * held; it releases the lock. */
static void land(struct flight *flight) {
    struct object_queue *queue = flight->queue;
    struct flights *flights = queue->flights;
    assert(flight->is_running && list_is_empty(&flight->subscriptions));
    link_remove(&flight->link);
    queue->running_count--;
    flights->running_count--;
    review_queue(queue);
    fill_slots(flights);
    pthread_mutex_unlock(&flights->lock);
    loop_unpost(flight->get.transfer.loop, &flight->task);
    flight_free(flight);
}

static void on_finished(struct ranged_get *get, const struct err *failure) {
    struct flight *flight = CONTAINER_OF(get, struct flight, get);
    pthread_mutex_lock(&flight->queue->flights->lock);
    update_cache(flight, failure);
    for (struct link *link; (link = list_pop(&flight->subscriptions));)
        serve_subscriber(flight, subscription_of(link), failure);
    land(flight);
}

static void start_or_abort(struct task *task) {
    struct flight *flight = CONTAINER_OF(task, struct flight, task);
    struct flights *flights = flight->queue->flights;
    pthread_mutex_lock(&flights->lock);
    if (list_is_empty(&flight->subscriptions)) {
        land(flight);
        return;
    }
    pthread_mutex_unlock(&flights->lock);
    ranged_get_start(&flight->get);
}

static bool add_flight(struct object_queue *queue, struct round *round, struct object_read *read,
                       struct byte_range asked) {
    struct flight *flight = flight_new(queue, round, read, asked);
    if (!flight)
        return false;
    uint64_t window = flight->may_merge ? queue->flights->fetch->config->coalesce_window : 0;
    queue->may_have_neighbours |= flight->may_merge && !list_is_empty(&queue->waiting);
    list_append(window ? &queue->gathering : &queue->waiting, &flight->link);
    if (window && !queue->is_window_open) {
        queue->is_window_open = true;
        timer_set(round->requester->loop, &queue->window, window);
    }
    return true;
}

static bool add_own_flights(struct object_queue *queue, struct round *round,
                            struct object_read *read) {
    if (read->kind != READ_RANGES)
        return add_flight(queue, round, read, (struct byte_range){{0, read->tail}, true});
    struct ranges plan = {0};
    bool ok = object_read_plan(read, round->requester, &plan);
    for (size_t i = 0; ok && i < plan.count; i++)
        ok = add_flight(queue, round, read, (struct byte_range){.range = plan.items[i]});
    array_free(&plan);
    return ok;
}

static bool join_read(struct flights *flights, struct round *round, struct object_read *read) {
    /* A flight may have landed since the caller looked. */
    if (object_read_needs_origin(read) && !object_read_gather(read, round->requester))
        return false;
    if (!object_read_needs_origin(read))
        return true;
    struct object_queue *queue = queue_for(flights, read->handle->name);
    if (!queue)
        return false;
    bool is_served;
    bool ok = share_flights(queue, round, read, &is_served) &&
              (is_served || add_own_flights(queue, round, read));
    review_queue(queue);
    return ok;
}

bool flights_join(struct flights *flights, struct round *round) {
    pthread_mutex_lock(&flights->lock);
    list_init(&round->subscriptions);
    bool ok = true;
    for (size_t i = 0; ok && i < round->count; i++)
        ok = join_read(flights, round, &round->reads[i]);
    if (!ok)
        fail_for_memory(round);
    fill_slots(flights);
    bool must_wait = !list_is_empty(&round->subscriptions);
    pthread_mutex_unlock(&flights->lock);
    return must_wait;
}

void flights_leave(struct flights *flights, struct round *round) {
    pthread_mutex_lock(&flights->lock);
    leave_flights(round, true);
    pthread_mutex_unlock(&flights->lock);
}

void flights_forget(struct flights *flights, struct bytes name) {
    pthread_mutex_lock(&flights->lock);
    cache_remove(flights->fetch->cache, name);
    struct object_queue *queue = map_get(&flights->queues, name);
    if (queue)
        list_each (link, &queue->running)
            flight_of(link)->is_private = true;
    pthread_mutex_unlock(&flights->lock);
}

unsigned flights_running(struct flights *flights) {
    pthread_mutex_lock(&flights->lock);
    unsigned running = flights->running_count;
    pthread_mutex_unlock(&flights->lock);
    return running;
}

struct flights *flights_new(struct fetch *fetch, struct err *err) {
    struct flights *flights = malloc(sizeof *flights);
    if (!flights) {
        (void)err_no_memory(err);
        return NULL;
    }
    *flights = (struct flights){.fetch = fetch, .lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&flights->turns);
    return flights;
}

void flights_free(struct flights *flights) {
    if (!flights)
        return;
    assert(flights->running_count == 0);
    /* A queue outlives its flights while its window is open. */
    size_t position = 0;
    for (struct object_queue *queue; (queue = map_next(&flights->queues, &position));) {
        timer_cancel(&queue->window);
        free(queue);
    }
    map_free(&flights->queues);
    free(flights);
}
