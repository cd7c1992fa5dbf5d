#include "proxy/front/get_object.h"

#include "proxy/fetch/round.h"
#include "proxy/front/object_response.h"
#include "proxy/front/parse.h"
#include "proxy/front/relay.h"
#include "proxy/front/response.h"
#include "proxy/http/headers.h"

#define LARGEST_WINDOW (16 * MIB)
#define FIRST_GROWING_WINDOW (512 * KIB)

/* A longer range of an uncached object streams, unless it is meant to wait for neighbours. */
#define LARGEST_MERGEABLE (256 * KIB)

struct plain {
    struct request *request;
    struct byte_ranges asked;
    bool may_merge;
    struct session session;
    struct handle *handle;
    struct parts parts;
    uint64_t window_size; /* Of the last window; 0 before the first. */
    unsigned restarts;
    bool has_doubted;
    bool needs_size_first; /* Reading blindly found only ranges beyond the end. */

    /* The one round under way, or the last. */
    struct job job;
    struct waiter round;
    struct task landed;
    bool has_joined; /* The flights know the round, and other threads may change its claims. */
    bool is_waiting;
    bool has_window; /* The job holds the bytes that are to be sent next. */
};

static uint64_t largest_window(const struct request *request) {
    return min_u64(LARGEST_WINDOW, max_u64(request_fetch(request)->budget.limit / 4, 4 * KIB));
}

/* S3A asks for the rest of a file and hangs up when it seeks, so such a range starts small.
 * From byte 0 of a file that fits one window, it is more likely a download. */
static bool should_grow_slowly(const struct plain *plain) {
    uint64_t size = plain->handle->object.size;
    struct range part = plain->parts.items[0];
    if (plain->asked.count != 1 || plain->asked.items[0].from_end)
        return false;
    if (size == SIZE_UNKNOWN)
        return range_size(part) > LARGEST_WINDOW;
    return part.end == size && (plain->asked.items[0].range.start > 0 || size > LARGEST_WINDOW);
}

static void begin_job(struct plain *plain, enum job_kind kind, enum purpose why) {
    job_free(&plain->job);
    plain->job = (struct job){.handle = plain->handle,
                              .kind = kind,
                              .why = why,
                              .tail = plain->session.store.tail_size,
                              .may_merge = plain->may_merge};
    plain->has_window = false;
}

static bool want_window(struct plain *plain, struct err *err) {
    uint64_t size = largest_window(plain->request);
    if (should_grow_slowly(plain))
        size = min_u64(size, max_u64(FIRST_GROWING_WINDOW, 2 * plain->window_size));
    plain->window_size = size;
    begin_job(plain, JOB_RANGES, PURPOSE_DATA);
    return parts_next_window(&plain->parts, size, &plain->job.wanted) || err_no_memory(err);
}

/* With the version still unknown, the first read usually brings it along with the bytes. */
static bool want_blindly(struct plain *plain, struct err *err) {
    const struct request *request = plain->request;
    const struct conditions *conditions = &request->headers.conditions;
    uint64_t suffix = 0;
    bool has_suffix = false;
    for (size_t i = 0; i < plain->asked.count; i++) {
        has_suffix |= plain->asked.items[i].from_end;
        if (plain->asked.items[i].from_end)
            suffix = max_u64(suffix, range_size(plain->asked.items[i].range));
    }
    bool may_need_no_bytes = request->is_head || conditions->if_none_match ||
                             conditions->if_modified_since || plain->needs_size_first;
    if (!may_need_no_bytes && !has_suffix)
        return (parts_resolve(&plain->parts, &plain->asked, SIZE_UNKNOWN, request->arena) ||
                err_no_memory(err)) &&
               want_window(plain, err);

    bool suffix_fits = !may_need_no_bytes && suffix > 0 && suffix <= largest_window(request);
    begin_job(plain, JOB_TAIL,
              suffix_fits && plain->asked.count == 1 ? PURPOSE_DATA : PURPOSE_AHEAD);
    if (suffix_fits)
        plain->job.tail = suffix;
    else if (!plain->handle->is_immutable)
        plain->job.tail = 1;
    plain->parts.window_end = UINT64_MAX;
    return true;
}

/* A client that holds another ETag may know of a newer version than the cache does. */
static bool is_doubted(const struct plain *plain) {
    const struct request *request = plain->request;
    struct version *version = plain->handle->version;
    struct conditions if_match = {.if_match = request->headers.conditions.if_match};
    return if_match.if_match && !plain->has_doubted &&
           atomic_load(&version->confirmed_at) < request->arrived &&
           conditions_evaluate(&if_match, version->etag, 0) == VERDICT_FAILED;
}

static void want_confirmation(struct plain *plain) {
    if (plain->has_window)
        bill_discard(plain->request->bill);
    begin_job(plain, JOB_CONFIRM, PURPOSE_AHEAD);
    plain->job.is_doubted = plain->has_doubted = is_doubted(plain);
}

static void end(struct request *request);

/* Stores differ over ranges of an empty object, and a refused one tells nothing about it. */
static void relay_instead(struct request *request, struct err *err) {
    end(request);
    if (relay_accept(request, err))
        request->handler->start(request);
    else
        response_fail(request, err);
}

static bool send_body(struct plain *plain, struct err *err) {
    struct request *request = plain->request;
    if (!parts_distinct_size(&plain->parts, &request->bill->use.selected))
        return err_no_memory(err);
    unsigned status = object_begin_response(request, plain->handle->version, &plain->asked,
                                            &plain->parts, &plain->job.have);
    if (parts_window_holds_all(&plain->parts))
        response_send(request, status);
    else
        response_send_early(request, status, 0);
    return true;
}

enum progress { PROGRESS_FAILED, PROGRESS_JOB_READY, PROGRESS_ANSWERED, PROGRESS_RELAY };

/* Sends the headers if all is known, or else sets up the job that finds out more. */
static enum progress decide(struct plain *plain, struct err *err) {
    struct request *request = plain->request;
    const struct version *version = plain->handle->version;
    if (!version)
        return want_blindly(plain, err) ? PROGRESS_JOB_READY : PROGRESS_FAILED;
    if (!plain->handle->is_confirmed || is_doubted(plain)) {
        want_confirmation(plain);
        return PROGRESS_JOB_READY;
    }
    if (version->size == 0 && (version->headers.count == 0 || plain->asked.count > 0))
        return PROGRESS_RELAY;
    request->bill->object_size = version->size;
    if (object_respond_without_bytes(request, version, &plain->asked, &plain->parts))
        return PROGRESS_ANSWERED;
    if (!plain->has_window)
        return want_window(plain, err) ? PROGRESS_JOB_READY : PROGRESS_FAILED;
    return send_body(plain, err) ? PROGRESS_ANSWERED : PROGRESS_FAILED;
}

static void wake(struct waiter *round) {
    struct plain *plain = CONTAINER_OF(round, struct plain, round);
    loop_post(round->requester->loop, &plain->landed);
}

/* Ranges that overlap may fall in different windows. A byte is selected once, so finding it again
 * saves nothing, and reading it again is waste. */
static void discount_repeats(struct bill_use *use) {
    use->fetched = min_u64(use->fetched, use->selected);
    use->cached = min_u64(use->cached, use->selected - use->fetched);
}

static bool settle(struct plain *plain, struct err *err) {
    if (!round_settle(&plain->round, err))
        return false;
    if (plain->request->is_answered)
        discount_repeats(&plain->request->bill->use);
    plain->has_window = plain->job.why == PURPOSE_DATA;
    return true;
}

/* Runs the job. If it leaves `is_waiting` set, on_landed() carries on. */
static bool run_job(struct plain *plain, struct err *err) {
    struct waiter *round = &plain->round;
    round->requester = &plain->session.requester;
    round->jobs = &plain->job;
    round->job_count = 1;
    round->wake = wake;
    err_clear(&round->failure);
    enum round_state state = round_gather(round, err);
    if (state == ROUND_NEEDS_ORIGIN) {
        if (!plain->request->is_answered && !request_may_enter(plain->request))
            return err_over_budget(err);
        plain->has_joined = true;
        plain->is_waiting = flights_join(request_fetch(plain->request)->flights, round);
    }
    return plain->is_waiting || (state != ROUND_FAILED && settle(plain, err));
}

static void forget_progress(struct plain *plain) {
    job_free(&plain->job);
    parts_free(&plain->parts);
    session_reset(&plain->session);
    plain->handle = NULL;
    plain->has_window = false;
    plain->window_size = 0;
}

/* A 416 for the first window says nothing of the ranges after it, nor of the conditions, which
 * take precedence. */
static bool is_refusal_premature(const struct plain *plain) {
    const struct conditions *conditions = &plain->request->headers.conditions;
    return !plain->needs_size_first && (conditions->if_match || conditions->if_unmodified_since ||
                                        plain->parts.window_last + 1 < plain->parts.count);
}

static void advance(struct request *request);

/* Once the headers are out only a lack of memory can be waited out: versions must not mix. */
static void recover(struct plain *plain, const struct err *err) {
    struct request *request = plain->request;
    if (request->is_answered) {
        job_free(&plain->job);
        plain->is_waiting = err->kind == ERR_MEMORY && request_await_memory(request, advance);
        if (!plain->is_waiting)
            response_fail(request, err);
        return;
    }
    bool is_premature = err->status == 416 && is_refusal_premature(plain);
    plain->needs_size_first |= is_premature;
    if (err->status == 416 && !is_premature && plain->job.size_if_beyond) {
        object_refuse(request, err, plain->job.size_if_beyond);
        return;
    }
    forget_progress(plain);
    bill_discard(request->bill);
    if (is_premature || (err->kind == ERR_CHANGED && plain->restarts++ < MAX_RESTARTS))
        advance(request);
    else if (err->kind != ERR_MEMORY || !request_await_memory(request, advance))
        response_fail(request, err);
}

static bool open_object(struct plain *plain, struct err *err) {
    const struct request *request = plain->request;
    struct object *object =
        store_object(&plain->session.store, request->bucket, request->key, NULL, SIZE_UNKNOWN, err);
    plain->handle = object ? handle_of(object) : NULL;
    return object != NULL;
}

static void load_next_window(struct plain *plain) {
    struct err err = {0};
    plain->is_waiting = false;
    if (!want_window(plain, &err) || !run_job(plain, &err))
        recover(plain, &err);
    else if (!plain->is_waiting)
        request_wake(plain->request);
}

static void advance(struct request *request) {
    struct plain *plain = request->state;
    if (request->is_answered) {
        load_next_window(plain);
        return;
    }
    struct err err;
    err_clear(&err);
    enum progress progress = PROGRESS_FAILED;
    if (plain->handle || open_object(plain, &err))
        while ((progress = decide(plain, &err)) == PROGRESS_JOB_READY && run_job(plain, &err))
            if (plain->is_waiting)
                return;
    if (progress == PROGRESS_RELAY)
        relay_instead(request, &err);
    else if (progress != PROGRESS_ANSWERED)
        recover(plain, &err);
}

static void on_landed(struct task *task) {
    struct plain *plain = CONTAINER_OF(task, struct plain, landed);
    struct request *request = plain->request;
    struct err err = {0};
    flights_leave(request_fetch(request)->flights, &plain->round);
    plain->is_waiting = false;
    if (!settle(plain, &err))
        recover(plain, &err);
    else if (request->is_answered)
        request_wake(request);
    else
        advance(request);
}

static size_t read_body(struct request *request, uint8_t *out, size_t room) {
    struct plain *plain = request->state;
    if (plain->is_waiting)
        return 0;
    size_t n = parts_read(&plain->parts, &plain->job.have, out, room);
    if (n > 0)
        return n;
    request->memory_tries = 0;
    load_next_window(plain);
    if (plain->is_waiting || request->is_broken)
        return 0;
    return parts_read(&plain->parts, &plain->job.have, out, room);
}

static void end(struct request *request) {
    struct plain *plain = request->state;
    if (plain->has_joined) {
        flights_leave(request_fetch(request)->flights, &plain->round);
        loop_unpost(request->front->loop, &plain->landed);
    }
    forget_progress(plain);
    session_free(&plain->session);
    free(plain);
}

static const struct handler_ops plain_ops = {.start = advance, .read = read_body, .end = end};

/* Parameters such as partNumber or tagging ask for something other than the object's bytes. */
static bool has_plain_query(const struct params *query, bool *has_own_rule) {
    for (size_t i = 0; i < query->count; i++) {
        struct bytes name = query->items[i].name;
        if (bytes_is(name, "gap") || bytes_is(name, "max-span"))
            *has_own_rule = true;
        else if (!is_signature_parameter(name) && !header_overridden_by(name) &&
                 !bytes_is(name, "versionId") && !bytes_is(name, "x-id"))
            return false;
    }
    return true;
}

static bool gains_from_fetch(const struct request *request, const struct byte_ranges *asked) {
    const struct fetch *fetch = request_fetch(request);
    const struct conditions *conditions = &request->headers.conditions;
    if (asked->count > 1 && !request->is_head)
        return true;
    if (request->headers.is_private || params_find(&request->query, "versionId"))
        return false;
    if (fetch_is_immutable(fetch, request->bucket, request->key))
        return !request->is_head || fetch->config->cache_size > 0;
    uint64_t largest = fetch->config->coalesce_window ? largest_window(request) : LARGEST_MERGEABLE;
    return asked->count == 1 && !request->is_head && !asked->items[0].from_end &&
           range_size(asked->items[0].range) <= largest && !conditions->if_none_match &&
           !conditions->if_modified_since;
}

bool get_object_accept(struct request *request, struct err *err) {
    struct byte_ranges asked;
    bool has_own_rule = false;
    if (!byte_ranges_parse(request->headers.range, request->arena, &asked, err))
        return false;
    /* Stores differ over If-Range and over malformed ranges, so the origin decides those. */
    bool is_odd = request->headers.if_range || (request->headers.range && asked.count == 0);
    if (request_config(request)->observe || is_odd ||
        !has_plain_query(&request->query, &has_own_rule) || !gains_from_fetch(request, &asked))
        return relay_accept(request, err);

    struct plain *plain = request_install(request, &plain_ops, sizeof *plain, err);
    if (!plain)
        return false;
    plain->request = request;
    plain->asked = asked;
    plain->may_merge = asked.count > 0 && !has_own_rule;
    plain->landed.run = on_landed;
    return request_open_session(request, &request->query, &plain->session, err);
}
