#include "proxy/front/create_bucket.h"

#include "proxy/fetch/transfer.h"
#include "proxy/front/parse.h"
#include "proxy/front/response.h"

struct bucket_check {
    struct request *request;
    struct transfer transfer; /* A HeadBucket. */
};

static bool ignore_head(struct transfer *transfer, const struct reply *reply, struct err *err) {
    (void)transfer, (void)reply, (void)err;
    return true;
}

static bool ignore_body(struct transfer *transfer, struct bytes part, struct err *err) {
    (void)transfer, (void)part, (void)err;
    return true;
}

static void on_done(struct transfer *transfer, const struct err *failure) {
    struct err err = {0};
    if (!failure)
        err_record_s3(&err, ERR_REFUSED, 409, "BucketAlreadyOwnedByYou",
                      "the bucket exists already");
    else if (failure->kind == ERR_NOT_FOUND)
        err_record_s3(&err, ERR_REFUSED, 405, "MethodNotAllowed",
                      "keyhole creates no buckets: create this one at the origin");
    else
        err = *failure;
    response_fail(CONTAINER_OF(transfer, struct bucket_check, transfer)->request, &err);
}

static const struct transfer_events check_events = {
    .head = ignore_head, .body = ignore_body, .done = on_done};

static void start(struct request *request) {
    struct bucket_check *check = request->state;
    transfer_start(&check->transfer);
}

static void end(struct request *request) {
    struct bucket_check *check = request->state;
    transfer_end(&check->transfer);
    free(check);
}

static const struct handler_ops create_bucket_ops = {.start = start, .end = end};

bool is_create_bucket(const struct request *request) {
    for (size_t i = 0; i < request->query.count; i++) {
        struct bytes name = request->query.items[i].name;
        if (!is_signature_parameter(name) && !bytes_is(name, "x-id"))
            return false;
    }
    return strcmp(request->method, "PUT") == 0 && *request->bucket && !*request->key;
}

bool create_bucket_accept(struct request *request, struct err *err) {
    request->bill->op = "CreateBucket";
    if (!client_may_write_within(request->client, request->bucket, err))
        return false;
    struct bucket_check *check = request_install(request, &create_bucket_ops, sizeof *check, err);
    if (!check)
        return false;
    check->request = request;
    check->transfer = (struct transfer){
        .events = &check_events,
        .upstream = &request_fetch(request)->main,
        .loop = request->front->loop,
        .bill = request->bill,
        .request = {.method = "HEAD", .bucket = request->bucket, .key = ""},
    };
    fetch_identify(request_fetch(request), request->bill, &check->transfer.request, request->arena);
    return arena_ok(request->arena, err);
}
