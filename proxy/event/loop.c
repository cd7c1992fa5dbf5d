#include "proxy/event/loop.h"

#include <semaphore.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"

enum { EVENTS_PER_TURN = 128, TASKS_PER_PASS = 256, PASSES_PER_TURN = 4 };

struct loop {
    unsigned index;
    pthread_t thread;
    bool is_running;
    int epoll;
    struct watch wakeup;

    /* The loop's own thread. */
    uint64_t now;
    struct link timers; /* Soonest first. */
    struct epoll_event events[EVENTS_PER_TURN];
    int event_count;

    pthread_mutex_t lock;
    struct link tasks;
    bool is_asleep; /* It saw no task and waits, or is about to: a poster must wake it. */
    bool is_stopping;
};

unsigned loop_index(const struct loop *loop) {
    return loop->index;
}

uint64_t loop_now(const struct loop *loop) {
    return loop->now;
}

/* Call with the lock held. */
static void wake(struct loop *loop) {
    if (loop->is_asleep && !pthread_equal(pthread_self(), loop->thread))
        eventfd_write(loop->wakeup.fd, 1);
    loop->is_asleep = false;
}

void loop_post(struct loop *loop, struct task *task) {
    pthread_mutex_lock(&loop->lock);
    if (!link_is_listed(&task->link))
        list_append(&loop->tasks, &task->link);
    wake(loop);
    pthread_mutex_unlock(&loop->lock);
}

void loop_unpost(struct loop *loop, struct task *task) {
    pthread_mutex_lock(&loop->lock);
    link_remove(&task->link);
    pthread_mutex_unlock(&loop->lock);
}

struct awaited_task {
    struct task task;
    void (*function)(void *);
    void *argument;
    sem_t finished;
};

static void run_awaited(struct task *task) {
    struct awaited_task *awaited = CONTAINER_OF(task, struct awaited_task, task);
    awaited->function(awaited->argument);
    sem_post(&awaited->finished);
}

void loop_call(struct loop *loop, void (*function)(void *), void *argument) {
    struct awaited_task awaited = {
        .task.run = run_awaited, .function = function, .argument = argument};
    sem_init(&awaited.finished, 0, 0);
    loop_post(loop, &awaited.task);
    while (sem_wait(&awaited.finished) != 0)
        continue;
    sem_destroy(&awaited.finished);
}

static uint64_t due_of(const struct link *link) {
    return CONTAINER_OF(link, struct timer, link)->due;
}

/* Timers are nearly all either very short or one of a few long timeouts, so searching from the
 * nearer end finds the place at once. */
static struct link *first_due_after(struct link *timers, uint64_t due) {
    if (list_is_empty(timers) || due >= due_of(timers->previous))
        return timers;
    struct link *at = timers->next;
    if (due <= due_of(at) / 2 + due_of(timers->previous) / 2) {
        while (due_of(at) <= due)
            at = at->next;
        return at;
    }
    for (at = timers; at->previous != timers && due_of(at->previous) > due;)
        at = at->previous;
    return at;
}

void timer_set(struct loop *loop, struct timer *timer, uint64_t delay) {
    link_remove(&timer->link);
    timer->due = delay ? clock_monotonic() + min_u64(delay, UINT64_MAX / 2) : loop->now;
    list_append(first_due_after(&loop->timers, timer->due), &timer->link);
}

bool loop_watch(struct loop *loop, struct watch *watch, uint32_t events) {
    struct epoll_event event = {.events = events, .data.ptr = watch};
    if (epoll_ctl(loop->epoll, watch->is_added ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, watch->fd, &event))
        return false;
    watch->is_added = true;
    return true;
}

void loop_unwatch(struct loop *loop, struct watch *watch) {
    if (watch->is_added)
        epoll_ctl(loop->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
    watch->is_added = false;
    /* Its owner may free it now, though this turn still has an event for it. */
    for (int i = 0; i < loop->event_count; i++)
        if (loop->events[i].data.ptr == watch)
            loop->events[i].data.ptr = NULL;
}

static void dispatch_events(struct loop *loop, int timeout_ms) {
    loop->event_count = epoll_wait(loop->epoll, loop->events, EVENTS_PER_TURN, timeout_ms);
    loop->now = clock_monotonic();
    for (int i = 0; i < loop->event_count; i++) {
        struct watch *watch = loop->events[i].data.ptr;
        if (watch)
            watch->ready(watch, loop->events[i].events);
    }
    loop->event_count = 0;
}

static void run_tasks(struct loop *loop) {
    for (int i = 0; i < TASKS_PER_PASS; i++) {
        pthread_mutex_lock(&loop->lock);
        struct link *link = list_pop(&loop->tasks);
        pthread_mutex_unlock(&loop->lock);
        if (!link)
            return;
        struct task *task = CONTAINER_OF(link, struct task, link);
        task->run(task);
    }
}

/* Those set meanwhile wait for the next pass, so that one cannot starve the sockets.
 * False if none was due. */
static bool fire_timers(struct loop *loop) {
    struct link due;
    list_init(&due);
    while (!list_is_empty(&loop->timers) && due_of(loop->timers.next) <= loop->now)
        list_append(&due, list_pop(&loop->timers));
    bool any = !list_is_empty(&due);
    for (struct link *link; (link = list_pop(&due));) {
        struct timer *timer = CONTAINER_OF(link, struct timer, link);
        timer->fire(timer);
    }
    return any;
}

static int milliseconds_to_next_timer(const struct loop *loop) {
    if (list_is_empty(&loop->timers))
        return -1;
    uint64_t due = due_of(loop->timers.next), now = clock_monotonic();
    return due <= now ? 0 : (int)min_u64((due - now - 1) / MILLISECOND + 1, INT32_MAX);
}

static void *run_loop(void *argument) {
    struct loop *loop = argument;
    for (;;) {
        pthread_mutex_lock(&loop->lock);
        bool is_idle = loop->is_asleep = list_is_empty(&loop->tasks);
        bool is_stopping = loop->is_stopping;
        pthread_mutex_unlock(&loop->lock);
        if (is_idle && is_stopping)
            return NULL;
        dispatch_events(loop, is_idle ? milliseconds_to_next_timer(loop) : 0);
        /* One step of a request often readies the next, which need not wait for another poll. */
        int passes = 0;
        do
            run_tasks(loop);
        while (fire_timers(loop) && ++passes < PASSES_PER_TURN);
    }
}

/* The eventfd is edge-triggered, so it need not be read. */
static void ignore_wakeup(struct watch *watch, uint32_t events) {
    (void)watch, (void)events;
}

static bool start_loop(struct loop *loop, struct err *err) {
    list_init(&loop->timers);
    list_init(&loop->tasks);
    pthread_mutex_init(&loop->lock, NULL);
    loop->epoll = epoll_create1(EPOLL_CLOEXEC);
    loop->wakeup.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    loop->wakeup.ready = ignore_wakeup;
    if (loop->epoll < 0 || loop->wakeup.fd < 0 ||
        !loop_watch(loop, &loop->wakeup, EPOLLIN | EPOLLET))
        return err_set(err, ERR_SYSTEM, "cannot make an event loop: %m");
    /* The lock keeps the new thread from reading `thread` before it is set. */
    pthread_mutex_lock(&loop->lock);
    loop->is_running = thread_start(&loop->thread, "keyhole-loop", run_loop, loop, err);
    pthread_mutex_unlock(&loop->lock);
    return loop->is_running;
}

bool loops_start(struct loops *loops, unsigned count, struct err *err) {
    *loops = (struct loops){.items = calloc(count, sizeof *loops->items)};
    if (!loops->items)
        return err_no_memory(err);
    while (loops->count < count) {
        struct loop *loop = calloc(1, sizeof *loop);
        if (!loop)
            return err_no_memory(err);
        loop->index = loops->count;
        loops->items[loops->count++] = loop;
        if (!start_loop(loop, err))
            return false;
    }
    return true;
}

void loops_stop(struct loops *loops) {
    for (unsigned i = 0; i < loops->count; i++) {
        struct loop *loop = loops->items[i];
        if (!loop->is_running)
            continue;
        pthread_mutex_lock(&loop->lock);
        loop->is_stopping = true;
        wake(loop);
        pthread_mutex_unlock(&loop->lock);
        pthread_join(loop->thread, NULL);
        loop->is_running = false;
    }
}

void loops_free(struct loops *loops) {
    loops_stop(loops);
    for (unsigned i = 0; i < loops->count; i++) {
        close(loops->items[i]->epoll);
        close(loops->items[i]->wakeup.fd);
        pthread_mutex_destroy(&loops->items[i]->lock);
        free(loops->items[i]);
    }
    free(loops->items);
    *loops = (struct loops){0};
}
