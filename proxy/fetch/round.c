#include "proxy/fetch/round.h"

#include <assert.h>

#include "proxy/fetch/disk_reads.h"
#include "proxy/fetch/flights.h"

#define USUAL_DOCUMENT (64 * KIB)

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
    for (size_t i = 0; i < round->count; i++) {
        if (object_read_settle(&round->reads[i], round->requester, err))
            continue;
        if (err->kind == ERR_CHANGED)
            disk_reads_distrust(round->requester, &round->reads[i]);
        return false;
    }
    return true;
}

/* Takes what is at hand. Without `may_call_origin` it fails unless that is everything. */
static bool begin(struct round *round, bool may_call_origin, bool *needs_origin, struct err *err) {
    assert(!round->is_waiting);
    err_clear(&round->failure);
    return gather(round, needs_origin, err) &&
           (may_call_origin || !*needs_origin || err_set(err, ERR_WOULD_BLOCK, "not cached"));
}

static bool start_waiting(struct round *round) {
    round->is_waiting = flights_join(round->requester->fetch->flights, round);
    return round->is_waiting;
}

static bool must_wait_for_disk(struct round *round) {
    round->disk_reads = disk_reads_new(round->requester, round->reads, round->count);
    return round->disk_reads && !disk_reads_try(round->disk_reads);
}

/* Adds what the disk has found, if it was asked, and works out again what is missing. */
static bool take_from_disk(struct round *round, bool *needs_origin, struct err *err) {
    if (!round->disk_reads)
        return true;
    *needs_origin = false;
    bool ok = disk_reads_deliver(round->disk_reads, round->requester, round->reads, err) &&
              gather(round, needs_origin, err);
    disk_reads_free(round->disk_reads);
    round->disk_reads = NULL;
    return ok;
}

static void stop_waiting(struct round *round) {
    if (round->disk_reads)
        disk_reads_free(round->disk_reads);
    else
        flights_leave(round->requester->fetch->flights, round);
    round->disk_reads = NULL;
    round->is_waiting = false;
}

static void on_landed(struct task *task) {
    struct round *round = CONTAINER_OF(task, struct round, landed);
    struct err err = {0};
    stop_waiting(round);
    round->done(round, settle(round, &err) ? NULL : &err);
}

static void on_disk_done(struct task *task) {
    struct round *round = CONTAINER_OF(task, struct round, disk_done);
    struct err err = {0};
    bool needs_origin = true;
    round->is_waiting = false;
    if (!take_from_disk(round, &needs_origin, &err))
        round->done(round, &err);
    else if (!needs_origin || !start_waiting(round))
        round->done(round, settle(round, &err) ? NULL : &err);
}

static void wake_loop(struct round *round) {
    loop_post(round->requester->loop, &round->landed);
}

enum round_state round_start(struct round *round, bool may_call_origin, struct err *err) {
    round->wake = wake_loop;
    round->landed.run = on_landed;
    bool needs_origin = false;
    if (!begin(round, may_call_origin, &needs_origin, err))
        return ROUND_FAILED;
    if (needs_origin && must_wait_for_disk(round)) {
        round->is_waiting = true;
        round->disk_done.run = on_disk_done;
        disk_reads_start(round->disk_reads, &round->disk_done);
        return ROUND_WAITING;
    }
    if (!take_from_disk(round, &needs_origin, err))
        return ROUND_FAILED;
    if (needs_origin && start_waiting(round))
        return ROUND_WAITING;
    return settle(round, err) ? ROUND_DONE : ROUND_FAILED;
}

static uint64_t cost_of(const struct object_read *read, const struct requester *requester) {
    if (!object_read_needs_origin(read))
        return 0;
    if (read->kind != READ_RANGES)
        return read->tail;
    struct ranges plan = {0};
    uint64_t cost = object_read_plan(read, requester, &plan) ? ranges_size(&plan) : 0;
    array_free(&plan);
    /* A document of unknown size is asked for up to its limit, which few come near. */
    bool is_document = read->why != PURPOSE_DATA && read->handle->object.size == SIZE_UNKNOWN;
    return is_document ? min_u64(cost, USUAL_DOCUMENT) : cost;
}

uint64_t round_cost(const struct round *round) {
    uint64_t cost = 0;
    for (size_t i = 0; i < round->count; i++)
        cost += min_u64(cost_of(&round->reads[i], round->requester), UINT64_MAX / 2 - cost);
    return cost;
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

/* The memory is asked for on this thread, which can wait for it, and not by the flights. */
static bool fetch_and_sleep(struct round *round, struct err *err) {
    struct budget *budget = &round->requester->fetch->budget;
    uint64_t cost = round_cost(round);
    if (!budget_take(budget, cost))
        return err_over_budget(err);
    bool needs_origin = true;
    if (must_wait_for_disk(round))
        disk_reads_wait(round->disk_reads);
    bool ok = take_from_disk(round, &needs_origin, err);
    if (ok && needs_origin && start_waiting(round)) {
        ok = requester_sleep(round->requester, err);
        stop_waiting(round);
    }
    budget_give(budget, cost);
    return ok;
}

bool round_run(struct requester *requester, struct object_read *reads, size_t count, bool may_block,
               struct err *err) {
    struct round round = {
        .requester = requester, .reads = reads, .count = count, .wake = wake_worker};
    bool needs_origin = false;
    return begin(&round, may_block, &needs_origin, err) &&
           (!needs_origin || fetch_and_sleep(&round, err)) && settle(&round, err);
}
