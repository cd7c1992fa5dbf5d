#include "proxy/front/write.h"

#include "base/escape.h"
#include "proxy/fetch/transfer.h"
#include "proxy/front/create_bucket.h"
#include "proxy/front/response.h"
#include "proxy/front/write_body.h"
#include "proxy/http/headers.h"

enum { LARGEST_REPLY = 16 * 1024 * 1024 }; /* A batch delete's reply repeats every key. */

/* One write on its way from the client to the origin. It lives on the request's loop. */
struct write {
    struct request *request;
    struct write_plan plan;
    struct write_body body;

    struct tracked_write tracked;
    struct transfer transfer;
    struct upload upload;
    struct timer client_is_slow;
    bool is_calling;

    unsigned status;
    struct params reply_headers;
    struct text reply;
};

static struct write *write_of(struct transfer *transfer) {
    return CONTAINER_OF(transfer, struct write, transfer);
}

/* The origin stores nothing of an upload that lacks its last byte. */
static void stop(struct write *write) {
    tracked_write_abandoned(&write->tracked, write->body.unsent == 0);
    write->is_calling = false;
    timer_cancel(&write->client_is_slow);
    transfer_end(&write->transfer);
    write_body_free(&write->body);
}

static void write_free(struct write *write) {
    stop(write);
    text_free(&write->reply);
    free(write);
}

static void fail(struct write *write, const struct err *failure) {
    stop(write);
    response_fail(write->request, failure);
}

/* While the upload waits for the client, the origin's silence is not its fault. This restarts the
 * origin's timeout, so that only --client-timeout can end the wait. */
static void restart_origin_timeout(struct timer *timer) {
    transfer_resume_upload(&CONTAINER_OF(timer, struct write, client_is_slow)->transfer);
}

static size_t send_body(struct upload *upload, uint8_t *out, size_t room) {
    struct write *write = CONTAINER_OF(upload, struct write, upload);
    size_t n = write_body_send(&write->body, out, room);
    if (n == UPLOAD_WAIT)
        timer_set(write->transfer.loop, &write->client_is_slow,
                  write->transfer.upstream->config.timeout / 2);
    else
        timer_cancel(&write->client_is_slow);
    if (!write->body.is_verified && write_body_has_room(&write->body))
        request_wake(write->request);
    return n;
}

static bool on_head(struct transfer *transfer, const struct reply *reply, struct err *err) {
    struct write *write = write_of(transfer);
    if (write->body.unsent > 0)
        return err_set(err, ERR_ORIGIN, "the origin accepted the write before it had the body");
    write->status = reply->status;
    params_add_all(&write->reply_headers, write->request->arena, &reply->headers);
    return arena_ok(write->request->arena, err);
}

static bool on_body(struct transfer *transfer, struct bytes part, struct err *err) {
    struct write *write = write_of(transfer);
    /* S3 sends a blank now and then during a long copy, which must count as progress. */
    transfer_resume_upload(transfer);
    if (write->reply.len + part.len > LARGEST_REPLY)
        return err_set(err, ERR_ORIGIN, "the origin's answer to a write has no end");
    write->request->bill->use.index += part.len;
    text_put(&write->reply, part);
    return text_ok(&write->reply, err);
}

static void respond(struct write *write, unsigned status, const struct params *headers) {
    if (status >= 300)
        response_begin_refusal(write->request, text_bytes(&write->reply), headers);
    else
        response_begin(write->request, text_bytes(&write->reply));
    response_relay_headers(write->request, headers);
    response_send(write->request, status);
    stop(write);
}

static void on_done(struct transfer *transfer, const struct err *failure) {
    struct write *write = write_of(transfer);
    struct request *request = write->request;
    if (transfer->refusal)
        tracked_write_answered(&write->tracked, transfer->refusal, BYTES(""));
    else if (!failure)
        tracked_write_answered(
            &write->tracked,
            &(struct reply){.status = write->status, .headers = write->reply_headers},
            text_bytes(&write->reply));
    if (request->is_over) {
        write_free(write);
        request_release(request);
    } else if (transfer->refusal && !transfer->refusal_body.failed) {
        write->reply = transfer->refusal_body;
        transfer->refusal_body = (struct text){0};
        respond(write, transfer->refusal->status, &transfer->refusal->headers);
    } else if (failure) {
        struct err explained = *failure;
        if (write->body.unsent == 0)
            err_add_context(&explained, "the write may or may not have happened");
        bill_discard(request->bill);
        fail(write, &explained);
    } else {
        respond(write, write->status, &write->reply_headers);
    }
}

static const struct transfer_events write_events = {
    .head = on_head, .body = on_body, .done = on_done};

static bool call_origin(struct write *write, struct err *err) {
    struct request *request = write->request;
    if (write->is_calling) {
        transfer_resume_upload(&write->transfer);
        return true;
    }
    assert(write->body.is_verified || write->body.may_stream);
    write->upload.read = send_body;
    write_body_attach(&write->body, &write->upload, &write->plan, request->arena);
    if (!arena_ok(request->arena, err))
        return false;
    if (write->upload.size > 0 || strcmp(request->method, "DELETE") != 0)
        write->plan.passed.upload = &write->upload;
    write->transfer = (struct transfer){
        .events = &write_events,
        .upstream = &request_fetch(request)->main,
        .loop = request->front->loop,
        .bill = request->bill,
        .request = write->plan.passed,
    };
    write->tracked = (struct tracked_write){.fetch = request_fetch(request),
                                            .request = &write->plan.passed,
                                            .keys = &write->plan.keys,
                                            .effect = write->plan.effect,
                                            .size = write->body.unsent};
    tracked_write_begin(&write->tracked);
    write->body.copy = write->tracked.content;
    write->is_calling = true;
    transfer_start(&write->transfer);
    return true;
}

/* An upload that streams holds its memory for as long as its client takes, so it is never small. */
static bool is_admitted(struct write *write) {
    struct request *request = write->request;
    if (ticket_has_memory(&request->ticket))
        return true;
    uint64_t buffer = write_body_memory(&write->body), bytes = buffer + USUAL_STEP / 4;
    enum demand demand =
        buffer < write->body.limit ? demand_for_transfer(bytes) : DEMAND_LARGE_TRANSFER;
    return request_admit(request, demand, bytes, request_wake);
}

static void receive(struct request *request, struct bytes *wire) {
    struct write *write = request->state;
    struct err err;
    err_clear(&err);
    if (request->ticket.is_waiting || !is_admitted(write))
        return;
    bool ok =
        write_body_reserve(&write->body, &err) && write_body_receive(&write->body, wire, &err);
    if (ok && (write->is_calling || wire->len > 0))
        ok = call_origin(write, &err);
    if (!ok)
        fail(write, &err);
}

static void start(struct request *request) {
    struct write *write = request->state;
    struct err err = {0};
    if (!write_body_verify(&write->body, &err) ||
        (write->plan.is_batch &&
         !write_plan_batch(&write->plan, request, text_bytes(&write->body.buffer), &err)) ||
        !call_origin(write, &err))
        fail(write, &err);
}

/* A write whose body is complete runs on after its client has left. If it were cancelled, it could
 * still land after its keys had been forgotten, and leave the old bytes in the cache. */
static void end(struct request *request) {
    struct write *write = request->state;
    if (write->is_calling && write->body.is_verified)
        request_hold(request);
    else
        write_free(write);
}

static const struct handler_ops write_ops = {.receive = receive, .start = start, .end = end};

static bool refuse(const struct request *request, const char *reason, struct err *err) {
    return err_set_s3(err, ERR_REFUSED, 405, "MethodNotAllowed",
                      "this %s is refused because %s; a POST of keys needs ?lookup",
                      quoted(bytes_str(request->method)).text, reason);
}

bool write_accept(struct request *request, struct err *err) {
    if (request_fetch(request)->main.origin->folder)
        return refuse(request, "a folder origin is read-only", err);
    if (!request_config(request)->pass_writes)
        return refuse(request, "keyhole only reads unless it is started with --writes pass", err);
    if (is_create_bucket(request))
        return create_bucket_accept(request, err);
    struct write *write = request_install(request, &write_ops, sizeof *write, err);
    if (!write)
        return false;
    write->request = request;
    write->client_is_slow.fire = restart_origin_timeout;
    return write_plan(&write->plan, request, err) &&
           write_body_init(&write->body, request, write->plan.is_batch, err);
}
