#include "proxy/fetch/round.h"

enum round_state round_gather(struct waiter *round, struct err *err) {
    enum round_state state = ROUND_READY;
    for (size_t i = 0; i < round->job_count; i++) {
        if (!job_gather(&round->jobs[i], round->requester)) {
            (void)err_no_memory(err);
            return ROUND_FAILED;
        }
        if (job_needs_origin(&round->jobs[i]))
            state = ROUND_NEEDS_ORIGIN;
    }
    return state;
}

bool round_settle(struct waiter *round, struct err *err) {
    if (round->failure.kind != ERR_NONE) {
        if (err->kind == ERR_NONE)
            *err = round->failure;
        return false;
    }
    for (size_t i = 0; i < round->job_count; i++)
        if (!job_settle(&round->jobs[i], round->requester, err))
            return false;
    return true;
}

struct blocking_round {
    struct waiter waiter;
    sem_t *wakeup;
};

static void wake_worker(struct waiter *waiter) {
    sem_post(CONTAINER_OF(waiter, struct blocking_round, waiter)->wakeup);
}

bool round_run(struct requester *requester, struct job *jobs, size_t count, bool may_block,
               struct err *err) {
    struct blocking_round round = {
        .waiter = {.requester = requester, .jobs = jobs, .job_count = count, .wake = wake_worker},
        .wakeup = &requester->wakeup,
    };
    enum round_state state = round_gather(&round.waiter, err);
    if (state != ROUND_NEEDS_ORIGIN)
        return state == ROUND_READY && round_settle(&round.waiter, err);
    if (!may_block)
        return err_set(err, ERR_WOULD_BLOCK, "not cached");

    struct flights *flights = requester->fetch->flights;
    bool ok = !flights_join(flights, &round.waiter) || requester_sleep(requester, err);
    flights_leave(flights, &round.waiter);
    return ok && round_settle(&round.waiter, err);
}
