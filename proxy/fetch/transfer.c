#include "proxy/fetch/transfer.h"

#include <assert.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/map.h"
#include "proxy/http/headers.h"

enum {
    MAX_REDIRECTS = 2,
    MAX_REFUSAL_BODY = 64 * 1024,
    /* An unwanted body up to this size is read to its end. That keeps the connection, and keeps
     * our count equal to the origin's. */
    MAX_DRAINED = 4 * 1024 * 1024,
};

#define FIRST_BACKOFF (50 * MILLISECOND)
#define FIRST_BACKOFF_IF_THROTTLED SECOND
#define LONGEST_BACKOFF (2 * SECOND)
#define LONGEST_ASKED_DELAY (5 * SECOND) /* A longer one is left to the client. */
#define STALL SECOND
#define PAUSE_AFTER_FRUITLESS_PROBE (10 * SECOND)

static struct attempt *attempt_of(struct call_listener *listener) {
    return CONTAINER_OF(listener, struct attempt, listener);
}

static void cancel_attempt(struct attempt *attempt) {
    if (attempt->call)
        attempt->call->ops->cancel(attempt->call);
    attempt->call = NULL;
}

static struct attempt *rival_of(struct attempt *attempt) {
    struct attempt *attempts = attempt->transfer->attempts;
    return attempt == &attempts[0] ? &attempts[1] : &attempts[0];
}

static void stop_calling(struct transfer *transfer) {
    cancel_attempt(&transfer->attempts[0]);
    cancel_attempt(&transfer->attempts[1]);
    timer_cancel(&transfer->next_step);
    timer_cancel(&transfer->watchdog);
    timer_cancel(&transfer->hedge);
}

void transfer_end(struct transfer *transfer) {
    stop_calling(transfer);
    text_free(&transfer->refusal_body);
}

static void finish(struct transfer *transfer) {
    stop_calling(transfer);
    transfer->events->done(transfer, transfer->failure.kind ? &transfer->failure : NULL);
}

static void note_progress(struct transfer *transfer) {
    transfer->unreported = 0;
    transfer->deadline = loop_now(transfer->loop) + transfer->upstream->config.timeout;
}

static void call_again(struct timer *timer);

static void retry_after(struct transfer *transfer, uint64_t delay) {
    stop_calling(transfer);
    transfer->next_step.fire = call_again;
    timer_set(transfer->loop, &transfer->next_step, delay);
}

/* Between half and all of a doubling delay, so that reads that failed together spread out. */
static uint64_t backoff(uint64_t first, unsigned failures) {
    uint64_t ceiling = min_u64(first << min_u64(failures - 1, 16), LONGEST_BACKOFF);
    uint64_t now = clock_monotonic();
    return ceiling / 2 + map_hash(bytes_of(&now, sizeof now)) % (ceiling / 2);
}

/* The client repeats its own writes, since only it knows whether that is safe. */
static bool may_repeat(const struct transfer *transfer) {
    return transfer->kind != CALL_WRITE && !transfer->is_committed;
}

/* Resuming a stream is free: an origin may close a connection that a slow reader left idle. */
static bool pay_for_retry(struct transfer *transfer) {
    if (transfer->failures > transfer->upstream->retries ||
        transfer->asked_delay > LONGEST_ASKED_DELAY)
        return false;
    if (transfer->has_made_headway && transfer->failures == 1)
        return true;
    transfer->retry_price =
        upstream_take_retry(transfer->upstream, transfer->failure.kind == ERR_TIMEOUT);
    return transfer->retry_price > 0;
}

/* A client that is throttled should be told so, and its SDK will slow down in turn. */
static void give_up(struct transfer *transfer) {
    struct err *failure = &transfer->failure;
    if (transfer->failures > 1)
        err_add_context(failure, "after %u attempts", transfer->failures);
    if (transfer->is_throttled) {
        failure->status = 503;
        strcpy(failure->code, "SlowDown");
    }
    failure->retry_after = (unsigned)((transfer->asked_delay + SECOND - 1) / SECOND);
}

/* Ends an attempt whose outcome is in `failure`. */
static void conclude(struct transfer *transfer) {
    const struct err *failure = &transfer->failure;
    bool is_passing =
        (failure->kind == ERR_ORIGIN || failure->kind == ERR_TIMEOUT) && failure->status == 0;
    if (is_passing && may_repeat(transfer)) {
        transfer->failures++;
        if (pay_for_retry(transfer)) {
            uint64_t first = transfer->is_throttled ? FIRST_BACKOFF_IF_THROTTLED : FIRST_BACKOFF;
            retry_after(transfer,
                        max_u64(backoff(first, transfer->failures), transfer->asked_delay));
            return;
        }
        give_up(transfer);
    } else if (failure->kind == ERR_NONE || (transfer->refusal && failure->status < 500)) {
        upstream_refill_retries(transfer->upstream, transfer->retry_price);
    }
    finish(transfer);
}

/* From Retry-After, in seconds or as a date, or from x-amz-retry-after, in milliseconds. */
static uint64_t delay_asked_by(const struct reply *reply) {
    const uint64_t day = 24ULL * 60 * 60;
    const char *after = header_get(&reply->headers, "retry-after");
    uint64_t seconds = 0, milliseconds = 0;
    time_t date;
    if (after && !bytes_to_u64(bytes_str(after), &seconds) && parse_http_date(after, &date))
        seconds = date > time(NULL) ? (uint64_t)(date - time(NULL)) : 0;
    bytes_to_u64(bytes_str(header_get(&reply->headers, "x-amz-retry-after")), &milliseconds);
    return max_u64(min_u64(seconds, day) * SECOND, min_u64(milliseconds, 1000 * day) * MILLISECOND);
}

static bool is_passing_refusal(unsigned status, const struct s3_error *error) {
    return (status >= 500 && status != 501) || status == 408 || status == 429 ||
           strcmp(error->code, "RequestTimeout") == 0;
}

/* S3 says no more than "Access Denied", and a query reads many objects. */
static void name_what_was_denied(const struct origin_request *request, struct err *failure) {
    if (*request->key)
        err_add_context(
            failure, "reading %s needs s3:GetObject, and s3:ListBucket in case it does not exist",
            quoted(bytes_str(request->key)).text);
    else
        err_add_context(failure, "listing %s needs s3:ListBucket",
                        quoted(params_value(&request->query, "prefix")).text);
}

/* The status is one that a client may be given as it is. */
static void pass_on_refusal(struct transfer *transfer, const struct s3_error *error,
                            const char *advice) {
    unsigned status = transfer->reply->status;
    enum err_kind kind = status == 403 ? ERR_DENIED : status == 404 ? ERR_NOT_FOUND : ERR_REFUSED;
    err_record_s3(&transfer->failure, kind, status, error->code, "%s", error->message);
    transfer->failure.is_delete_marker =
        bytes_is(bytes_str(header_get(&transfer->reply->headers, "x-amz-delete-marker")), "true");
    /* The origin's own words would blame the client for what only the operator can mend. */
    transfer->failure.concerns_operator = advice != NULL;
    if (advice)
        err_add_context(&transfer->failure, "%s; it said", advice);
    else
        transfer->refusal = transfer->reply;
    if (!advice && transfer->kind != CALL_WRITE && strcmp(error->code, "AccessDenied") == 0)
        name_what_was_denied(&transfer->request, &transfer->failure);
}

/* A refused HEAD has no body, so a 400 does not say whether a token has expired or the region is
 * wrong. This GET of one byte, or of the bucket's location, fails alike and says why. */
static struct origin_request probe_for(const struct origin_request *head, struct param *room) {
    struct origin_request probe = {.method = "GET", .bucket = head->bucket, .key = head->key};
    if (*head->key) {
        *room = (struct param){.name = BYTES("range"), .value = BYTES("bytes=0-0")};
        probe.headers = (struct params){room, 1, 1};
    } else {
        *room = (struct param){.name = BYTES("location"), .value = BYTES("")};
        probe.query = (struct params){room, 1, 1};
    }
    return probe;
}

/* A client's own mistakes give a bare 400 too, so probes pause when one has found nothing. */
static bool start_probe(struct transfer *transfer) {
    struct upstream *upstream = transfer->upstream;
    if (transfer->kind != CALL_HEAD || transfer->reply->status != 400 ||
        transfer->probe != PROBE_ALLOWED || transfer->redirects >= MAX_REDIRECTS ||
        !upstream->origin->ops->learn || loop_now(transfer->loop) < upstream->no_probe_until)
        return false;
    transfer->probe = PROBE_UNDER_WAY;
    transfer->kind = CALL_GET;
    return true;
}

/* Either way the HEAD is sent again, since only its own reply may answer it. */
static void end_probe(struct transfer *transfer, bool has_learnt) {
    transfer->kind = CALL_HEAD;
    transfer->probe = has_learnt ? PROBE_ALLOWED : PROBE_FRUITLESS;
    if (!has_learnt)
        transfer->upstream->no_probe_until = loop_now(transfer->loop) + PAUSE_AFTER_FRUITLESS_PROBE;
}

static bool is_delete(const struct transfer *transfer) {
    return call_is_delete(bytes_str(transfer->request.method), &transfer->request.query);
}

static void conclude_refusal(struct transfer *transfer, struct call *call) {
    unsigned status = transfer->reply->status;
    struct s3_error error = s3_error_read(status, text_bytes(&transfer->refusal_body));
    if (!is_delete(transfer))
        bill_count_charge(transfer->bill, transfer->kind,
                          charge_of_reply(status, bytes_str(error.code)));
    const struct origin_ops *origin = transfer->upstream->origin->ops;
    bool has_learnt = origin->learn && origin->learn(call, transfer->reply, &error);
    bool was_probe = transfer->probe == PROBE_UNDER_WAY;
    if (was_probe)
        end_probe(transfer, has_learnt);
    if ((has_learnt && may_repeat(transfer) && transfer->redirects++ < MAX_REDIRECTS) ||
        was_probe || start_probe(transfer)) {
        /* New credentials take a moment to arrive; another region can be tried at once. */
        retry_after(transfer, strstr(error.code, "Token")
                                  ? backoff(FIRST_BACKOFF, 2 + transfer->redirects)
                                  : 0);
        return;
    }
    transfer->is_throttled = status == 503 || status == 429;
    transfer->asked_delay = delay_asked_by(transfer->reply);
    if (status < 400)
        err_record_s3(&transfer->failure, ERR_ORIGIN, 502, "BadGateway",
                      "the origin redirects (%u %s): check --origin and --region", status,
                      error.code);
    else if (transfer->kind != CALL_WRITE && is_passing_refusal(status, &error))
        err_record(&transfer->failure, ERR_ORIGIN, "the origin answered %u %s: %s", status,
                   error.code, error.message);
    else
        pass_on_refusal(transfer, &error, origin->advise ? origin->advise(call, &error) : NULL);
    conclude(transfer);
}

/* The owner wants no more of this reply. */
static void drain_or_conclude(struct transfer *transfer) {
    transfer->stage = REPLY_DRAINING;
    uint64_t length = transfer->reply->length;
    if (length == LENGTH_UNKNOWN || length - transfer->received > MAX_DRAINED)
        conclude(transfer);
}

static void on_sent(struct call_listener *listener) {
    struct attempt *attempt = attempt_of(listener);
    struct transfer *transfer = attempt->transfer;
    bill_count_call(transfer->bill, transfer->kind, transfer->calls++ > 0);
    if (is_delete(transfer))
        bill_count_charge(transfer->bill, transfer->kind, CHARGE_FREE);
    attempt->sent_at = clock_monotonic();
    transfer->request.avoid = attempt->call->remote;
    if (transfer->may_hedge && transfer->upstream->hedges && attempt == &transfer->attempts[0] &&
        !rival_of(attempt)->call)
        timer_set(transfer->loop, &transfer->hedge, upstream_hedge_delay(transfer->upstream));
}

static void on_uploaded(struct call_listener *listener) {
    note_progress(attempt_of(listener)->transfer);
}

static void on_head(struct call_listener *listener, const struct reply *reply) {
    struct attempt *attempt = attempt_of(listener);
    struct transfer *transfer = attempt->transfer;
    cancel_attempt(rival_of(attempt));
    timer_cancel(&transfer->hedge);
    note_progress(transfer);
    transfer->answering = attempt;
    transfer->reply = reply;
    transfer->head_at = clock_monotonic();
    bool is_refusal = reply->status >= 300 && reply->status != 304;
    transfer->stage =
        is_refusal || transfer->probe == PROBE_UNDER_WAY ? REPLY_REFUSING : REPLY_DELIVERING;
    if (transfer->stage == REPLY_DELIVERING && transfer->request.upload && *transfer->request.key)
        bill_count_upload(transfer->bill, transfer->request.upload->size);
    if (transfer->stage == REPLY_DELIVERING &&
        !transfer->events->head(transfer, reply, &transfer->failure))
        drain_or_conclude(transfer);
}

static void on_body(struct call_listener *listener, struct bytes part) {
    struct transfer *transfer = attempt_of(listener)->transfer;
    bill_count_bytes(transfer->bill, part.len);
    transfer->received += part.len;
    transfer->unreported += part.len;
    if (transfer->unreported >= LEAST_PROGRESS)
        note_progress(transfer);

    if (transfer->stage == REPLY_REFUSING) {
        text_put(&transfer->refusal_body,
                 bytes_head(part, MAX_REFUSAL_BODY - transfer->refusal_body.len));
        if (transfer->received > MAX_DRAINED) {
            err_record(&transfer->failure, ERR_ORIGIN, "the origin's error reply has no end");
            conclude(transfer);
        }
    } else if (transfer->stage == REPLY_DELIVERING &&
               !transfer->events->body(transfer, part, &transfer->failure)) {
        drain_or_conclude(transfer);
    }
}

static void on_done(struct call_listener *listener, const struct err *failure) {
    struct attempt *attempt = attempt_of(listener);
    struct transfer *transfer = attempt->transfer;
    struct call *call = attempt->call;
    attempt->call = NULL;
    if (rival_of(attempt)->call)
        return; /* It failed before any reply, and the other may yet succeed. */
    if (transfer->stage == REPLY_REFUSING && !failure) {
        conclude_refusal(transfer, call);
        return;
    }
    if (transfer->stage != REPLY_DRAINING && failure) {
        transfer->failure = *failure;
    } else if (transfer->stage == REPLY_DELIVERING && transfer->events->is_whole &&
               transfer->events->is_whole(transfer, &transfer->failure) && transfer->may_hedge) {
        /* Only such reads run at the origin's pace and not a client's. */
        upstream_observe(transfer->upstream, transfer->head_at - attempt->sent_at,
                         clock_monotonic() - attempt->sent_at, transfer->received);
    }
    conclude(transfer);
}

static const struct call_events attempt_events = {on_sent, on_uploaded, on_head, on_body, on_done};

/* The one place where an origin is called. */
static bool call_origin(struct transfer *transfer, struct attempt *attempt, struct err *err) {
    assert(transfer->bill && !attempt->call);
    assert(transfer->calls == 0 || may_repeat(transfer));
    *attempt = (struct attempt){.listener.events = &attempt_events, .transfer = transfer};
    struct param room;
    struct origin_request request = transfer->probe == PROBE_UNDER_WAY
                                        ? probe_for(&transfer->request, &room)
                                        : transfer->request;
    attempt->call =
        origin_call(transfer->upstream->origin, transfer->loop, &request, &attempt->listener, err);
    return attempt->call != NULL;
}

static void send_hedge(struct timer *timer) {
    struct transfer *transfer = CONTAINER_OF(timer, struct transfer, hedge);
    struct err ignored = {0};
    bool has_stalled = clock_monotonic() - transfer->attempts[0].sent_at >= STALL;
    if (upstream_take_hedge(transfer->upstream, has_stalled))
        call_origin(transfer, &transfer->attempts[1], &ignored);
    else
        timer_set(transfer->loop, timer, STALL);
}

static void check_deadline(struct timer *timer) {
    struct transfer *transfer = CONTAINER_OF(timer, struct transfer, watchdog);
    if (transfer->is_paused)
        note_progress(transfer);
    uint64_t now = loop_now(transfer->loop);
    if (now < transfer->deadline) {
        timer_set(transfer->loop, timer, transfer->deadline - now);
        return;
    }
    if (transfer->stage != REPLY_DRAINING)
        err_record(&transfer->failure, ERR_TIMEOUT,
                   "the origin stalled for %g s: check it, or raise --origin-timeout",
                   (double)transfer->upstream->config.timeout / SECOND);
    conclude(transfer);
}

static void conclude_later(struct timer *timer) {
    conclude(CONTAINER_OF(timer, struct transfer, next_step));
}

static void begin_attempt(struct transfer *transfer) {
    transfer->stage = REPLY_AWAITED;
    transfer->answering = NULL;
    transfer->received = transfer->refusal_body.len = 0;
    transfer->is_paused = transfer->is_throttled = false;
    transfer->asked_delay = 0;
    err_clear(&transfer->failure);
    note_progress(transfer);
    if (call_origin(transfer, &transfer->attempts[0], &transfer->failure)) {
        timer_set(transfer->loop, &transfer->watchdog, transfer->upstream->config.timeout);
    } else {
        transfer->next_step.fire = conclude_later;
        timer_set(transfer->loop, &transfer->next_step, 0);
    }
}

static void call_again(struct timer *timer) {
    struct transfer *transfer = CONTAINER_OF(timer, struct transfer, next_step);
    if (transfer->events->retrying)
        transfer->events->retrying(transfer);
    begin_attempt(transfer);
}

uint64_t transfer_step(const struct budget *budget) {
    uint64_t used = budget_used(budget) + 2 * MIB;
    return used <= budget->limit / 32  ? 2 * USUAL_STEP
           : used <= budget->limit / 4 ? USUAL_STEP
                                       : USUAL_STEP / 4;
}

void transfer_start(struct transfer *transfer) {
    const struct origin_request *request = &transfer->request;
    transfer->kind = call_kind_of(bytes_str(request->method), *request->key, &request->query);
    transfer->watchdog.fire = check_deadline;
    transfer->hedge.fire = send_hedge;
    begin_attempt(transfer);
}

void transfer_note_headway(struct transfer *transfer) {
    transfer->failures = 0;
    transfer->has_made_headway = true;
    transfer->may_hedge = false; /* It goes at its readers' pace now, not the origin's. */
}

static struct call *answering_call(const struct transfer *transfer) {
    return transfer->answering ? transfer->answering->call : NULL;
}

void transfer_pause(struct transfer *transfer, bool paused) {
    struct call *call = answering_call(transfer);
    if (!call || paused == transfer->is_paused)
        return;
    transfer->is_paused = paused;
    note_progress(transfer);
    call->ops->pause(call, paused);
}

void transfer_poll(struct transfer *transfer) {
    struct call *call = answering_call(transfer);
    if (call && call->ops->poll && !transfer->is_paused)
        call->ops->poll(call);
}

void transfer_resume_upload(struct transfer *transfer) {
    struct call *call = transfer->attempts[0].call;
    note_progress(transfer);
    if (call)
        call->ops->resume_upload(call);
}
