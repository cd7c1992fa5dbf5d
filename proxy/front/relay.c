#include "proxy/front/relay.h"

#include "proxy/fetch/freshness.h"
#include "proxy/fetch/transfer.h"
#include "proxy/front/bucket_filter.h"
#include "proxy/front/known_answer.h"
#include "proxy/front/parse.h"
#include "proxy/front/response.h"
#include "proxy/http/headers.h"

/* A body up to this size arrives whole before the headers go, so that they are final and a failure
 * can be retried. */
#define HELD_BODY (256 * KIB)

/* A page of a listing is held whole, so that the cache can learn from it. S3's longest fits. */
#define HELD_PAGE (4 * MIB)

/* Of a body that streams, more than this unsent pauses the origin. One more step may follow. */
#define BACKLOG (64 * KIB)

#define HEAD_STEP (16 * KIB)

/* libmicrohttpd's buffer, while it asks for more of a body. */
struct outlet {
    uint8_t *out;
    size_t room, filled;
};

struct relay {
    struct request *request;
    struct transfer transfer;
    bool is_content; /* Bytes of an object, as opposed to a listing or an object's tags. */
    bool is_page;
    uint64_t sent_at;
    unsigned status;
    uint64_t length;
    struct params headers;
    struct range range; /* Of the object, in this reply. */

    uint64_t step;
    struct text buffer; /* The ticket pays for it. */
    size_t sent;        /* Of the buffer. */
    struct outlet outlet;
    bool is_known_long; /* From an earlier reply. */
    bool has_arrived;   /* All of the body. */
};

static struct relay *relay_of(struct transfer *transfer) {
    return CONTAINER_OF(transfer, struct relay, transfer);
}

static bool is_filtered(const struct request *request) {
    return request->client && !*request->bucket;
}

static bool asks_for_content(const struct request *request) {
    static const char *const subresources[] = {"acl",     "attributes", "legal-hold", "retention",
                                               "tagging", "torrent",    "uploadId"};
    for (size_t i = 0; i < COUNT_OF(subresources); i++)
        if (params_find(&request->query, subresources[i]))
            return false;
    return *request->key != '\0';
}

/* Some clients never compare a reply with the range that they asked for. */
static bool locate_range(struct relay *relay, const struct reply *reply, struct err *err) {
    struct request *request = relay->request;
    uint64_t size = reply->length;
    relay->range = (struct range){0, size};
    if (reply->status == 206 &&
        parse_content_range(header_get(&reply->headers, "content-range"), &relay->range, &size)) {
        struct byte_ranges asked;
        if (!byte_ranges_parse(request->headers.range, request->arena, &asked, err))
            return false;
        struct range due =
            asked.count == 1 ? byte_range_resolve(asked.items[0], size) : relay->range;
        if (due.start != relay->range.start || due.end != relay->range.end ||
            (reply->length != LENGTH_UNKNOWN && reply->length != range_size(due)))
            return err_set(err, ERR_ORIGIN, "the origin sent other bytes than were asked for");
        relay->length = range_size(due);
    } else if (reply->status != 200) {
        size = UINT64_MAX;
    }
    request->bill->object_size = size;
    return true;
}

static bool is_long(const struct relay *relay) {
    return relay->length != LENGTH_UNKNOWN && relay->length > HELD_BODY;
}

/* With the buffers of libcurl and libmicrohttpd, for a body of this length. */
static uint64_t memory_for(uint64_t length, uint64_t step) {
    if (length <= HELD_BODY)
        return step + length;
    return 3 * step + (length == LENGTH_UNKNOWN ? HELD_BODY : BACKLOG);
}

/* It was admitted with enough for any reply, and now keeps what this one needs. */
static bool fit_memory(struct relay *relay, struct err *err) {
    struct request *request = relay->request;
    if (request->is_head || relay->status == 304)
        return true;
    /* It would hold the reserve for as long as its client liked. */
    if (is_long(relay) && ticket_is_on_reserve(&request->ticket)) {
        relay->is_known_long = true;
        return err_over_budget(err);
    }
    uint64_t step = relay->transfer.request.step;
    ticket_resize(&request->ticket, memory_for(relay->length, step));
    uint64_t most_buffered = is_long(relay) ? BACKLOG + step : HELD_BODY + step;
    text_room(&relay->buffer, min_u64(relay->length, most_buffered));
    return text_ok(&relay->buffer, err);
}

static bool on_head(struct transfer *transfer, const struct reply *reply, struct err *err) {
    struct relay *relay = relay_of(transfer);
    struct request *request = relay->request;
    bill_discard(request->bill);
    relay->status = reply->status;
    relay->length = reply->length;
    relay->buffer.len = relay->headers.count = 0;
    params_add_all(&relay->headers, request->arena, &reply->headers);
    return arena_ok(request->arena, err) &&
           (!relay->is_content || locate_range(relay, reply, err)) && fit_memory(relay, err);
}

static void report_page(const struct relay *relay, struct bytes document) {
    const struct request *request = relay->request;
    if (relay->is_page && relay->status == 200)
        freshness_saw_page(request_fetch(request), request->bucket, &request->query, document,
                           relay->sent_at);
}

static bool is_held_whole(const struct relay *relay) {
    uint64_t largest_page = min_u64(HELD_PAGE, request_fetch(relay->request)->budget.limit / 16);
    return is_filtered(relay->request) ||
           (relay->is_page && !relay->transfer.is_committed && relay->buffer.len <= largest_page);
}

static void begin_stream(struct relay *relay) {
    struct request *request = relay->request;
    report_page(relay, BYTES(""));
    uint64_t planned = relay->length == LENGTH_UNKNOWN ? 0 : relay->length - relay->buffer.len;
    if (relay->is_content)
        request->bill->use.selected = relay->buffer.len + planned;
    relay->transfer.is_committed = true;
    response_begin_stream(request, relay->length, relay->transfer.request.step);
    response_relay_headers(request, &relay->headers);
    response_send_early(request, relay->status, relay->is_content ? planned : 0);
}

static void make_room(struct relay *relay, size_t size) {
    struct text *buffer = &relay->buffer;
    if (relay->sent && (relay->sent == buffer->len || buffer->capacity - buffer->len <= size)) {
        buffer->len -= relay->sent;
        memmove(buffer->ptr, buffer->ptr + relay->sent, buffer->len);
        relay->sent = 0;
    }
}

/* Never within the last step: the client could then be done before the call is, and cancelling
 * that would cost the origin's connection. */
static void pause_unless_near_end(struct relay *relay, size_t just_received) {
    struct transfer *transfer = &relay->transfer;
    if (relay->length - (transfer->received - just_received) > transfer->request.step)
        transfer_pause(transfer, true);
}

static bool has_enough_to_send(const struct relay *relay) {
    return relay->buffer.len - relay->sent > BACKLOG ||
           relay->outlet.filled > relay->outlet.room / 2;
}

/* Returns what did not fit. */
static struct bytes fill_outlet(struct outlet *outlet, struct bytes part) {
    size_t n = min_u64(part.len, outlet->room - outlet->filled);
    if (n > 0)
        memcpy(outlet->out + outlet->filled, part.ptr, n);
    outlet->filled += n;
    return bytes_skip(part, n);
}

static bool on_body(struct transfer *transfer, struct bytes part, struct err *err) {
    struct relay *relay = relay_of(transfer);
    struct request *request = relay->request;
    *(relay->is_content ? &request->bill->use.fetched : &request->bill->use.index) += part.len;
    struct bytes rest = fill_outlet(&relay->outlet, part);
    make_room(relay, rest.len);
    text_put(&relay->buffer, rest);
    if (!text_ok(&relay->buffer, err))
        return false;
    if (is_held_whole(relay))
        return true;

    if (transfer->is_committed)
        request_wake(request);
    else if (is_long(relay) || relay->buffer.len > HELD_BODY)
        begin_stream(relay);
    if (transfer->is_committed && has_enough_to_send(relay))
        pause_unless_near_end(relay, part.len);
    return true;
}

/* libcurl checks a Content-Length, but not a chunked body against its Content-Range. */
static bool is_whole(struct transfer *transfer, struct err *err) {
    const struct relay *relay = relay_of(transfer);
    return relay->status != 206 || relay->request->is_head || relay->length == LENGTH_UNKNOWN ||
           transfer->received == relay->length ||
           err_set(err, ERR_ORIGIN, "the origin's reply is not as long as its range");
}

static void respond(struct request *request, unsigned status, const struct params *headers,
                    struct bytes body, uint64_t length) {
    /* S3 states no length for a HEAD that it refuses. Stating none too would end the connection. */
    const struct relay *relay = request->state;
    bool length_matters = relay->is_content && status < 300;
    if (request->is_head || status == 304)
        response_begin_bodiless(request, length == LENGTH_UNKNOWN && !length_matters ? 0 : length);
    else if (status >= 300)
        response_begin_refusal(request, body, headers);
    else
        response_begin(request, body);
    response_relay_headers(request, headers);
    response_send(request, status);
}

static void stop(struct relay *relay) {
    transfer_end(&relay->transfer);
    text_free(&relay->buffer);
}

static void start(struct request *request);

static void fail(struct relay *relay, const struct err *failure) {
    struct request *request = relay->request;
    if (!relay->transfer.is_committed)
        bill_discard(request->bill);
    if (relay->is_known_long && ticket_is_on_reserve(&request->ticket)) {
        stop(relay);
        start(request);
    } else {
        response_fail(request, failure);
    }
}

static void on_done(struct transfer *transfer, const struct err *failure) {
    struct relay *relay = relay_of(transfer);
    struct request *request = relay->request;
    const struct reply *refusal = transfer->refusal;
    struct err err = {0};
    relay->has_arrived = !failure;
    if (failure && refusal && !transfer->refusal_body.failed) {
        bill_discard(request->bill);
        if (strcmp(failure->code, "NoSuchKey") == 0 && asks_for_current_object(request))
            freshness_saw_missing(request_fetch(request), request->bucket, request->key,
                                  relay->sent_at);
        respond(request, refusal->status, &refusal->headers, text_bytes(&transfer->refusal_body),
                refusal->length);
    } else if (failure) {
        fail(relay, failure);
    } else if (transfer->is_committed) {
        request_wake(request);
    } else if (is_filtered(request) && !request->is_head &&
               !filter_buckets(&relay->buffer, request->client, &err)) {
        fail(relay, &err);
    } else {
        report_page(relay, text_bytes(&relay->buffer));
        respond(request, relay->status, &relay->headers, text_bytes(&relay->buffer), relay->length);
    }
}

static const struct transfer_events relay_events = {
    .head = on_head, .body = on_body, .is_whole = is_whole, .done = on_done};

static void call_origin(struct request *request) {
    struct relay *relay = request->state;
    struct err err = {0};
    relay->sent_at = clock_monotonic();
    relay->transfer = (struct transfer){
        .events = &relay_events,
        .upstream = &request_fetch(request)->main,
        .loop = request->front->loop,
        .bill = request->bill,
        .request = request_passed_on(request),
    };
    /* Google unpacks an object that is stored with gzip, unless the request accepts that. */
    if (relay->is_content)
        header_add(&relay->transfer.request.headers, request->arena, "accept-encoding",
                   request->headers.accept_encoding);
    relay->transfer.request.step = relay->step;
    if (arena_ok(request->arena, &err))
        transfer_start(&relay->transfer);
    else
        response_fail(request, &err);
}

static void start(struct request *request) {
    struct relay *relay = request->state;
    relay->step = request->is_head ? HEAD_STEP : transfer_step(&request_fetch(request)->budget);
    uint64_t length = request->is_head ? 0 : relay->is_known_long ? HELD_BODY + 1 : LENGTH_UNKNOWN;
    if (request_admit(request, relay->is_known_long ? DEMAND_LARGE_TRANSFER : DEMAND_SMALL_TRANSFER,
                      memory_for(length, relay->step), call_origin))
        call_origin(request);
}

/* What the origin has sent meanwhile skips our buffer, and so a copy. The origin then pauses until
 * the client asks again. If it has sent nothing, its next bytes wake the client. */
static size_t read_from_origin(struct relay *relay, uint8_t *out, size_t room) {
    relay->outlet = (struct outlet){.out = out, .room = room};
    transfer_pause(&relay->transfer, false);
    transfer_poll(&relay->transfer);
    size_t n = relay->outlet.filled;
    relay->outlet = (struct outlet){0};
    if (n >= LEAST_PROGRESS) /* A pause starts the timeout afresh. */
        pause_unless_near_end(relay, 0);
    return n == 0 && relay->has_arrived ? READ_END : n;
}

static size_t read_body(struct request *request, uint8_t *out, size_t room) {
    struct relay *relay = request->state;
    size_t n = min_u64(room, relay->buffer.len - relay->sent);
    if (n == 0)
        return read_from_origin(relay, out, room);
    memcpy(out, relay->buffer.ptr + relay->sent, n);
    relay->sent += n;
    return n;
}

static void record_round(const struct relay *relay) {
    const struct request *request = relay->request;
    struct range read = {relay->range.start, relay->range.start + request->bill->use.fetched};
    struct ranges ranges = {.items = &read, .count = 1};
    if (!request->bill->keeps_rounds || range_size(read) == 0)
        return;
    bill_add_round(
        request->bill,
        &(struct bill_round){
            .bucket = request->bucket,
            .key = request->key,
            .object_size = request->bill->object_size,
            .why = PURPOSE_DATA,
            .cacheable = !request->headers.is_private &&
                         fetch_is_immutable(request_fetch(request), request->bucket, request->key),
            .wanted = ranges,
            .missing = ranges,
            .read = ranges,
        });
}

static void end(struct request *request) {
    struct relay *relay = request->state;
    record_round(relay);
    stop(relay);
    free(relay);
}

static const struct handler_ops relay_ops = {.start = start, .read = read_body, .end = end};

bool relay_accept(struct request *request, struct err *err) {
    struct relay *relay = request_install(request, &relay_ops, sizeof *relay, err);
    if (relay) {
        relay->request = request;
        relay->is_content = asks_for_content(request);
        relay->is_page = asks_for_plain_page(request);
        /* A list of buckets is held whole, however long it is. */
        relay->buffer.budget = is_filtered(request) ? &request_fetch(request)->budget : NULL;
    }
    return relay != NULL;
}
