/* Joins flights that wait for the same object, though they came from different requests. */
#include <assert.h>

#include "proxy/fetch/flight.h"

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

void merge_waiting(struct object_queue *queue, const struct coalesce_rule *rule) {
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
