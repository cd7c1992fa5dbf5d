#include "proxy/front/request.h"

#include <microhttpd.h>

#include "base/clock.h"
#include "proxy/front/response.h"

static void settle(void *context, const struct bill *bill) {
    struct front *front = context;
    if (bill->op) /* Otherwise it was a health check, or no HTTP at all. */
        front->proxy->settled(front->proxy, bill);
    atomic_fetch_sub_explicit(&front->open_bills, 1, memory_order_release);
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
    ticket_release(&request->ticket);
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

static void on_decided(struct ticket *ticket, const struct err *refusal) {
    struct request *request = CONTAINER_OF(ticket, struct request, ticket);
    if (refusal)
        response_fail(request, refusal);
    else
        request->when_admitted(request);
}

bool request_admit(struct request *request, enum demand demand, uint64_t bytes,
                   void (*later)(struct request *)) {
    struct ticket *ticket = &request->ticket;
    const struct bill *bill = request->bill;
    const char *client = bill->client ? bill->client : bill->remote;
    if (!ticket->admission)
        ticket_init(ticket, request->front->proxy->admission, request->front->loop, request->bucket,
                    client ? client : "", on_decided);
    request->when_admitted = later;
    return !ticket->is_waiting && ticket_ask(ticket, demand, bytes);
}
