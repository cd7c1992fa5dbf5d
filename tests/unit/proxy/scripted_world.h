/* A loop, a clock and an origin that do only what a test says, on the test's own thread.
 *
 * The functions here take the place of the real ones when the program is linked, so include this
 * file in one test program at a time, and never from tests/unit/support/. */
#pragma once

#include <inttypes.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/units.h"
#include "proxy/http/headers.h"
#include "proxy/origin/origin.h"
#include "tests/unit/support/check.h"

/* The clock. */

static uint64_t scripted_now = 1000 * SECOND;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
int clock_gettime(clockid_t clock, struct timespec *out) {
    if (clock != CLOCK_MONOTONIC)
        return (int)syscall(SYS_clock_gettime, clock, out);
    *out = (struct timespec){(time_t)(scripted_now / SECOND), (long)(scripted_now % SECOND)};
    return 0;
}

/* The loop. */

struct loop {
    struct link tasks, timers;
};

static struct loop the_loop = {{&the_loop.tasks, &the_loop.tasks},
                               {&the_loop.timers, &the_loop.timers}};

uint64_t loop_now(const struct loop *loop) {
    (void)loop;
    return scripted_now;
}

void loop_post(struct loop *loop, struct task *task) {
    if (!link_is_listed(&task->link))
        list_append(&loop->tasks, &task->link);
}

void loop_unpost(struct loop *loop, struct task *task) {
    (void)loop;
    link_remove(&task->link);
}

void loop_call(struct loop *loop, void (*function)(void *), void *argument) {
    (void)loop;
    function(argument);
}

void timer_set(struct loop *loop, struct timer *timer, uint64_t delay) {
    link_remove(&timer->link);
    timer->due = scripted_now + delay;
    struct link *at = loop->timers.next;
    while (at != &loop->timers && CONTAINER_OF(at, struct timer, link)->due <= timer->due)
        at = at->next;
    list_append(at, &timer->link);
}

void loops_stop(struct loops *loops) {
    (void)loops;
}

/* Runs the tasks, and the timers that fall due within `duration`, each at its own time. */
static inline void pass_time(uint64_t duration) {
    uint64_t end = scripted_now + duration;
    for (;;) {
        for (struct link *link; (link = list_pop(&the_loop.tasks));) {
            struct task *task = CONTAINER_OF(link, struct task, link);
            task->run(task);
        }
        struct timer *timer = CONTAINER_OF(the_loop.timers.next, struct timer, link);
        if (list_is_empty(&the_loop.timers) || timer->due > end)
            break;
        scripted_now = timer->due;
        timer_cancel(timer);
        timer->fire(timer);
    }
    scripted_now = end;
}

static inline void run_loop(void) {
    pass_time(0);
}

/* The origin. Every object is OBJECT_SIZE long, and its bytes follow from its ETag. */

enum { OBJECT_SIZE = 4 << 20, MOST_CALLS = 1024 };

struct scripted_call {
    struct call call;
    struct call_listener *listener;
    struct task send;
    struct arena arena;
    struct origin_request request;
    struct reply reply;
    const char *etag;
    struct range unsent;
    bool is_cancelled, is_paused, is_done;
};

static struct scripted_call calls[MOST_CALLS];
static size_t call_count;

static inline uint8_t object_byte(const char *etag, uint64_t offset) {
    return (uint8_t)(offset % 251 + (uint8_t)etag[1]);
}

static void pause_call(struct call *call, bool paused) {
    ((struct scripted_call *)call)->is_paused = paused;
}

static void cancel_call(struct call *call) {
    struct scripted_call *scripted = (struct scripted_call *)call;
    assert_false(scripted->is_cancelled || scripted->is_done);
    scripted->is_cancelled = true;
    loop_unpost(&the_loop, &scripted->send);
}

static void send_call(struct task *task) {
    struct scripted_call *call = CONTAINER_OF(task, struct scripted_call, send);
    call->listener->events->sent(call->listener);
}

static struct call *make_call(struct origin *origin, struct loop *loop,
                              const struct origin_request *request, struct call_listener *listener,
                              struct err *err) {
    (void)origin, (void)err;
    static const struct call_ops ops = {.pause = pause_call, .cancel = cancel_call};
    assert_true(call_count < MOST_CALLS);
    struct scripted_call *call = &calls[call_count++];
    *call = (struct scripted_call){.call.ops = &ops, .listener = listener, .send.run = send_call};
    call->request.bucket = arena_string(&call->arena, bytes_str(request->bucket));
    call->request.key = arena_string(&call->arena, bytes_str(request->key));
    params_add_all(&call->request.headers, &call->arena, &request->headers);
    params_add_all(&call->request.query, &call->arena, &request->query);
    loop_post(loop, &call->send);
    return &call->call;
}

static void forget_calls(struct origin *origin) {
    (void)origin;
    while (call_count > 0)
        arena_free(&calls[--call_count].arena);
}

struct origin *origin_open(const struct origin_config *config, const struct loops *loops,
                           struct err *err) {
    (void)config, (void)loops, (void)err;
    static const struct origin_ops ops = {.call = make_call, .free = forget_calls};
    static struct origin origin = {.ops = &ops, .description = "a script"};
    return &origin;
}

static inline const char *header_of_call(size_t index, const char *name) {
    assert_true(index < call_count);
    const char *value = header_get(&calls[index].request.headers, name);
    return value ? value : "";
}

static inline void add_reply_header(size_t index, const char *name, const char *value) {
    header_add(&calls[index].reply.headers, &calls[index].arena, name, value);
}

/* Ends a call, with a whole reply if `failure` is NULL. The loop does not run meanwhile. */
static inline void end_call(size_t index, const struct err *failure) {
    struct scripted_call *call = &calls[index];
    call->is_done = !call->is_cancelled;
    if (call->is_done)
        call->listener->events->done(call->listener, failure);
}

static inline void reply_with(size_t index, unsigned status, struct bytes body) {
    struct scripted_call *call = &calls[index];
    assert_true(index < call_count && !call->is_cancelled && !call->is_done);
    call->reply.status = status;
    call->reply.length = body.len;
    call->listener->events->head(call->listener, &call->reply);
    if (!call->is_cancelled && body.len)
        call->listener->events->body(call->listener, body);
    end_call(index, NULL);
}

/* Sends the head of the reply to a ranged GET from the version with this ETag, whatever its
 * conditions say. */
static inline void begin_answer(size_t index, const char *etag) {
    struct scripted_call *call = &calls[index];
    struct byte_ranges asked;
    struct err err = {0};
    assert_ok(byte_ranges_parse(header_of_call(index, "range"), &call->arena, &asked, &err), &err);
    call->etag = etag;
    call->unsent = byte_range_resolve(asked.items[0], OBJECT_SIZE);
    add_reply_header(index, "etag", etag);
    add_reply_header(index, "content-range", format_content_range(call->unsent, OBJECT_SIZE).text);
    call->reply.status = 206;
    call->reply.length = range_size(call->unsent);
    call->listener->events->head(call->listener, &call->reply);
}

/* Sends up to `size` more bytes of it, and ends the call with the last. */
static inline void continue_answer(size_t index, uint64_t size) {
    static uint8_t body[OBJECT_SIZE];
    struct scripted_call *call = &calls[index];
    size = min_u64(size, range_size(call->unsent));
    for (uint64_t i = 0; i < size; i++)
        body[i] = object_byte(call->etag, call->unsent.start++);
    if (!call->is_cancelled)
        call->listener->events->body(call->listener, bytes_of(body, size));
    if (range_size(call->unsent) == 0)
        end_call(index, NULL);
}

static inline void answer_call(size_t index, const char *etag) {
    begin_answer(index, etag);
    continue_answer(index, OBJECT_SIZE);
}

static inline void refuse_call(size_t index, unsigned status, const char *code) {
    char body[128];
    snprintf(body, sizeof body, "<Error><Code>%s</Code><Message>no</Message></Error>", code);
    reply_with(index, status, bytes_str(body));
}
