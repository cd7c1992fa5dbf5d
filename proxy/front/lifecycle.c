#include "proxy/front/lifecycle.h"

#include "base/clock.h"
#include "proxy/front/connection.h"
#include "proxy/front/query_cut.h"
#include "proxy/front/route.h"

/* A client that is still sending cannot read its refusal, so this much is read and dropped. */
#define MAX_DROPPED_BODY (256 * MIB)

/* Less of a body than this in one timeout counts as silence. */
#define LEAST_PROGRESS (4 * KIB)

/* A request starts here because only this callback sees the target as the client sent it. Later
 * ones get a decoded path, in which %2F and a slash look the same. */
void *lifecycle_begin(void *context, const char *target, struct MHD_Connection *handle) {
    struct front *front = context;
    struct connection *connection = connection_of(handle);
    if (!connection || !target)
        return NULL;
    connection_set_busy(connection);
    connection->request = request_new(front, handle, target);
    if (front->may_cut_query)
        cut_query(target);
    return connection->request;
}

static enum MHD_Result queue_response(struct request *request) {
    connection_of(request->connection)->deadline = 0;
    request->is_queued = true;
    return MHD_queue_response(request->connection, request->bill->status, request->response);
}

static bool should_refuse_before_body(const struct request *request) {
    uint64_t length = 0;
    bytes_to_u64(bytes_str(request->headers.content_length), &length);
    return request->is_answered && (request->headers.expect || length > MAX_DROPPED_BODY);
}

/* A response queued in this first call closes the connection, so most wait for the next. */
static enum MHD_Result on_head(struct request *request, const char *method) {
    struct connection *connection = connection_of(request->connection);
    connection_expect_more(connection);
    request->is_routed = true;
    request->arrived = clock_monotonic();
    request->method = arena_string(request->arena, bytes_str(method));
    request->bill->remote = arena_string(request->arena, bytes_str(connection->address.host));
    if (!request->method)
        return MHD_NO;
    route(request);
    if (request->is_broken)
        return MHD_NO;
    return should_refuse_before_body(request) ? queue_response(request) : MHD_YES;
}

static enum MHD_Result on_body(struct request *request, const char *data, size_t *size) {
    struct connection *connection = connection_of(request->connection);
    connection->body_since_deadline += *size;
    if (!connection->deadline || connection->body_since_deadline >= LEAST_PROGRESS)
        connection_expect_more(connection);

    struct bytes body = bytes_of(data, *size);
    if (!request->is_answered && request->handler->receive)
        request->handler->receive(request, &body);
    if (request->is_answered || !request->handler->receive) {
        request->body_dropped += body.len;
        body.len = 0;
    }
    *size = body.len;
    if (request->is_broken || request->body_dropped > MAX_DROPPED_BODY)
        return MHD_NO;
    if (body.len)
        connection_suspend(request);
    return MHD_YES;
}

static enum MHD_Result on_end_of_request(struct request *request) {
    if (!request->is_started && !request->is_answered) {
        request->is_started = true;
        request->handler->start(request);
    }
    if (request->is_broken)
        return MHD_NO;
    if (request->is_answered)
        return queue_response(request);
    connection_suspend(request);
    return MHD_YES;
}

enum MHD_Result lifecycle_continue(void *context, struct MHD_Connection *handle, const char *url,
                                   const char *method, const char *version, const char *data,
                                   size_t *size, void **slot) {
    (void)context, (void)handle, (void)url, (void)version;
    struct request *request = *slot;
    if (!request || request->is_broken)
        return MHD_NO;
    if (!request->is_routed)
        return on_head(request, method);
    return *size ? on_body(request, data, size) : on_end_of_request(request);
}

void lifecycle_end(void *context, struct MHD_Connection *handle, void **slot,
                   enum MHD_RequestTerminationCode code) {
    (void)context;
    struct request *request = *slot;
    if (!request)
        return;
    struct connection *connection = connection_of(handle);
    *slot = connection->request = NULL;
    connection_expect_more(connection);
    connection_set_idle(connection);
    /* After a failed body libmicrohttpd may keep the socket open until its next event, which
     * would leave the client waiting for the rest. */
    if (request->is_broken)
        shutdown(connection->hang_up.fd, SHUT_RDWR);
    request->is_over = true;
    request->is_suspended = false;
    ticket_cancel(&request->ticket);

    struct bill *bill = request->bill;
    bill->duration = clock_monotonic() - request->arrived;
    bill->complete = code == MHD_REQUEST_TERMINATED_COMPLETED_OK && !request->is_broken;
    if (bill->complete)
        bill->bytes_sent += request->buffered_length;
    if (!request->is_queued)
        bill->status = 499;
    if (request->handler)
        request->handler->end(request);
    if (request->response)
        MHD_destroy_response(request->response);
    request_release(request);
}
