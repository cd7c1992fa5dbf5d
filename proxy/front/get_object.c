#include "proxy/front/get_object.h"

#include <assert.h>

#include "proxy/fetch/freshness.h"
#include "proxy/fetch/ranged_get.h"
#include "proxy/fetch/round.h"
#include "proxy/front/known_answer.h"
#include "proxy/front/object_response.h"
#include "proxy/front/parse.h"
#include "proxy/front/relay.h"
#include "proxy/front/response.h"
#include "proxy/http/headers.h"

/* What a stream needs besides its pieces, and what any other call needs besides its bytes. */
#define STREAM_MEMORY MIB
#define CALL_MEMORY (64 * KIB)

/* A longer range of an uncached object streams, unless it is meant to wait for neighbours. */
#define LARGEST_MERGEABLE (256 * KIB)

enum get_state {
    GET_EMPTY_HANDED,    /* It holds no bytes to send, and nothing is under way. */
    GET_FINDING_VERSION, /* The round finds the object's version, or confirms the cached one. */
    GET_LOADING_WINDOW,  /* The round brings the next bytes, and the version if that is unknown. */
    GET_HOLDING_WINDOW,  /* The read has the bytes that are to be sent next. */
};

struct get_object {
    struct request *request;
    struct byte_ranges asked;
    bool may_merge;
    struct session session;
    struct handle *handle;
    struct parts parts;

    enum get_state state;
    struct object_read read; /* Of the round under way, or the last. */
    struct round round;
    struct follower follower; /* In use if its `until` is set. */

    /* What has been tried, so that it is not tried for ever. */
    unsigned restarts;
    bool has_doubted;
    bool needs_size_first; /* Reading blindly found only ranges beyond the end. */
};

static uint64_t largest_window(const struct request *request) {
    return largest_buffer(&request_fetch(request)->budget);
}

/* If they are not, reading ahead makes a request dearer than it would be at the origin. */
static bool are_bytes_free(const struct request *request) {
    return request_fetch(request)->prices.per_gb == 0;
}

/* A range that is too long for one window comes from one stream. So does the rest of a file, which
 * S3A asks for although it hangs up when it seeks. */
static bool should_follow(const struct get_object *get) {
    struct range part = get->parts.items[0];
    if (get->parts.count > 1 || range_size(part) <= STREAM_PIECE)
        return false;
    bool is_rest =
        part.start > 0 && part.end == get->handle->object.size && !get->asked.items[0].from_end;
    return is_rest || range_size(part) > largest_window(get->request);
}

static void prepare_read(struct get_object *get, enum read_kind kind, enum purpose why) {
    assert(!get->round.is_waiting);
    object_read_free(&get->read);
    get->read = (struct object_read){
        .handle = get->handle, .kind = kind, .why = why, .may_merge = get->may_merge};
    get->state = why == PURPOSE_DATA ? GET_LOADING_WINDOW : GET_FINDING_VERSION;
}

static bool want_window(struct get_object *get, struct err *err) {
    prepare_read(get, READ_RANGES, PURPOSE_DATA);
    uint64_t size = largest_window(get->request);
    if (get->follower.until || should_follow(get)) {
        get->follower.until = get->parts.items[0].end;
        get->read.follower = &get->follower;
        /* The first reply may be all of a short object. */
        size = get->handle->version ? 2 * STREAM_PIECE : LARGEST_BUFFER;
    } else if (get->parts.count == 1) {
        size = UINT64_MAX;
    }
    return parts_next_window(&get->parts, size, &get->read.wanted) || err_no_memory(err);
}

static bool resolve_and_want_window(struct get_object *get, struct err *err) {
    return (parts_resolve(&get->parts, &get->asked, get->handle->object.size,
                          get->request->arena) ||
            err_no_memory(err)) &&
           want_window(get, err);
}

static bool may_need_no_bytes(const struct get_object *get) {
    const struct conditions *conditions = &get->request->headers.conditions;
    return get->request->is_head || conditions->if_none_match || conditions->if_modified_since ||
           get->needs_size_first;
}

/* How much of the object's end to ask for in a call that is needed only for its version. */
static uint64_t tail_to_read_ahead(const struct get_object *get) {
    if (get->handle->largest_kept > 0 && are_bytes_free(get->request))
        return get->session.store.tail_size;
    return get->request->is_head ? 0 : 1;
}

static uint64_t longest_suffix(const struct byte_ranges *asked, bool *has_suffix) {
    uint64_t longest = 0;
    for (size_t i = 0; i < asked->count; i++) {
        *has_suffix |= asked->items[i].from_end;
        if (asked->items[i].from_end)
            longest = max_u64(longest, range_size(asked->items[i].range));
    }
    return longest;
}

enum get_progress { PROGRESS_FAILED, PROGRESS_READ_PREPARED, PROGRESS_ANSWERED, PROGRESS_RELAY };

/* With the version still unknown, the first read usually brings it along with the bytes. */
static enum get_progress want_blindly(struct get_object *get, struct err *err) {
    bool has_suffix = false;
    uint64_t suffix = longest_suffix(&get->asked, &has_suffix);
    if (!may_need_no_bytes(get) && !has_suffix)
        return resolve_and_want_window(get, err) ? PROGRESS_READ_PREPARED : PROGRESS_FAILED;

    bool suffix_fits =
        !may_need_no_bytes(get) && suffix > 0 && suffix <= largest_window(get->request);
    bool is_single = get->asked.count <= 1;
    /* One call for the version and another for the bytes would cost more than the origin does. */
    if (is_single && !suffix_fits && !get->request->is_head)
        return PROGRESS_RELAY;
    prepare_read(get, READ_TAIL, suffix_fits && is_single ? PURPOSE_DATA : PURPOSE_AHEAD);
    get->read.tail = suffix_fits ? suffix : tail_to_read_ahead(get);
    get->parts.window_end = UINT64_MAX;
    return PROGRESS_READ_PREPARED;
}

/* A client that holds another ETag may know of a newer version than the cache does. Nor can
 * an estimated time decide a condition on the date. */
static bool is_doubted(const struct get_object *get) {
    const struct request *request = get->request;
    struct version *version = get->handle->version;
    const struct conditions *conditions = &request->headers.conditions;
    if (get->has_doubted)
        return false;
    if (version->has_estimated_time &&
        (conditions->if_modified_since || conditions->if_unmodified_since))
        return true;
    struct conditions if_match = {.if_match = conditions->if_match};
    return if_match.if_match && atomic_load(&version->confirmed_at) < request->arrived &&
           conditions_evaluate(&if_match, version->etag, 0) == VERDICT_FAILED;
}

static void stop_following(struct get_object *get) {
    round_end_following(&get->session.requester, &get->follower, get->handle);
}

/* Bytes that are missing are asked for with If-Match, which confirms the version at no further
 * cost. Only if they were all at hand does that take a call of its own. */
static bool want_confirmation(struct get_object *get, struct err *err) {
    bool has_window = get->state == GET_HOLDING_WINDOW;
    if (!has_window && !may_need_no_bytes(get) && !is_doubted(get))
        return resolve_and_want_window(get, err);
    if (has_window) {
        stop_following(get);
        bill_discard(get->request->bill);
    }
    prepare_read(get, READ_CONFIRM, PURPOSE_AHEAD);
    get->read.tail = tail_to_read_ahead(get);
    get->read.is_doubted = get->has_doubted = is_doubted(get);
    return true;
}

static void end(struct request *request);

static void relay_instead(struct request *request) {
    struct err err = {0};
    end(request);
    bill_discard(request->bill);
    if (relay_accept(request, &err))
        request->handler->start(request);
    else
        response_fail(request, &err);
}

static bool send_body(struct get_object *get, struct err *err) {
    struct request *request = get->request;
    assert(get->handle->is_confirmed && get->state == GET_HOLDING_WINDOW);
    if (!parts_distinct_size(&get->parts, &request->bill->use.selected))
        return err_no_memory(err);
    unsigned status = object_begin_response(request, get->handle->version, &get->asked, &get->parts,
                                            &get->read.have);
    if (parts_window_holds_all(&get->parts))
        response_send(request, status);
    else
        response_send_early(request, status, 0);
    return true;
}

/* Sends the headers if all is known, or else sets up the read that finds out more. */
static enum get_progress decide(struct get_object *get, struct err *err) {
    struct request *request = get->request;
    const struct version *version = get->handle->version;
    if (!version)
        return want_blindly(get, err);
    if (!get->handle->is_confirmed || is_doubted(get))
        return want_confirmation(get, err) ? PROGRESS_READ_PREPARED : PROGRESS_FAILED;
    /* Stores differ over ranges of an empty object, and a refused one tells nothing about it. */
    if (version->size == 0 && (version->headers.count == 0 || get->asked.count > 0))
        return PROGRESS_RELAY;
    request->bill->object_size = version->size;
    if (object_respond_without_bytes(request, version, &get->asked, &get->parts))
        return PROGRESS_ANSWERED;
    if (get->state != GET_HOLDING_WINDOW)
        return want_window(get, err) ? PROGRESS_READ_PREPARED : PROGRESS_FAILED;
    return send_body(get, err) ? PROGRESS_ANSWERED : PROGRESS_FAILED;
}

/* Ranges that overlap may fall in different windows. A byte is selected once, so finding it again
 * saves nothing, and reading it again is waste. */
static void discount_repeats(struct bill_use *use) {
    use->fetched = min_u64(use->fetched, use->selected);
    use->cached = min_u64(use->cached, use->selected - use->fetched);
}

static void take_read(struct get_object *get) {
    if (!get->read.follower)
        ticket_resize(&get->request->ticket, 0); /* The window's buffers are charged by now. */
    if (get->request->is_answered)
        discount_repeats(&get->request->bill->use);
    if (get->read.follower && get->read.wanted.count)
        get->parts.window_end = get->read.wanted.items[0].end;
    get->state = get->state == GET_LOADING_WINDOW ? GET_HOLDING_WINDOW : GET_EMPTY_HANDED;
}

static void on_round_done(struct round *round, const struct err *failure);

static void resume_read(struct request *request) {
    struct get_object *get = request->state;
    struct err err = {0};
    enum round_state state = round_start(&get->round, true, &err);
    if (state != ROUND_WAITING)
        on_round_done(&get->round, state == ROUND_FAILED ? &err : NULL);
}

static enum demand demand_for_read(const struct get_object *get, uint64_t bytes) {
    if (get->request->is_answered)
        return DEMAND_NEXT_WINDOW;
    bool is_known_long = get->read.follower && get->handle->version;
    return is_known_long ? DEMAND_LARGE_TRANSFER : demand_for_transfer(bytes);
}

static enum round_state run_when_admitted(struct get_object *get, struct err *err) {
    uint64_t cost = get->read.follower ? 0 : round_cost(&get->round);
    if (cost > request_fetch(get->request)->budget.limit) {
        (void)err_over_budget(err);
        return ROUND_FAILED;
    }
    uint64_t bytes = get->read.follower ? STREAM_MEMORY : cost + CALL_MEMORY;
    if (request_admit(get->request, demand_for_read(get, bytes), bytes, resume_read))
        return round_start(&get->round, true, err);
    extents_free(&get->read.have);
    return ROUND_WAITING;
}

/* After ROUND_WAITING, for admission or for the origin, on_round_done() carries on. */
static enum round_state run_read(struct get_object *get, struct err *err) {
    enum round_state state =
        round_start(&get->round, ticket_has_memory(&get->request->ticket), err);
    if (err->kind == ERR_WOULD_BLOCK) {
        err_clear(err);
        state = run_when_admitted(get, err);
    }
    if (state == ROUND_DONE)
        take_read(get);
    return state;
}

static void forget_progress(struct get_object *get) {
    object_read_free(&get->read);
    stop_following(get);
    ticket_resize(&get->request->ticket, 0);
    parts_free(&get->parts);
    session_reset(&get->session);
    get->handle = NULL;
    get->state = GET_EMPTY_HANDED;
}

/* A 416 for the first window says nothing of the ranges after it, nor of the conditions, which
 * take precedence. */
static bool is_refusal_premature(const struct get_object *get) {
    const struct conditions *conditions = &get->request->headers.conditions;
    return !get->needs_size_first && (conditions->if_match || conditions->if_unmodified_since ||
                                      get->parts.window_last + 1 < get->parts.count);
}

/* The origin may describe an object that it will not let us read, such as an archived one, and may
 * send one whole that it cannot send in ranges. */
static bool may_succeed_if_relayed(const struct get_object *get, const struct err *err) {
    return err->kind == ERR_UNSUPPORTED ||
           (err->kind == ERR_DENIED && get->request->is_head && get->read.tail > 0);
}

static void advance(struct request *request);

/* Once the headers are out it cannot start again, since versions must not mix. */
static void recover(struct get_object *get, const struct err *err) {
    struct request *request = get->request;
    if (request->is_answered) {
        object_read_free(&get->read);
        get->state = GET_EMPTY_HANDED;
        response_fail(request, err);
        return;
    }
    if (may_succeed_if_relayed(get, err)) {
        relay_instead(request);
        return;
    }
    bool is_premature = err->status == 416 && is_refusal_premature(get);
    get->needs_size_first |= is_premature;
    if (err->status == 416 && !is_premature && get->read.size_if_beyond) {
        object_refuse(request, err, get->read.size_if_beyond);
        return;
    }
    forget_progress(get);
    bill_discard(request->bill);
    if (is_premature || (err->kind == ERR_CHANGED && get->restarts++ < MAX_RESTARTS))
        advance(request);
    else
        response_fail(request, err);
}

static bool open_object(struct get_object *get, struct err *err) {
    const struct request *request = get->request;
    struct object *object =
        store_object(&get->session.store, request->bucket, request->key, NULL, SIZE_UNKNOWN, err);
    get->handle = object ? handle_of(object) : NULL;
    return object != NULL;
}

static void load_next_window(struct get_object *get) {
    struct err err = {0};
    enum round_state state = want_window(get, &err) ? run_read(get, &err) : ROUND_FAILED;
    if (state == ROUND_FAILED)
        recover(get, &err);
    else if (state == ROUND_DONE)
        request_wake(get->request);
}

/* Runs reads until the headers can go or one has to wait. */
static void work_towards_headers(struct get_object *get) {
    struct err err;
    err_clear(&err);
    enum get_progress progress = PROGRESS_FAILED;
    enum round_state state = ROUND_DONE;
    if (get->handle || open_object(get, &err))
        while (state == ROUND_DONE && (progress = decide(get, &err)) == PROGRESS_READ_PREPARED)
            state = run_read(get, &err);
    if (progress == PROGRESS_RELAY)
        relay_instead(get->request);
    else if (progress == PROGRESS_FAILED || state == ROUND_FAILED)
        recover(get, &err);
}

static void advance(struct request *request) {
    work_towards_headers(request->state);
}

/* A download of unknown size may start on the reserve. One that turns out long would hold that for
 * as long as its client liked, so it starts again when there is room elsewhere. */
static bool has_outgrown_reserve(const struct get_object *get) {
    return get->read.follower && ticket_is_on_reserve(&get->request->ticket) &&
           get->parts.window_end < min_u64(get->follower.until, get->handle->object.size);
}

static void queue_as_large(struct get_object *get) {
    forget_progress(get);
    bill_discard(get->request->bill);
    if (request_admit(get->request, DEMAND_LARGE_TRANSFER, STREAM_MEMORY, advance))
        advance(get->request);
}

static void on_round_done(struct round *round, const struct err *failure) {
    struct get_object *get = CONTAINER_OF(round, struct get_object, round);
    if (failure) {
        recover(get, failure);
        return;
    }
    take_read(get);
    if (get->request->is_answered)
        request_wake(get->request);
    else if (has_outgrown_reserve(get))
        queue_as_large(get);
    else
        work_towards_headers(get);
}

static size_t read_window(struct get_object *get, uint8_t *out, size_t room) {
    if (get->state != GET_HOLDING_WINDOW)
        return 0;
    return parts_read(&get->parts, &get->read.have, out, room);
}

static size_t read_body(struct request *request, uint8_t *out, size_t room) {
    struct get_object *get = request->state;
    size_t n = read_window(get, out, room);
    if (n > 0 || get->state != GET_HOLDING_WINDOW)
        return n;
    load_next_window(get);
    return read_window(get, out, room);
}

static void end(struct request *request) {
    struct get_object *get = request->state;
    round_cancel(&get->round);
    forget_progress(get);
    session_free(&get->session);
    free(get);
}

static const struct handler_ops get_object_ops = {.start = advance, .read = read_body, .end = end};

/* Parameters such as partNumber or tagging ask for something other than the object's bytes. */
static bool asks_for_bytes(const struct params *query, bool *has_own_rule) {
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
    bool may_be_stale = request_may_be_stale(request, bytes_str(request->key));
    if (freshness_largest_kept(fetch, request->bucket, request->key, may_be_stale) > 0)
        return !request->is_head || fetch->config->cache_size > 0 || fetch->disk;
    if (fetch->disk)
        return !request->is_head;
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
        !asks_for_bytes(&request->query, &has_own_rule) || !gains_from_fetch(request, &asked))
        return relay_accept(request, err);

    struct get_object *get = request_install(request, &get_object_ops, sizeof *get, err);
    if (!get)
        return false;
    get->request = request;
    get->asked = asked;
    get->may_merge = asked.count > 0 && !has_own_rule;
    get->round = (struct round){.requester = &get->session.requester,
                                .reads = &get->read,
                                .count = 1,
                                .done = on_round_done};
    bool ok = request_open_session(request, &request->query, &get->session, err);
    /* The disk keeps objects that may change, and decide() confirms whatever is not confirmed. */
    get->session.requester.may_use_stale_index = request_fetch(request)->disk != NULL;
    return ok;
}
