#include "proxy/fetch/flight.h"

static bool add_claim(struct flight *flight, struct waiter *waiter, struct job *job) {
    struct claim *claim = malloc(sizeof *claim);
    if (!claim)
        return false;
    *claim = (struct claim){.flight = flight, .waiter = waiter, .job = job};
    list_append(&flight->claims, &claim->in_flight);
    list_append(&waiter->claims, &claim->in_waiter);
    return true;
}

struct flight *flight_new(struct line *line, struct waiter *waiter, struct job *job,
                          struct byte_range asked) {
    struct flight *flight = calloc(1, sizeof *flight);
    if (!flight)
        return NULL;
    flight->line = line;
    flight->is_private = requester_is_private(waiter->requester);
    flight->may_merge = job->may_merge && !asked.from_end && !flight->is_private;
    flight->is_cacheable = job->handle->is_immutable || job->why != PURPOSE_DATA;
    flight->retention = job->why == PURPOSE_DATA ? RETAIN_IF_REUSED : RETAIN_EAGERLY;
    list_init(&flight->claims);
    if (!read_init(&flight->read, job, asked) || !add_claim(flight, waiter, job)) {
        flight_free(flight);
        return NULL;
    }
    return flight;
}

void flight_free(struct flight *flight) {
    read_end(&flight->read);
    free(flight);
}

static bool may_share(const struct flight *flight, const struct waiter *waiter,
                      const struct job *job) {
    const struct requester *requester = waiter->requester;
    if (flight->is_private || requester_is_private(requester) || list_is_empty(&flight->claims))
        return false;
    /* A call sent before the request arrived could miss a write that its client knows of. */
    if (flight->is_running && flight->read.dispatched_at < requester->arrived &&
        (!job->handle->is_immutable || job->is_doubted))
        return false;
    if (job->kind == JOB_CONFIRM)
        return flight->read.unless == job->handle->version;
    return !flight->read.unless && bytes_is(bytes_str(job->handle->object.etag), flight->read.pin);
}

static bool brings_something(const struct flight *flight, const struct job *job) {
    struct byte_range asked = flight->read.asked;
    if (job->kind == JOB_RANGES)
        return !asked.from_end && ranges_size_within(&job->missing, asked.range) > 0;
    return asked.from_end && range_size(asked.range) >= job->tail;
}

bool line_share(struct line *line, struct waiter *waiter, struct job *job, bool *is_served) {
    struct link *lists[] = {&line->running, &line->waiting, &line->gathering};
    struct ranges shared = {0};
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        list_each (link, lists[i]) {
            struct flight *flight = flight_of(link);
            bool has_its_tail = job->kind != JOB_RANGES && shared.count > 0;
            if (ok && !has_its_tail && may_share(flight, waiter, job) &&
                brings_something(flight, job))
                ok =
                    array_push(&shared, flight->read.asked.range) && add_claim(flight, waiter, job);
        }
    }
    ranges_normalize(&shared);
    ok = ok && ranges_subtract(&job->missing, &shared);
    *is_served = job->kind == JOB_RANGES ? job->missing.count == 0 : shared.count > 0;
    array_free(&shared);
    return ok;
}

static void absorb(struct flight *survivor, struct flight *flight) {
    for (struct link *link; (link = list_pop(&flight->claims));) {
        claim_in_flight(link)->flight = survivor;
        list_append(&survivor->claims, link);
    }
    link_remove(&flight->link);
    flight_free(flight);
}

/* Gives each planned read to the oldest flight inside it, which absorbs the others. */
static void follow_plan(struct link *flights, const struct ranges *reads) {
    struct flight **survivors = calloc(reads->count, sizeof *survivors);
    if (!survivors)
        return;
    list_each (link, flights) {
        struct flight *flight = flight_of(link);
        size_t i = ranges_search(reads, flight->read.asked.range.start);
        if (i == reads->count || !range_covers(reads->items[i], flight->read.asked.range))
            continue;
        if (survivors[i]) {
            absorb(survivors[i], flight);
            survivors[i]->read.asked.range = reads->items[i];
        } else {
            survivors[i] = flight;
        }
    }
    free(survivors);
}

/* Without the memory to plan, the flights simply stay apart. */
static void merge_group(struct link *flights, const struct coalesce_rule *rule) {
    struct ranges wanted = {0}, reads = {0};
    bool ok = true;
    list_each (link, flights)
        ok = ok && array_push(&wanted, flight_of(link)->read.asked.range);
    ranges_normalize(&wanted);
    if (ok && wanted.count > 1 && coalesce(&wanted, rule, &reads) && reads.count < wanted.count)
        follow_plan(flights, &reads);
    array_free(&wanted);
    array_free(&reads);
}

void line_merge(struct line *line, const struct coalesce_rule *rule) {
    struct link pending;
    list_init(&pending);
    for (struct link *link; (link = list_pop(&line->waiting));)
        list_append(&pending, link);

    /* Only flights to one version merge. Each group takes the place of its oldest. */
    for (struct link *oldest; (oldest = list_pop(&pending));) {
        struct link group;
        list_init(&group);
        list_append(&group, oldest);
        if (flight_of(oldest)->may_merge) {
            list_each (link, &pending) {
                const struct flight *flight = flight_of(link);
                if (flight->may_merge && !strcmp(flight->read.pin, flight_of(oldest)->read.pin)) {
                    link_remove(link);
                    list_append(&group, link);
                }
            }
            merge_group(&group, rule);
        }
        for (struct link *link; (link = list_pop(&group));)
            list_append(&line->waiting, link);
    }
}
