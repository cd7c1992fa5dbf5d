#include "proxy/front/query.h"

#include "base/log.h"
#include "base/units.h"
#include "proxy/auth/payload.h"
#include "proxy/fetch/projections.h"
#include "proxy/front/known_answer.h"
#include "proxy/front/parse.h"
#include "proxy/front/producer.h"
#include "proxy/front/response.h"
#include "proxy/front/virtual_object.h"
#include "proxy/http/headers.h"
#include "proxy/query/keys.h"

/* A longer body is not read until there is room for it. */
#define SMALL_BODY (256 * KIB)

struct query_handler {
    struct request *request;
    struct payload *payload; /* Only for a POST. */
    struct text body;
    struct header_sink headers;
    size_t sent; /* Of the producer's part. */

    /* While `is_working`, a worker has these and the loop keeps off them. */
    bool is_working;
    struct task work, worked;
    struct producer producer;
    struct virtual_object virtual;
    struct err failure;
    enum denial denial;
};

static void free_query(struct query_handler *query) {
    payload_free(query->payload);
    virtual_object_free(&query->virtual);
    producer_free(&query->producer);
    text_free(&query->body);
    free(query);
}

/* A table's answer has no one source, and may change at any moment. */
static time_t modified_at(const struct query_handler *query) {
    const struct version *source = producer_source(&query->producer);
    return source ? source->modified : time(NULL);
}

static bool produce(struct query_handler *query) {
    struct producer *producer = &query->producer;
    err_clear(&query->failure);
    if (producer->answer)
        return producer_continue(producer, &query->failure);
    return producer_begin(producer, &query->failure) &&
           (!producer->needs_whole ||
            virtual_object_init(&query->virtual, text_bytes(&producer->part),
                                producer->answer->content_type, modified_at(query),
                                &query->failure));
}

/* The ledger and the metrics have each case; the log needs only a reminder. */
static void log_disabled_projection(const struct request *request) {
    static _Atomic uint64_t quiet_until;
    if (log_is_due(&quiet_until, 60 * SECOND))
        log_line("a projection of %s/%s is disabled (%s): run keyhole project again",
                 request->bucket, request->key, request->bill->projection_reason);
}

static void add_header(struct header_sink *sink, const char *name, const char *value) {
    struct query_handler *query = CONTAINER_OF(sink, struct query_handler, headers);
    struct version *virtual = query->virtual.version;
    if (virtual)
        header_add(&virtual->headers, &virtual->arena, name, value);
    else
        response_header(query->request, name, value);
}

/* Puts the answer's facts in the response's headers and on the bill. */
static void publish_facts(struct query_handler *query) {
    struct answer_facts facts = answer_describe(query->producer.answer);
    struct bill *bill = query->request->bill;
    facts_to_headers(&facts, &query->headers);
    if (facts.table)
        bill->source = listing_source_word(facts.table->source);
    if (!facts.projections)
        return;
    bill->projection = projection_outcome_word(facts.projections->outcome);
    if (facts.projections->outcome == PROJECTION_DISABLED) {
        bill->projection_reason = mismatch_word(facts.projections->reason);
        log_disabled_projection(query->request);
    }
}

static void respond(struct query_handler *query) {
    struct request *request = query->request;
    struct producer *producer = &query->producer;
    if (request->is_virtual) {
        publish_facts(query);
        virtual_object_respond(&query->virtual, request);
        return;
    }
    if (request->is_head)
        response_begin_bodiless(request,
                                producer->is_last_part ? producer->part.len : LENGTH_UNKNOWN);
    else if (producer->is_last_part)
        response_begin(request, text_bytes(&producer->part));
    else
        response_begin_stream(request, LENGTH_UNKNOWN, USUAL_STEP);
    response_header(request, "Content-Type", producer->answer->content_type);
    if (producer_source(producer))
        response_header(request, "x-keyhole-etag", producer_source(producer)->etag);
    if (producer->encoder.context) {
        response_header(request, "Content-Encoding", "zstd");
        response_header(request, "Vary", "Accept-Encoding");
    }
    publish_facts(query);
    if (request->is_head)
        bill_unselect(request->bill);
    if (producer->is_last_part) {
        producer_keep_only_part(producer);
        response_send(request, 200);
    } else {
        response_send_early(request, 200, 0);
    }
}

static void work(struct task *task) {
    struct query_handler *query = CONTAINER_OF(task, struct query_handler, work);
    struct ticket *ticket = &query->request->ticket;
    ticket_begin_step(ticket);
    bool ok = session_is_wanted(&query->producer.session, &query->failure) && produce(query);
    enum step outcome = query->producer.is_last_part ? STEP_END : STEP_MORE;
    query->denial = ticket_end_step(ticket, ok ? outcome : STEP_FAILED);
    loop_post(query->producer.session.requester.loop, &query->worked);
}

static void go_to_worker(struct request *request) {
    struct query_handler *query = request->state;
    err_clear(&query->failure);
    query->is_working = true;
    request_hold(request);
    session_allow_blocking(&query->producer.session);
    const struct proxy *proxy = request->front->proxy;
    pool_submit(ticket_is_large(&request->ticket) ? proxy->large_workers : proxy->workers,
                &query->work);
}

static void ask_for_worker(struct request *request, enum demand demand) {
    if (request_admit(request, demand, 0, go_to_worker))
        go_to_worker(request);
}

/* A query that turned out large, or gave way to an older one, starts again when it is its turn. */
static bool may_queue_again(const struct query_handler *query) {
    const struct request *request = query->request;
    return query->failure.kind == ERR_MEMORY && query->denial == DENIAL_QUEUE &&
           !request->is_answered &&
           loop_now(request->front->loop) <
               request->arrived + request_config(request)->queue_timeout;
}

static void start_over(struct query_handler *query, enum demand demand) {
    virtual_object_free(&query->virtual);
    query->virtual = (struct virtual_object){0};
    producer_reset(&query->producer);
    bill_discard(query->request->bill);
    ask_for_worker(query->request, demand);
}

static void on_worked(struct task *task) {
    struct query_handler *query = CONTAINER_OF(task, struct query_handler, worked);
    struct request *request = query->request;
    query->is_working = false;
    query->sent = 0;
    if (request->is_over)
        free_query(query);
    else if (may_queue_again(query))
        start_over(query, DEMAND_LARGE_QUERY);
    else if (query->failure.kind != ERR_NONE)
        response_fail(request, &query->failure);
    else if (request->is_answered)
        request_wake(request);
    else
        respond(query);
    request_release(request);
}

static uint64_t most_for_a_body(const struct request *request) {
    return min_u64(MAX_BODY_SIZE, request_fetch(request)->budget.limit / 2);
}

static bool check_body_size(const struct request *request, uint64_t size, struct err *err) {
    if (size > MAX_BODY_SIZE)
        return err_body_too_large(err);
    return size <= most_for_a_body(request) || err_over_budget(err);
}

/* From here on the ticket pays for the body. */
static void take_long_body(struct request *request) {
    struct query_handler *query = request->state;
    uint64_t size = 0;
    budget_give(query->body.budget, query->body.capacity);
    query->body.budget = NULL;
    if (payload_size(query->payload, &size))
        text_room(&query->body, size);
    request_wake(request);
}

/* Until then the body stays in the client's socket. */
static bool has_room_for_body(struct query_handler *query) {
    struct request *request = query->request;
    uint64_t size = 0;
    bool has_size = payload_size(query->payload, &size);
    if (!query->body.budget || (has_size ? size : query->body.len) <= SMALL_BODY)
        return true;
    if (!request_admit(request, DEMAND_BODY, has_size ? size : most_for_a_body(request),
                       take_long_body))
        return false;
    take_long_body(request);
    return true;
}

static void receive(struct request *request, struct bytes *wire) {
    struct query_handler *query = request->state;
    struct err *err = &query->failure;
    if (query->payload && !has_room_for_body(query))
        return;
    bool ok = !query->payload || (payload_feed(query->payload, *wire, &query->body, err) &&
                                  check_body_size(request, query->body.len, err));
    wire->len = 0;
    if (!ok) {
        text_free(&query->body);
        ticket_release(&request->ticket);
        response_fail(request, err);
    }
}

static void start(struct request *request) {
    struct query_handler *query = request->state;
    if (query->payload && !payload_finish(query->payload, &query->failure)) {
        response_fail(request, &query->failure);
        return;
    }
    query->producer.question.body = text_bytes(&query->body);
    ticket_shrink_body(&request->ticket, query->body.len);
    if (query->body.len > SMALL_BODY)
        ask_for_worker(request, DEMAND_LARGE_QUERY);
    else if (produce(query))
        respond(query);
    else if (query->failure.kind == ERR_WOULD_BLOCK || query->failure.kind == ERR_MEMORY)
        start_over(query, DEMAND_SMALL_QUERY);
    else
        response_fail(request, &query->failure);
}

static size_t read_body(struct request *request, uint8_t *out, size_t room) {
    struct query_handler *query = request->state;
    if (query->is_working || request->ticket.is_waiting)
        return 0;
    if (request->is_virtual)
        return parts_read(&query->virtual.parts, &query->virtual.content, out, room);
    struct bytes unsent = bytes_skip(text_bytes(&query->producer.part), query->sent);
    if (unsent.len == 0 && query->producer.is_last_part)
        return READ_END;
    size_t n = min_u64(unsent.len, room);
    if (n > 0)
        memcpy(out, unsent.ptr, n);
    query->sent += n;
    /* The next part is made while the socket drains this one's end. */
    if (n == unsent.len && !query->producer.is_last_part)
        ask_for_worker(request, DEMAND_NEXT_PART);
    return n;
}

static void end(struct request *request) {
    struct query_handler *query = request->state;
    if (query->is_working)
        session_cancel(&query->producer.session);
    else
        free_query(query);
}

static const struct handler_ops query_ops = {receive, start, read_body, end};

static bool expect_body(struct query_handler *query, struct err *err) {
    struct request *request = query->request;
    struct question *question = &query->producer.question;
    struct bytes content_type = bytes_str(request->headers.content_type);
    question->has_body = true;
    question->body_is_json =
        bytes_is_nocase(bytes_trim(bytes_split(&content_type, ';')), "application/json");
    query->body.budget = &request_fetch(request)->budget;

    struct signed_request signed_request = request_as_signed(request);
    if (!arena_ok(request->arena, err))
        return false;
    query->payload = payload_new(request->client, &signed_request, err);
    uint64_t size = 0;
    return query->payload &&
           (!payload_size(query->payload, &size) || check_body_size(request, size, err));
}

static bool describe_table(struct query_handler *query, struct err *err) {
    struct request *request = query->request;
    query->producer.question.table = &query->producer.table;
    query->producer.table = (struct table_options){
        .timeline_ttl = request_timeline_ttl(request),
        .url = arena_printf(request->arena, "s3://%s%s%s", request->bucket,
                            *request->key ? "/" : "", request->key),
        .projections = fetch_projection_store(request_fetch(request), request->bucket, request->key,
                                              request->arena),
    };
    /* A version id names one object, and a table is many. */
    return arena_ok(request->arena, err) &&
           (!query->producer.session.requester.version_id ||
            err_set(err, ERR_INVALID, "versionId does not apply to a table: use as-of"));
}

bool query_accept(struct request *request, enum query_kind kind, struct err *err) {
    struct query_handler *query = request_install(request, &query_ops, sizeof *query, err);
    if (!query)
        return false;
    query->request = request;
    query->headers.add = add_header;
    query->work.run = work;
    query->worked.run = on_worked;

    struct producer *producer = &query->producer;
    const struct params *params = request->is_virtual ? &request->virtual_query : &request->query;
    producer->question = (struct question){
        .kind = kind, .bucket = request->bucket, .key = request->key, .params = params};
    producer->needs_whole = producer->question.is_for_program = request->is_virtual;
    /* A virtual object has an ETag of its own. The copy is for a worker that outlives the client.
     */
    if (!request->is_virtual && request->headers.conditions.if_match)
        producer->if_match =
            arena_string(request->arena, bytes_str(request->headers.conditions.if_match));
    producer->may_encode = !request->is_virtual && accepts_zstd(request->headers.accept_encoding);
    if (!request_open_session(request, params, &producer->session, err))
        return false;
    /* A table query caches what it derives before anything is confirmed, so it takes nothing on
     * trust. */
    producer->session.requester.may_use_stale_index = kind == QUERY_LOOKUP;
    return (kind == QUERY_LOOKUP || describe_table(query, err)) &&
           (strcmp(request->method, "POST") != 0 || expect_body(query, err));
}
