#include "proxy/fetch/round.h"

#include <assert.h>

#include "proxy/fetch/flights.h"

static bool gather(struct round *round, bool *needs_origin, struct err *err) {
    for (size_t i = 0; i < round->count; i++) {
        if (!object_read_gather(&round->reads[i], round->requester))
            return err_no_memory(err);
        /* A follower's stream has to hear of every step, and may have left it a piece. */
        const struct follower *follower = round->reads[i].follower;
        *needs_origin |=
            object_read_needs_origin(&round->reads[i]) || (follower && follower->has_joined);
    }
    return true;
}

static bool settle(struct round *round, struct err *err) {
    assert(!round->is_waiting);
    if (round->failure.kind != ERR_NONE) {
        if (err->kind == ERR_NONE)
            *err = round->failure;
        return false;
    }
    for (size_t i = 0; i < round->count; i++)
        if (!object_read_settle(&round->reads[i], round->requester, err))
            return false;
    return true;
}

static enum round_state begin(struct round *round, bool may_call_origin, struct err *err) {
    assert(!round->is_waiting);
    err_clear(&round->failure);
    bool needs_origin = false;
    if (!gather(round, &needs_origin, err))
        return ROUND_FAILED;
    if (needs_origin && !may_call_origin) {
        err_record(err, ERR_WOULD_BLOCK, "not cached");
        return ROUND_FAILED;
    }
    round->is_waiting = needs_origin && flights_join(round->requester->fetch->flights, round);
    if (round->is_waiting)
        return ROUND_WAITING;
    return settle(round, err) ? ROUND_DONE : ROUND_FAILED;
}

static void stop_waiting(struct round *round) {
    flights_leave(round->requester->fetch->flights, round);
    round->is_waiting = false;
}

static void on_landed(struct task *task) {
    struct round *round = CONTAINER_OF(task, struct round, landed);
    struct err err = {0};
    stop_waiting(round);
    round->done(round, settle(round, &err) ? NULL : &err);
}

static void wake_loop(struct round *round) {
    loop_post(round->requester->loop, &round->landed);
}

enum round_state round_start(struct round *round, bool may_call_origin, struct err *err) {
    round->wake = wake_loop;
    round->landed.run = on_landed;
    return begin(round, may_call_origin, err);
}

void round_cancel(struct round *round) {
    if (!round->is_waiting)
        return;
    stop_waiting(round);
    loop_unpost(round->requester->loop, &round->landed);
}

void round_end_following(struct requester *requester, struct follower *follower,
                         const struct handle *handle) {
    if (follower->has_joined)
        flights_unfollow(requester->fetch->flights, follower);
    follower_settle(follower, handle, requester->bill);
}

static void wake_worker(struct round *round) {
    sem_post(&round->requester->wakeup);
}

bool round_run(struct requester *requester, struct object_read *reads, size_t count, bool may_block,
               struct err *err) {
    struct round round = {
        .requester = requester, .reads = reads, .count = count, .wake = wake_worker};
    enum round_state state = begin(&round, may_block, err);
    if (state != ROUND_WAITING)
        return state == ROUND_DONE;
    bool is_wanted = requester_sleep(requester, err);
    stop_waiting(&round);
    return is_wanted && settle(&round, err);
}
