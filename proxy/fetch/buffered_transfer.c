#include "proxy/fetch/buffered_transfer.h"

#include "base/units.h"

#define MAX_REPLY (64 * MIB)

struct transfer_group {
    struct requester *requester;
    struct buffered_transfer *items;
    size_t count, unfinished;
    struct err failure;
};

static struct buffered_transfer *buffered_of(struct transfer *transfer) {
    return CONTAINER_OF(transfer, struct buffered_transfer, transfer);
}

static bool on_head(struct transfer *transfer, const struct reply *reply, struct err *err) {
    (void)reply, (void)err;
    buffered_of(transfer)->body.len = 0;
    return true;
}

static bool on_body(struct transfer *transfer, struct bytes part, struct err *err) {
    struct text *body = &buffered_of(transfer)->body;
    text_put(body, part);
    return text_ok(body, err) &&
           (body->len <= MAX_REPLY ||
            err_set(err, ERR_ORIGIN, "the origin's reply is over %s", human_size(MAX_REPLY).text));
}

static void on_done(struct transfer *transfer, const struct err *failure) {
    struct transfer_group *group = buffered_of(transfer)->group;
    if (failure && group->failure.kind == ERR_NONE)
        group->failure = *failure;
    if (--group->unfinished == 0)
        sem_post(&group->requester->wakeup);
}

static const struct transfer_events buffered_events = {
    .head = on_head, .body = on_body, .done = on_done};

static void start_all(void *argument) {
    struct transfer_group *group = argument;
    struct requester *requester = group->requester;
    for (size_t i = 0; i < group->count; i++) {
        struct buffered_transfer *buffered = &group->items[i];
        struct transfer *transfer = &buffered->transfer;
        buffered->group = group;
        buffered->body.budget = &requester->fetch->budget;
        transfer->events = &buffered_events;
        transfer->upstream = fetch_locate(requester->fetch, &transfer->request.bucket);
        transfer->loop = requester->loop;
        transfer->bill = requester->bill;
        transfer_start(transfer);
    }
}

static void end_all(void *argument) {
    struct transfer_group *group = argument;
    for (size_t i = 0; i < group->count; i++)
        transfer_end(&group->items[i].transfer);
}

bool buffered_transfers_run(struct requester *requester, struct buffered_transfer *items,
                            size_t count, struct err *err) {
    struct transfer_group group = {
        .requester = requester, .items = items, .count = count, .unfinished = count};
    loop_call(requester->loop, start_all, &group);
    bool ok = requester_sleep(requester, err);
    loop_call(requester->loop, end_all, &group);
    if (ok && group.failure.kind != ERR_NONE && err->kind == ERR_NONE)
        *err = group.failure;
    return ok && group.failure.kind == ERR_NONE;
}
