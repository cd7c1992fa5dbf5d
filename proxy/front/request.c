#include "proxy/front/request.h"

#include <microhttpd.h>

#include "base/clock.h"
#include "base/map.h"

#define MEMORY_PATIENCE (10 * SECOND)

static void settle(void *context, const struct bill *bill) {
    struct front *front = context;
    if (bill->op) /* Otherwise it was a health check, or no HTTP at all. */
        front->proxy->settled(front->proxy, bill);
    atomic_fetch_sub_explicit(&front->open_bills, 1, memory_order_release);
}

static void settle_background(void *context, const struct bill *bill) {
    struct proxy *proxy = context;
    proxy->settled(proxy, bill);
}

struct bill *proxy_background_bill(struct proxy *proxy, const char *task, const char *bucket,
                                   const char *key) {
    struct bill *bill = bill_new_background(task, bucket, key);
    if (bill) {
        bill->settle = settle_background;
        bill->settle_context = proxy;
    }
    return bill;
}

static void write_id(char *out, uint64_t id) {
    for (int shift = 60; shift >= 0; shift -= 4)
        *out++ = "0123456789ABCDEF"[id >> shift & 15];
    *out = '\0';
}

struct request *request_new(struct front *front, struct MHD_Connection *connection,
                            const char *target) {
    struct request *request = malloc(sizeof *request);
    struct bill *bill = request ? bill_new() : NULL;
    if (!bill) {
        free(request);
        return NULL;
    }
    atomic_fetch_add_explicit(&front->open_bills, 1, memory_order_relaxed);
    bill->settle = settle;
    bill->settle_context = front;
    bill->keeps_rounds = front->proxy->keeps_rounds;
    bill->time = clock_wall();
    write_id(bill->id, front->next_id++);
    *request = (struct request){
        .front = front,
        .connection = connection,
        .bill = bill,
        .arena = &bill->arena,
        .target = arena_bytes(&bill->arena, bytes_str(target)),
        .holds = 1,
    };
    return request;
}

void request_hold(struct request *request) {
    request->holds++;
}

void request_release(struct request *request) {
    if (--request->holds > 0)
        return;
    if (request->clients)
        shared_release(&request->clients->shared);
    text_free(&request->error_body);
    bill_release(request->bill);
    free(request);
}

void request_wake(struct request *request) {
    if (!request->is_suspended)
        return;
    request->is_suspended = false;
    MHD_resume_connection(request->connection);
    timer_set(request->front->loop, &request->front->daemon_timer, 0);
}

void *request_install(struct request *request, const struct handler_ops *handler, size_t size,
                      struct err *err) {
    request->state = calloc(1, size);
    request->handler = request->state ? handler : NULL;
    if (!request->state)
        (void)err_no_memory(err);
    return request->state;
}

/* The rest of the budget is for those who are in already to grow into. */
bool request_may_enter(const struct request *request) {
    const struct budget *budget = &request_fetch(request)->budget;
    return budget_used(budget) <= budget->limit - budget->limit / 4;
}

static void try_again(struct timer *timer) {
    struct request *request = CONTAINER_OF(timer, struct request, memory_timer);
    request->when_memory_is_free(request);
}

bool request_await_memory(struct request *request, void (*retry)(struct request *)) {
    const struct budget *budget = &request_fetch(request)->budget;
    uint64_t now = loop_now(request->front->loop);
    if (request->memory_tries == 0)
        request->memory_deadline = now + MEMORY_PATIENCE;
    /* One that keeps failing while nearly all is free is simply too large. */
    bool is_alone = budget_used(budget) < budget->limit / 16;
    request->memory_tries_alone = is_alone ? request->memory_tries_alone + 1 : 0;
    if (now >= request->memory_deadline || request->memory_tries_alone > 2)
        return false;

    uint64_t longest = 4 * MILLISECOND << min_u64(request->memory_tries++, 6);
    request->when_memory_is_free = retry;
    request->memory_timer.fire = try_again;
    timer_set(request->front->loop, &request->memory_timer,
              longest / 2 + map_hash(bytes_str(request->bill->id)) % longest);
    return true;
}
