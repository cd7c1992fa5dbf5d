/* The static functions here run with the lock held, but for the callbacks that take it. */
#include "proxy/fetch/flights.h"

#include <assert.h>

#include "base/map.h"
#include "proxy/disk/disk.h"
#include "proxy/fetch/disk_reads.h"
#include "proxy/fetch/fair_share.h"
#include "proxy/fetch/flight.h"
#include "proxy/fetch/freshness.h"
#include "proxy/http/headers.h"

/* One bucket may hold seven eighths of the slots, so that its stall is not everyone's. */
enum { BUCKET_MULTIPLE = 7 };

/* How long the next call for a page waits for the one before it. */
#define PAGE_PATIENCE (500 * MILLISECOND)

struct flights {
    struct fetch *fetch;
    pthread_mutex_t lock;
    struct map queues; /* By the object's name. */
    struct link turns; /* Queues take slots in turn, so that a large plan starves nobody. */
    unsigned running_count;
    unsigned running_by_bucket[SHARE_SLOTS];
};

static bool subscribe(struct flight *flight, struct round *round, struct object_read *read) {
    struct subscription *subscription = malloc(sizeof *subscription);
    if (!subscription)
        return false;
    *subscription = (struct subscription){.flight = flight, .round = round, .read = read};
    list_append(&flight->subscriptions, &subscription->in_flight);
    list_append(&round->subscriptions, &subscription->in_round);
    return true;
}

void flight_free(struct flight *flight) {
    timer_cancel(&flight->lateness);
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
    flight->is_stream = read->follower != NULL;
    flight->position = asked.range.start;
    flight->may_merge =
        read->may_merge && !asked.from_end && !flight->is_private && !flight->is_stream;
    flight->largest_cached = read->why == PURPOSE_DATA ? read->handle->largest_kept : UINT64_MAX;
    flight->retention = retention_for(read->why);
    list_init(&flight->subscriptions);
    list_init(&flight->followers);
    if (!ranged_get_init(&flight->get, read, asked) || !subscribe(flight, round, read)) {
        flight_free(flight);
        return NULL;
    }
    return flight;
}

static bool may_share(const struct flight *flight, const struct round *round,
                      const struct object_read *read) {
    const struct requester *requester = round->requester;
    if (flight->is_private || requester_is_private(requester) || !flight_is_wanted(flight))
        return false;
    /* A listing must be newer than all that the request has seen, or it could lack a file that an
     * earlier answer spoke of. */
    if (read->kind == READ_PAGE)
        return !flight->is_running;
    /* A call sent before the request arrived could miss a write that its client knows of. */
    if (flight->is_running && flight->get.dispatched_at < requester->arrived &&
        (!read->handle->is_immutable || read->is_doubted))
        return false;
    /* A stream may have been open for longer than its version can be trusted. */
    if (flight->is_running && flight->is_stream && !read->handle->is_confirmed &&
        flight->get.dispatched_at + requester->fetch->config->cache_ttl < requester->arrived)
        return false;
    if (read->kind == READ_CONFIRM)
        return flight->get.unless == read->handle->version;
    return !flight->get.unless && bytes_is(bytes_str(read->handle->object.etag), flight->get.pin);
}

static bool brings_something(const struct flight *flight, const struct object_read *read) {
    struct byte_range asked = flight->get.asked;
    if (flight->is_stream)
        return false; /* Only followers take pieces. */
    if (read->kind == READ_RANGES)
        return !asked.from_end && ranges_size_within(&read->missing, asked.range) > 0;
    return read->kind == READ_PAGE || (asked.from_end && range_size(asked.range) >= read->tail);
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
    queue->bucket = share_slot((const char *)name.ptr + 1);
    list_init(&queue->gathering);
    list_init(&queue->waiting);
    list_init(&queue->running);
    if (!map_put(&flights->queues, name_of(queue), queue)) {
        free(queue);
        return NULL;
    }
    return queue;
}

/* One call for a page runs at a time, so that all who ask meanwhile can share the next. */
static bool may_start_next(const struct object_queue *queue) {
    if (list_is_empty(&queue->waiting) ||
        queue->running_count >= queue->flights->fetch->config->read_concurrency)
        return false;
    const struct flight *next = flight_of(queue->waiting.next);
    return !next->get.is_page || next->is_private || list_is_empty(&queue->running) ||
           flight_of(queue->running.previous)->is_late;
}

/* After any change to a queue: gives it a turn if it could start a flight, and frees it if idle. */
static void review_queue(struct object_queue *queue) {
    struct flights *flights = queue->flights;
    bool has_waiting = !list_is_empty(&queue->waiting);
    if (!may_start_next(queue))
        link_remove(&queue->turn);
    else if (!link_is_listed(&queue->turn))
        list_append(&flights->turns, &queue->turn);
    if (!has_waiting && list_is_empty(&queue->running) && !queue->is_window_open) {
        assert(list_is_empty(&queue->gathering) && queue->running_count == 0);
        map_remove(&flights->queues, name_of(queue));
        free(queue);
    }
}

static void on_finished(struct ranged_get *get, const struct err *failure);
static void on_piece(struct ranged_get *get);
static void attend(struct task *task);

static void dispatch(struct object_queue *queue) {
    struct fetch *fetch = queue->flights->fetch;
    /* Admission set no memory aside for gaps, so flights merge only while half of it is free. */
    if (queue->may_have_neighbours && budget_used(&fetch->budget) <= fetch->budget.limit / 2) {
        struct coalesce_rule rule = fetch->rule;
        if (rule.mode == COALESCE_AUTO)
            rule.speed = upstream_speed(&fetch->main);
        merge_waiting(queue, &rule);
        queue->may_have_neighbours = false;
    }
    struct flight *flight = flight_of(list_pop(&queue->waiting));
    list_append(&queue->running, &flight->link);
    flight->is_running = flight->has_slot = true;
    queue->running_count++;
    queue->flights->running_count++;
    queue->flights->running_by_bucket[queue->bucket]++;
    assert(queue->running_count <= fetch->config->read_concurrency);

    /* Each call is on exactly one bill. */
    assert(!list_is_empty(&flight->subscriptions) && !flight->get.transfer.bill);
    struct subscription *payer = subscription_of(flight->subscriptions.next);
    payer->pays = true;
    if (flight->is_stream) {
        payer->read->follower->pays = true;
        flight->get.delivered = on_piece;
    }
    ranged_get_assign(&flight->get, payer->round->requester, payer->read->handle);
    flight->get.finished = on_finished;
    flight->task.run = attend;
    loop_post(flight->get.transfer.loop, &flight->task);
}

static struct object_queue *next_in_turn(struct flights *flights) {
    unsigned free = flights->fetch->slots - flights->running_count;
    if (free == 0)
        return NULL;
    list_each (link, &flights->turns) {
        struct object_queue *queue = CONTAINER_OF(link, struct object_queue, turn);
        if (share_allows(flights->running_by_bucket[queue->bucket], free, BUCKET_MULTIPLE))
            return queue;
    }
    return NULL;
}

static void fill_slots(struct flights *flights) {
    for (struct object_queue *queue; (queue = next_in_turn(flights));) {
        link_remove(&queue->turn);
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

/* After someone has left it: aborts a flight that nobody waits for or follows. */
static void review_flight(struct flight *flight) {
    if (flight->is_running && !flight_is_wanted(flight)) {
        loop_post(flight->get.transfer.loop, &flight->task);
    } else if (!flight->is_running && list_is_empty(&flight->subscriptions)) {
        stream_remove_followers(flight);
        link_remove(&flight->link);
        review_queue(flight->queue);
        flight_free(flight);
    }
}

static void leave_flights(struct round *round, bool even_running) {
    list_each (link, &round->subscriptions) {
        struct subscription *subscription = CONTAINER_OF(link, struct subscription, in_round);
        struct flight *flight = subscription->flight;
        if (flight->is_running && !even_running)
            continue;
        unsubscribe(subscription);
        review_flight(flight);
    }
}

static void leave_stream(struct follower *follower) {
    struct flight *stream = follower->stream;
    stream_remove_follower(follower);
    if (stream)
        review_flight(stream);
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
    read->sent_at = get->dispatched_at;
    read->size_if_beyond = max_u64(read->size_if_beyond, get->size_if_beyond);
    if (read->found && get->found)
        read->is_mixed |= !versions_equal(read->found, get->found);
    else if (get->found)
        read->found = version_retain(get->found);
    return extents_add(&read->have, &get->got) &&
           (!subscription->pays || !range_size(get->got.range) ||
            array_push(&read->paid, get->got.range));
}

static bool may_serve_stale(const struct subscription *subscription, const struct err *failure) {
    const struct object_read *read = subscription->read;
    return read->kind == READ_CONFIRM && !read->is_doubted &&
           freshness_excuses(subscription->round->requester, read->handle, failure);
}

static void serve_subscriber(struct flight *flight, struct subscription *subscription,
                             const struct err *failure) {
    struct round *round = subscription->round;
    struct object *object = &subscription->read->handle->object;
    bool was_seen = object->etag != NULL;
    if (failure && failure->kind == ERR_NOT_FOUND && object->optional && !was_seen)
        object->absent = true;
    else if (failure && may_serve_stale(subscription, failure))
        subscription->read->handle->is_confirmed = true;
    else if (failure)
        fail_round(round, failure);
    else if (!hand_over(&flight->get, subscription))
        fail_for_memory(round);
    unsubscribe(subscription);
    if (list_is_empty(&round->subscriptions))
        round->wake(round);
}

static void report_missing(const struct flight *flight, const struct err *failure) {
    const struct origin_request *request = &flight->get.transfer.request;
    const char *bucket = (const char *)name_of(flight->queue).ptr + 1;
    if (failure && strcmp(failure->code, "NoSuchKey") == 0 &&
        !params_find(&request->query, "versionId"))
        freshness_saw_missing(flight->queue->flights->fetch, bucket, request->key,
                              flight->get.dispatched_at);
}

static void update_disk(const struct flight *flight, const struct err *failure) {
    struct disk *disk = flight->queue->flights->fetch->disk;
    const struct ranged_get *get = &flight->get;
    if (!disk)
        return;
    if (failure && (failure->kind == ERR_CHANGED || failure->kind == ERR_NOT_FOUND))
        disk_forget(disk, name_of(flight->queue));
    else if (!failure && get->found)
        disk_keep(disk, name_of(flight->queue), get->found, get->dispatched_at, &get->got);
}

/* Caching under the lock leaves no moment at which the bytes are neither cached nor in flight. */
static void update_cache(struct flight *flight, const struct err *failure) {
    struct cache *cache = flight->queue->flights->fetch->cache;
    struct bytes name = name_of(flight->queue);
    struct ranged_get *get = &flight->get;
    if (flight->is_private || get->is_page)
        return;
    report_missing(flight, failure);
    update_disk(flight, failure);
    if (failure && (failure->kind == ERR_CHANGED || failure->kind == ERR_NOT_FOUND)) {
        struct version *cached = version_get(cache, name);
        if (cached && (!*get->pin || etags_equal(cached->etag, get->pin)))
            cache_remove(cache, name);
        version_release(cached);
    } else if (!failure && get->found && flight->largest_cached > 0 &&
               get->found->size <= flight->largest_cached) {
        struct version *known = version_learn(cache, name, get->found, get->dispatched_at);
        version_release(get->found);
        get->found = known;
        if (range_size(get->got.range))
            version_put_part(known, cache, &get->got, flight->retention);
    }
}

/* This may free the queue, if the flight has left it. */
static void give_up_slot(struct flight *flight) {
    struct flights *flights = flight->queue->flights;
    flight->queue->running_count -= flight->has_slot;
    flights->running_count -= flight->has_slot;
    flights->running_by_bucket[flight->queue->bucket] -= flight->has_slot;
    flight->has_slot = false;
    review_queue(flight->queue);
    fill_slots(flights);
}

/* Frees a running flight. Call it on the flight's loop, with the lock held; it releases the lock.
 */
static void land(struct flight *flight) {
    struct flights *flights = flight->queue->flights;
    assert(flight->is_running && !flight_is_wanted(flight));
    link_remove(&flight->link);
    give_up_slot(flight);
    pthread_mutex_unlock(&flights->lock);
    loop_unpost(flight->get.transfer.loop, &flight->task);
    flight_free(flight);
}

static void on_finished(struct ranged_get *get, const struct err *failure) {
    struct flight *flight = CONTAINER_OF(get, struct flight, get);
    pthread_mutex_lock(&flight->queue->flights->lock);
    update_cache(flight, failure);
    if (flight->is_stream && !failure)
        stream_pass_piece(flight);
    for (struct link *link; (link = list_pop(&flight->subscriptions));)
        serve_subscriber(flight, subscription_of(link), failure);
    stream_remove_followers(flight);
    land(flight);
}

/* From its first piece on, a stream is of a known version, and goes at its readers' pace. It then
 * needs no slot, which a slow reader could otherwise hold for as long as it liked. */
static void establish_stream(struct flight *stream) {
    struct ranged_get *get = &stream->get;
    const char *pin = arena_string(&get->arena, bytes_str(get->found->etag));
    get->pin = pin ? pin : get->pin;
    get->size = get->found->size;
    give_up_slot(stream);
}

static void on_piece(struct ranged_get *get) {
    struct flight *stream = CONTAINER_OF(get, struct flight, get);
    struct flights *flights = stream->queue->flights;
    pthread_mutex_lock(&flights->lock);
    update_cache(stream, NULL);
    if (stream->has_slot)
        establish_stream(stream);
    stream_pass_piece(stream);
    list_each (link, &stream->subscriptions)
        if (subscription_of(link)->read->follower->next < stream->position)
            serve_subscriber(stream, subscription_of(link), NULL);
    bool is_ahead = list_is_empty(&stream->subscriptions);
    pthread_mutex_unlock(&flights->lock);
    /* The last piece is never held back, so that the call ends and its connection is kept. */
    if (is_ahead && range_size(get->rest) > STREAM_PIECE)
        transfer_pause(&get->transfer, true);
}

static void on_late(struct timer *timer) {
    struct flight *flight = CONTAINER_OF(timer, struct flight, lateness);
    struct flights *flights = flight->queue->flights;
    pthread_mutex_lock(&flights->lock);
    flight->is_late = true;
    review_queue(flight->queue);
    fill_slots(flights);
    pthread_mutex_unlock(&flights->lock);
}

/* On the flight's loop, whenever those who want it have changed. */
static void attend(struct task *task) {
    struct flight *flight = CONTAINER_OF(task, struct flight, task);
    struct flights *flights = flight->queue->flights;
    pthread_mutex_lock(&flights->lock);
    if (!flight_is_wanted(flight)) {
        land(flight);
        return;
    }
    bool is_awaited = !list_is_empty(&flight->subscriptions);
    pthread_mutex_unlock(&flights->lock);
    if (!flight->has_started) {
        flight->has_started = true;
        flight->lateness.fire = on_late;
        if (flight->get.is_page)
            timer_set(flight->get.transfer.loop, &flight->lateness, PAGE_PATIENCE);
        ranged_get_start(&flight->get);
    } else if (is_awaited) {
        transfer_pause(&flight->get.transfer, false);
    }
}

static bool add_flight(struct object_queue *queue, struct round *round, struct object_read *read,
                       struct byte_range asked) {
    struct flight *flight = flight_new(queue, round, read, asked);
    if (!flight)
        return false;
    if (flight->is_stream)
        stream_add_follower(flight, read->follower);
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

/* A flight of either kind that will bring the follower's next byte, its own stream first. */
static struct flight *find_flight_to_follow(struct object_queue *queue, struct round *round,
                                            struct object_read *read) {
    const struct follower *follower = read->follower;
    if (follower->stream && stream_will_reach(follower->stream, follower))
        return follower->stream;
    struct range next_byte = {follower->next, follower->next + 1};
    struct link *lists[] = {&queue->running, &queue->waiting};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        list_each (link, lists[i]) {
            struct flight *flight = flight_of(link);
            struct byte_range asked = flight->get.asked;
            if (may_share(flight, round, read) &&
                (flight->is_stream ? stream_will_reach(flight, follower)
                                   : !asked.from_end && range_covers(asked.range, next_byte)))
                return flight;
        }
    }
    return NULL;
}

static bool follow(struct object_queue *queue, struct round *round, struct object_read *read) {
    struct follower *follower = read->follower;
    struct flight *flight = find_flight_to_follow(queue, round, read);
    /* Between rounds it can only be on a running stream, so leaving does not free the queue. */
    if (flight != follower->stream)
        leave_stream(follower);
    if (!flight) {
        uint64_t end = min_u64(follower->until, read->handle->object.size);
        return add_flight(queue, round, read, (struct byte_range){.range = {follower->next, end}});
    }
    if (!subscribe(flight, round, read))
        return false;
    subscription_of(flight->subscriptions.previous)->pays = follower->pays;
    if (flight->is_stream && !follower->stream)
        stream_add_follower(flight, follower);
    if (flight->is_stream && flight->is_running)
        loop_post(flight->get.transfer.loop, &flight->task);
    return true;
}

static bool share_or_add(struct object_queue *queue, struct round *round,
                         struct object_read *read) {
    bool is_served;
    return share_flights(queue, round, read, &is_served) &&
           (is_served || add_own_flights(queue, round, read));
}

static bool join_read(struct flights *flights, struct round *round, struct object_read *read) {
    if (read->follower && read->wanted.count && !follower_advance(read))
        return false;
    /* A flight may have landed since the caller looked. */
    if (object_read_needs_origin(read) && !object_read_gather(read, round->requester))
        return false;
    if (!object_read_needs_origin(read))
        return true;
    struct object_queue *queue = queue_for(flights, read->handle->name);
    if (!queue)
        return false;
    bool ok = read->follower ? follow(queue, round, read) : share_or_add(queue, round, read);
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

void flights_unfollow(struct flights *flights, struct follower *follower) {
    pthread_mutex_lock(&flights->lock);
    leave_stream(follower);
    pthread_mutex_unlock(&flights->lock);
}

void flights_forget(struct flights *flights, struct bytes name) {
    pthread_mutex_lock(&flights->lock);
    cache_remove(flights->fetch->cache, name);
    if (flights->fetch->disk)
        disk_forget(flights->fetch->disk, name);
    struct object_queue *queue = map_get(&flights->queues, name);
    if (queue)
        list_each (link, &queue->running)
            flight_of(link)->is_private = true;
    pthread_mutex_unlock(&flights->lock);
}

struct version *flights_take_from_disk(struct flights *flights, struct bytes name,
                                       unsigned generation, struct version *stored,
                                       bool is_for_memory) {
    struct fetch *fetch = flights->fetch;
    struct version *known = NULL;
    pthread_mutex_lock(&flights->lock);
    if (disk_generation(fetch->disk, name) == generation)
        known = is_for_memory ? version_learn(fetch->cache, name, stored, stored->confirmed_at)
                              : version_retain(stored);
    pthread_mutex_unlock(&flights->lock);
    return known;
}

void flights_fill(struct flights *flights, struct bytes name, struct version *version,
                  const struct extent *content) {
    struct cache *cache = flights->fetch->cache;
    pthread_mutex_lock(&flights->lock);
    struct version *known = version_learn(cache, name, version, atomic_load(&version->read_at));
    if (flights->fetch->disk)
        disk_keep(flights->fetch->disk, name, known, atomic_load(&version->read_at), content);
    if (range_size(content->range))
        version_put_part(known, cache, content, RETAIN_IF_REUSED);
    pthread_mutex_unlock(&flights->lock);
    version_release(known);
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
