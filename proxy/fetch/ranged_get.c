#include "proxy/fetch/ranged_get.h"

#include <assert.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/pages.h"
#include "proxy/http/headers.h"

#define USUAL_HEAD (4 * KIB) /* Of a reply. A short body arrives in one step with it. */

uint64_t largest_buffer(const struct budget *budget) {
    uint64_t room = budget->limit / 2 - min_u64(budget_used(budget), budget->limit / 2);
    uint64_t least = min_u64(STREAM_PIECE, max_u64(budget->limit / 4, 4 * KIB));
    return min_u64(LARGEST_BUFFER, max_u64(room / 8, least));
}

static bool is_head(const struct ranged_get *get) {
    return get->asked.from_end && range_size(get->asked.range) == 0;
}

static struct ranged_get *get_of(struct transfer *transfer) {
    return CONTAINER_OF(transfer, struct ranged_get, transfer);
}

bool ranged_get_init(struct ranged_get *get, const struct object_read *read,
                     struct byte_range asked) {
    const struct handle *handle = read->handle;
    bool is_confirming = read->kind == READ_CONFIRM;
    get->asked = asked;
    get->pin = arena_string(&get->arena, bytes_str(is_confirming ? "" : handle->object.etag));
    get->size = is_confirming ? SIZE_UNKNOWN : handle->object.size;
    get->unless = is_confirming ? version_retain(handle->version) : NULL;
    get->is_page = read->kind == READ_PAGE;
    if (get->is_page)
        params_add_all(&get->transfer.request.query, &get->arena, read->query);
    return !get->arena.failed;
}

struct buf *buf_new_forced(size_t len, struct budget *budget, struct err *err) {
    struct buf *buf = buf_new(len, NULL, err);
    if (buf) {
        buf->shared.budget = budget;
        budget_force(budget, buf->shared.cost);
    }
    return buf;
}

bool ranged_get_make_room(struct ranged_get *get, struct range range, struct err *err) {
    if (!get->buffer || get->buffer->len != range_size(range)) {
        buf_release(get->buffer);
        get->buffer = buf_new_forced(range_size(range), get->budget, err);
    }
    get->got = (struct extent){.range = range};
    if (get->buffer)
        get->got.slice = slice_from(get->buffer);
    return get->buffer != NULL;
}

/* A download that turns out short is not cut up: one buffer is cheaper to cache and to send. */
static struct range next_piece(const struct ranged_get *get) {
    struct range piece = get->rest;
    bool is_blind_download = get->size == SIZE_UNKNOWN && piece.start == 0;
    if (get->delivered && !(is_blind_download && piece.end <= largest_buffer(get->budget)))
        piece.end = piece.start + min_u64(range_size(piece), STREAM_PIECE);
    return piece;
}

/* An origin may ignore Range and send everything. */
static bool locate_reply(const struct reply *reply, struct range *sent, uint64_t *size,
                         struct err *err) {
    if (reply->status == 200 && reply->length <= INT64_MAX) {
        *sent = (struct range){0, reply->length};
        *size = reply->length;
        return true;
    }
    if (reply->status == 200)
        return err_set(err, ERR_UNSUPPORTED,
                       "the origin sends this object without a length, as Google does with one "
                       "that has Content-Encoding: gzip, so it has no ranges: store it unencoded");
    const char *content_range = header_get(&reply->headers, "content-range");
    /* Stores disagree on how to send the last bytes of an empty object. */
    if (reply->status == 206 && reply->length == 0 &&
        (!content_range || bytes_ends_with(bytes_str(content_range), BYTES("/0")))) {
        *sent = (struct range){0};
        *size = 0;
        return true;
    }
    if (reply->status != 206 || !parse_content_range(content_range, sent, size))
        return err_set(err, ERR_ORIGIN, "the origin answered a ranged read with %u and no range",
                       reply->status);
    return reply->length == LENGTH_UNKNOWN || reply->length == range_size(*sent) ||
           err_set(err, ERR_ORIGIN, "the origin's Content-Length contradicts its Content-Range");
}

/* A copy onto itself keeps the ETag. Only the date then shows that the headers are new. */
static bool take_not_modified(struct ranged_get *get, const struct reply *reply, struct err *err) {
    const char *date = header_get(&reply->headers, "last-modified");
    time_t modified;
    if (date && parse_http_date(date, &modified) && modified != get->unless->modified)
        return err_changed(err);
    get->found = version_retain(get->unless);
    get->got = (struct extent){.range = {0}};
    get->rest = get->got.range;
    get->position = 0;
    return true;
}

/* The reply that resumes a stream must be of the version that began it. */
static bool take_version(struct ranged_get *get, uint64_t size, const struct reply *reply,
                         struct err *err) {
    struct version *version = version_new(size, &reply->headers, get->dispatched_at, err);
    if (!version || !get->found) {
        get->found = get->found ? get->found : version;
        return version != NULL;
    }
    bool is_same = versions_equal(version, get->found);
    version_release(version);
    return is_same || err_changed(err);
}

static bool on_head(struct transfer *transfer, const struct reply *reply, struct err *err) {
    struct ranged_get *get = get_of(transfer);
    if (!get->has_delivered) {
        version_release(get->found);
        get->found = NULL;
    }
    if (reply->status == 304 && get->unless)
        return take_not_modified(get, reply, err);
    struct range sent;
    uint64_t size;
    if (!locate_reply(reply, &sent, &size, err))
        return false;
    /* Not every origin honours If-Match. */
    if ((*get->pin && !etags_equal(get->pin, header_get(&reply->headers, "etag"))) ||
        (get->size != SIZE_UNKNOWN && get->size != size))
        return err_changed(err);

    if (!get->has_delivered)
        get->rest = byte_range_resolve(get->asked, size);
    if (range_size(get->rest) && !range_covers(sent, get->rest))
        return err_set(err, ERR_ORIGIN, "the origin sent %s when asked for %s",
                       format_content_range(sent, size).text, format_range(get->asked).text);
    get->position = is_head(get) ? size : sent.start;
    return take_version(get, size, reply, err) && ranged_get_make_room(get, next_piece(get), err);
}

static void fill(struct buf *buffer, size_t at, struct bytes part) {
    if (at / PAGES_AT_ONCE != (at + part.len) / PAGES_AT_ONCE)
        pages_prepare(buffer->data + at, buffer->len - at);
    memcpy(buffer->data + at, part.ptr, part.len);
}

static bool deliver_piece(struct ranged_get *get, struct err *err) {
    get->rest.start = get->got.range.end;
    get->has_delivered = true;
    transfer_note_headway(&get->transfer);
    get->delivered(get);
    buf_release(get->buffer);
    get->buffer = NULL;
    return ranged_get_make_room(get, next_piece(get), err);
}

static bool on_body(struct transfer *transfer, struct bytes part, struct err *err) {
    struct ranged_get *get = get_of(transfer);
    struct range arrived = {get->position, get->position + part.len};
    get->position = arrived.end;
    for (;;) {
        struct range piece = get->got.range, useful = range_overlap(arrived, piece);
        assert(range_size(useful) == 0 || range_size(piece) == get->buffer->len);
        if (range_size(useful))
            fill(get->buffer, useful.start - piece.start,
                 bytes_of(part.ptr + (useful.start - arrived.start), range_size(useful)));
        if (arrived.end < piece.end || piece.end >= get->rest.end)
            return arrived.end <= get->rest.end;
        if (!deliver_piece(get, err))
            return false;
    }
}

static bool is_whole(struct transfer *transfer, struct err *err) {
    const struct ranged_get *get = get_of(transfer);
    return get->position >= get->rest.end ||
           err_set(err, ERR_ORIGIN, "the origin's reply ended %" PRIu64 " bytes short",
                   get->rest.end - get->position);
}

/* 416 says only that the object ends before the range starts; from byte 0, that it is empty. */
static void take_unsatisfiable(struct ranged_get *get, struct err *err) {
    version_release(get->found);
    get->found = NULL;
    get->got = (struct extent){.range = {0}};
    struct bytes size = bytes_str(header_get(&get->transfer.refusal->headers, "content-range"));
    if (bytes_strip(&size, BYTES("bytes */")))
        bytes_to_u64(size, &get->size_if_beyond);
    if (get->asked.range.start == 0)
        get->found = version_new(0, &(struct params){0}, get->dispatched_at, err);
}

static void on_done(struct transfer *transfer, const struct err *failure) {
    struct ranged_get *get = get_of(transfer);
    if (!transfer->refusal || (failure->status != 412 && failure->status != 416)) {
        get->finished(get, failure);
        return;
    }
    struct err err = {0};
    if (failure->status == 412 || get->size != SIZE_UNKNOWN)
        (void)err_changed(&err);
    else
        take_unsatisfiable(get, &err);
    get->finished(get, err.kind ? &err : NULL);
}

/* The whole of an object is asked for without a range, which an empty one would refuse. */
static void add_conditions(struct ranged_get *get, struct byte_range range) {
    struct params *headers = &get->transfer.request.headers;
    bool is_all = !range.from_end && range.range.start == 0 && range.range.end == UINT64_MAX;
    if (!is_all && !is_head(get))
        header_add(headers, &get->arena, "range", format_range(range).text);
    /* A weak ETag would fail If-Match every time; replies are compared with it all the same. */
    if (*get->pin && !bytes_starts_with(bytes_str(get->pin), BYTES("W/")))
        header_add(headers, &get->arena, "if-match", get->pin);
    if (get->unless && *get->unless->etag)
        header_add(headers, &get->arena, "if-none-match", get->unless->etag);
}

/* Without memory for the new headers it asks for more, which the checks of the reply allow. */
static void ask_for_rest(struct transfer *transfer) {
    struct ranged_get *get = get_of(transfer);
    if (!get->has_delivered)
        return;
    transfer->request.headers.count = get->identity_headers;
    add_conditions(get, (struct byte_range){.range = get->rest});
}

static const struct transfer_events get_events = {on_head, on_body, is_whole, on_done,
                                                  ask_for_rest};

void ranged_get_assign(struct ranged_get *get, const struct requester *payer,
                       const struct handle *handle) {
    struct arena *arena = &get->arena;
    struct transfer *transfer = &get->transfer;
    const char *bucket = handle->object.bucket;
    transfer->events = get->is_page ? &page_events : &get_events;
    transfer->upstream = fetch_locate(payer->fetch, &bucket);
    transfer->loop = payer->loop;
    transfer->bill = bill_retain(payer->bill);
    transfer->may_hedge = !get->is_page;
    get->budget = &payer->fetch->budget;
    get->dispatched_at = clock_monotonic();

    struct origin_request *request = &transfer->request;
    request->method = is_head(get) ? "HEAD" : "GET";
    request->step =
        min_u64(range_size(get->asked.range), transfer_step(get->budget) - USUAL_HEAD) + USUAL_HEAD;
    if (get->delivered) /* What still comes after a pause should fit into the next piece. */
        request->step = min_u64(request->step, STREAM_PIECE / 2);
    request->bucket = arena_string(arena, bytes_str(bucket));
    request->key = arena_string(arena, bytes_str(handle->object.key));
    header_add(&request->query, arena, "versionId", payer->version_id);
    requester_identify(payer, request, arena);
    get->identity_headers = request->headers.count;
    if (!get->is_page)
        add_conditions(get, get->asked);
}

void ranged_get_start(struct ranged_get *get) {
    struct err err = {0};
    /* Where the length is known, a lack of memory should not cost a call. */
    if (get->size != SIZE_UNKNOWN)
        get->rest = byte_range_resolve(get->asked, get->size);
    if (arena_ok(&get->arena, &err) &&
        (get->size == SIZE_UNKNOWN || ranged_get_make_room(get, next_piece(get), &err)))
        transfer_start(&get->transfer);
    else
        get->finished(get, &err);
}

void ranged_get_end(struct ranged_get *get) {
    transfer_end(&get->transfer);
    bill_release(get->transfer.bill);
    buf_release(get->buffer);
    version_release(get->found);
    version_release(get->unless);
    text_free(&get->page);
    arena_free(&get->arena);
}
