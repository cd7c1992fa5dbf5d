/* An event loop on a thread of its own. Only loop_post() may be called from other threads.
 * Tasks, timers and watches are embedded in their owners and start zeroed, so using them never
 * allocates. */
#pragma once

#include "base/err.h"
#include "base/list.h"

struct loop;

struct loops {
    struct loop **items;
    unsigned count;
};

struct task {
    struct link link;
    void (*run)(struct task *);
};

struct timer {
    struct link link;
    uint64_t due;
    void (*fire)(struct timer *);
};

struct watch {
    int fd;
    bool is_added;
    void (*ready)(struct watch *, uint32_t events);
};

bool loops_start(struct loops *loops, unsigned count, struct err *err);
void loops_stop(struct loops *loops); /* Runs the tasks that are left, then ends the threads. */
void loops_free(struct loops *loops); /* After whatever still has timers or watches on them. */

unsigned loop_index(const struct loop *loop); /* Its place among its `loops`. */
uint64_t loop_now(const struct loop *loop);   /* When this turn began. */

/* Runs the task once, later, on the loop. Does nothing if it is still waiting to run. */
void loop_post(struct loop *loop, struct task *task);
void loop_unpost(struct loop *loop, struct task *task);

/* Runs `function` on the loop and waits for it. Not from the loop itself. */
void loop_call(struct loop *loop, void (*function)(void *), void *argument);

void timer_set(struct loop *loop, struct timer *timer, uint64_t delay); /* Sets or moves it. */

static inline void timer_cancel(struct timer *timer) {
    link_remove(&timer->link);
}

/* Starts watching for epoll `events`, or changes them. */
bool loop_watch(struct loop *loop, struct watch *watch, uint32_t events);
void loop_unwatch(struct loop *loop, struct watch *watch);
