#include "proxy/fetch/flights.h"

#include "base/map.h"
#include "proxy/fetch/flight.h"
#include "proxy/http/conditions.h"

struct flights {
    struct fetch *fetch;
    pthread_mutex_t lock;
    struct map lines;
    struct link turns; /* Lines take slots in turn, so that a large plan starves nobody. */
    unsigned running_count;
};

static struct bytes name_of(const struct line *line) {
    return bytes_of(line->name, line->name_len);
}

static void close_window(struct timer *timer);

static struct line *line_for(struct flights *flights, struct bytes name) {
    struct line *line = map_get(&flights->lines, name);
    if (line)
        return line;
    line = malloc(sizeof *line + name.len);
    if (!line)
        return NULL;
    *line = (struct line){.flights = flights, .window.fire = close_window, .name_len = name.len};
    memcpy(line->name, name.ptr, name.len);
    list_init(&line->gathering);
    list_init(&line->waiting);
    list_init(&line->running);
    if (!map_put(&flights->lines, name_of(line), line)) {
        free(line);
        return NULL;
    }
    return line;
}

/* After any change to a line: gives it a turn if it could start a flight, and frees it if idle. */
static void review_line(struct line *line) {
    struct flights *flights = line->flights;
    bool has_waiting = !list_is_empty(&line->waiting);
    if (!has_waiting || line->running_count >= flights->fetch->config->read_concurrency)
        link_remove(&line->turn);
    else if (!link_is_listed(&line->turn))
        list_append(&flights->turns, &line->turn);
    if (!has_waiting && !line->running_count && !line->is_window_open) {
        map_remove(&flights->lines, name_of(line));
        free(line);
    }
}

static void on_finished(struct read *read, const struct err *failure);
static void start_or_abort(struct task *task);

static void dispatch(struct line *line) {
    struct fetch *fetch = line->flights->fetch;
    if (line->may_have_neighbours) {
        struct coalesce_rule rule = fetch->rule;
        if (rule.mode == COALESCE_AUTO)
            rule.speed = upstream_speed(&fetch->main);
        line_merge(line, &rule);
        line->may_have_neighbours = false;
    }
    struct flight *flight = flight_of(list_pop(&line->waiting));
    list_append(&line->running, &flight->link);
    flight->is_running = true;
    line->running_count++;
    line->flights->running_count++;

    struct claim *payer = claim_in_flight(flight->claims.next);
    payer->pays = true;
    read_assign(&flight->read, payer->waiter->requester, payer->job->handle);
    flight->read.finished = on_finished;
    flight->task.run = start_or_abort;
    loop_post(flight->read.transfer.loop, &flight->task);
}

static void fill_slots(struct flights *flights) {
    while (flights->running_count < flights->fetch->config->origin_concurrency &&
           !list_is_empty(&flights->turns)) {
        struct line *line = CONTAINER_OF(list_pop(&flights->turns), struct line, turn);
        dispatch(line);
        review_line(line);
    }
}

static void close_window(struct timer *timer) {
    struct line *line = CONTAINER_OF(timer, struct line, window);
    struct flights *flights = line->flights;
    pthread_mutex_lock(&flights->lock);
    for (struct link *link; (link = list_pop(&line->gathering));)
        list_append(&line->waiting, link);
    line->is_window_open = false;
    line->may_have_neighbours = true;
    review_line(line);
    fill_slots(flights);
    pthread_mutex_unlock(&flights->lock);
}

static void free_claim(struct claim *claim) {
    link_remove(&claim->in_flight);
    link_remove(&claim->in_waiter);
    free(claim);
}

static void give_up_claims(struct waiter *waiter, bool even_running) {
    list_each (link, &waiter->claims) {
        struct claim *claim = CONTAINER_OF(link, struct claim, in_waiter);
        struct flight *flight = claim->flight;
        if (flight->is_running && !even_running)
            continue;
        free_claim(claim);
        if (!list_is_empty(&flight->claims))
            continue;
        if (flight->is_running) {
            loop_post(flight->read.transfer.loop, &flight->task);
        } else {
            link_remove(&flight->link);
            review_line(flight->line);
            flight_free(flight);
        }
    }
}

/* The waiter still sees its running reads out, so that its bill is final when it answers. */
static void fail_waiter(struct waiter *waiter, const struct err *failure) {
    if (waiter->failure.kind == ERR_NONE) {
        waiter->failure = *failure;
        give_up_claims(waiter, false);
    }
}

static void fail_for_memory(struct waiter *waiter) {
    struct err failure = {0};
    (void)err_no_memory(&failure);
    fail_waiter(waiter, &failure);
}

static bool hand_over(const struct read *read, struct claim *claim) {
    struct job *job = claim->job;
    job->size_if_beyond = max_u64(job->size_if_beyond, read->size_if_beyond);
    if (job->found && read->found)
        job->is_mixed |= !versions_equal(job->found, read->found);
    else if (read->found)
        job->found = version_retain(read->found);
    return extents_add(&job->have, &read->got) && (!claim->pays || !range_size(read->got.range) ||
                                                   array_push(&job->paid, read->got.range));
}

static void serve_claim(struct flight *flight, struct claim *claim, const struct err *failure) {
    struct waiter *waiter = claim->waiter;
    struct object *object = &claim->job->handle->object;
    bool was_seen = object->etag != NULL;
    if (failure && failure->kind == ERR_NOT_FOUND && object->optional && !was_seen)
        object->absent = true;
    else if (failure)
        fail_waiter(waiter, failure);
    else if (!hand_over(&flight->read, claim))
        fail_for_memory(waiter);
    free_claim(claim);
    if (list_is_empty(&waiter->claims))
        waiter->wake(waiter);
}

/* Caching under the lock leaves no moment at which the bytes are neither cached nor in flight. */
static void update_cache(struct flight *flight, const struct err *failure) {
    struct cache *cache = flight->line->flights->fetch->cache;
    struct bytes name = name_of(flight->line);
    struct read *read = &flight->read;
    if (flight->is_private)
        return;
    if (failure && (failure->kind == ERR_CHANGED || failure->kind == ERR_NOT_FOUND)) {
        struct version *cached = version_recall(cache, name);
        if (cached && (!*read->pin || etags_equal(cached->etag, read->pin)))
            cache_remove(cache, name);
        version_release(cached);
    } else if (!failure && read->found && flight->is_cacheable) {
        struct version *known = version_learn(cache, name, read->found, read->dispatched_at);
        version_release(read->found);
        read->found = known;
        if (range_size(read->got.range))
            version_keep_part(known, cache, &read->got, flight->retention);
    }
}

/* On the flight's loop, with the lock held; it releases the lock. */
static void land(struct flight *flight) {
    struct line *line = flight->line;
    struct flights *flights = line->flights;
    link_remove(&flight->link);
    line->running_count--;
    flights->running_count--;
    review_line(line);
    fill_slots(flights);
    pthread_mutex_unlock(&flights->lock);
    loop_unpost(flight->read.transfer.loop, &flight->task);
    flight_free(flight);
}

static void on_finished(struct read *read, const struct err *failure) {
    struct flight *flight = CONTAINER_OF(read, struct flight, read);
    pthread_mutex_lock(&flight->line->flights->lock);
    update_cache(flight, failure);
    for (struct link *link; (link = list_pop(&flight->claims));)
        serve_claim(flight, claim_in_flight(link), failure);
    land(flight);
}

static void start_or_abort(struct task *task) {
    struct flight *flight = CONTAINER_OF(task, struct flight, task);
    struct flights *flights = flight->line->flights;
    pthread_mutex_lock(&flights->lock);
    if (list_is_empty(&flight->claims)) {
        land(flight);
        return;
    }
    pthread_mutex_unlock(&flights->lock);
    read_start(&flight->read);
}

static bool queue_flight(struct line *line, struct waiter *waiter, struct job *job,
                         struct byte_range asked) {
    struct flight *flight = flight_new(line, waiter, job, asked);
    if (!flight)
        return false;
    uint64_t window = flight->may_merge ? line->flights->fetch->config->coalesce_window : 0;
    line->may_have_neighbours |= flight->may_merge && !list_is_empty(&line->waiting);
    list_append(window ? &line->gathering : &line->waiting, &flight->link);
    if (window && !line->is_window_open) {
        line->is_window_open = true;
        timer_set(waiter->requester->loop, &line->window, window);
    }
    return true;
}

static bool queue_own_reads(struct line *line, struct waiter *waiter, struct job *job) {
    if (job->kind != JOB_RANGES)
        return queue_flight(line, waiter, job, (struct byte_range){{0, job->tail}, true});
    struct ranges reads = {0};
    bool ok = job_plan(job, waiter->requester, &reads);
    for (size_t i = 0; ok && i < reads.count; i++)
        ok = queue_flight(line, waiter, job, (struct byte_range){.range = reads.items[i]});
    array_free(&reads);
    return ok;
}

static bool join_job(struct flights *flights, struct waiter *waiter, struct job *job) {
    /* A read may have landed since the caller looked. */
    if (job_needs_origin(job) && !job_gather(job, waiter->requester))
        return false;
    if (!job_needs_origin(job))
        return true;
    struct line *line = line_for(flights, job->handle->name);
    if (!line)
        return false;
    bool is_served;
    bool ok = line_share(line, waiter, job, &is_served) &&
              (is_served || queue_own_reads(line, waiter, job));
    review_line(line);
    return ok;
}

bool flights_join(struct flights *flights, struct waiter *waiter) {
    pthread_mutex_lock(&flights->lock);
    list_init(&waiter->claims);
    bool ok = true;
    for (size_t i = 0; ok && i < waiter->job_count; i++)
        ok = join_job(flights, waiter, &waiter->jobs[i]);
    if (!ok)
        fail_for_memory(waiter);
    fill_slots(flights);
    bool must_wait = !list_is_empty(&waiter->claims);
    pthread_mutex_unlock(&flights->lock);
    return must_wait;
}

void flights_leave(struct flights *flights, struct waiter *waiter) {
    pthread_mutex_lock(&flights->lock);
    give_up_claims(waiter, true);
    pthread_mutex_unlock(&flights->lock);
}

void flights_forget(struct flights *flights, struct bytes name) {
    pthread_mutex_lock(&flights->lock);
    cache_remove(flights->fetch->cache, name);
    struct line *line = map_get(&flights->lines, name);
    if (line)
        list_each (link, &line->running)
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
    /* A line outlives its flights while its window is open. */
    size_t position = 0;
    for (struct line *line; (line = map_next(&flights->lines, &position));) {
        timer_cancel(&line->window);
        free(line);
    }
    map_free(&flights->lines);
    free(flights);
}
