#include "proxy/fetch/ranged_get.h"

#include <assert.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/pages.h"
#include "proxy/http/headers.h"

#define USUAL_HEAD (4 * KIB) /* Of a reply. A short body arrives in one step with it. */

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
    return get->pin != NULL;
}

static bool make_room(struct ranged_get *get, struct range range, struct err *err) {
    if (!get->buffer || get->buffer->len != range_size(range)) {
        buf_release(get->buffer);
        get->buffer = buf_new(range_size(range), get->budget, err);
    }
    get->got = (struct extent){.range = range};
    if (get->buffer)
        get->got.slice = slice_from(get->buffer);
    return get->buffer != NULL;
}

/* An origin may ignore Range and send everything. */
static bool locate_reply(const struct reply *reply, struct range *sent, uint64_t *size,
                         struct err *err) {
    if (reply->status == 200 && reply->length <= INT64_MAX) {
        *sent = (struct range){0, reply->length};
        *size = reply->length;
        return true;
    }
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
    get->position = 0;
    return true;
}

static bool on_head(struct transfer *transfer, const struct reply *reply, struct err *err) {
    struct ranged_get *get = get_of(transfer);
    version_release(get->found);
    get->found = NULL;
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

    struct range wanted = byte_range_resolve(get->asked, size);
    if (range_size(wanted) && !range_covers(sent, wanted))
        return err_set(err, ERR_ORIGIN, "the origin sent %s when asked for %s",
                       format_content_range(sent, size).text, format_range(get->asked).text);
    get->position = sent.start;
    get->found = version_new(size, &reply->headers, get->dispatched_at, err);
    return get->found && make_room(get, wanted, err);
}

static void fill(struct buf *buffer, size_t at, struct bytes part) {
    if (at / PAGES_AT_ONCE != (at + part.len) / PAGES_AT_ONCE)
        pages_prepare(buffer->data + at, buffer->len - at);
    memcpy(buffer->data + at, part.ptr, part.len);
}

static bool on_body(struct transfer *transfer, struct bytes part, struct err *err) {
    struct ranged_get *get = get_of(transfer);
    struct range arrived = {get->position, get->position + part.len};
    struct range useful = range_overlap(arrived, get->got.range);
    assert(range_size(useful) == 0 || range_size(get->got.range) == get->buffer->len);
    if (range_size(useful))
        fill(get->buffer, useful.start - get->got.range.start,
             bytes_of(part.ptr + (useful.start - arrived.start), range_size(useful)));
    get->position = arrived.end;
    (void)err;
    return get->position <= get->got.range.end;
}

static bool is_whole(struct transfer *transfer, struct err *err) {
    const struct ranged_get *get = get_of(transfer);
    return get->position >= get->got.range.end ||
           err_set(err, ERR_ORIGIN, "the origin's reply ended %" PRIu64 " bytes short",
                   get->got.range.end - get->position);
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

static const struct transfer_events get_events = {on_head, on_body, is_whole, on_done};

void ranged_get_assign(struct ranged_get *get, const struct requester *payer,
                       const struct handle *handle) {
    struct arena *arena = &get->arena;
    struct transfer *transfer = &get->transfer;
    const char *bucket = handle->object.bucket;
    transfer->events = &get_events;
    transfer->upstream = fetch_locate(payer->fetch, &bucket);
    transfer->loop = payer->loop;
    transfer->bill = bill_retain(payer->bill);
    transfer->may_hedge = true;
    get->budget = &payer->fetch->budget;
    get->dispatched_at = clock_monotonic();

    struct origin_request *request = &transfer->request;
    request->method = "GET";
    request->step =
        min_u64(range_size(get->asked.range), transfer_step(get->budget) - USUAL_HEAD) + USUAL_HEAD;
    request->bucket = arena_string(arena, bytes_str(bucket));
    request->key = arena_string(arena, bytes_str(handle->object.key));
    header_add(&request->query, arena, "versionId", payer->version_id);
    header_add(&request->headers, arena, "range", format_range(get->asked).text);
    /* A weak ETag would fail If-Match every time; replies are compared with it all the same. */
    if (*get->pin && !bytes_starts_with(bytes_str(get->pin), BYTES("W/")))
        header_add(&request->headers, arena, "if-match", get->pin);
    if (get->unless && *get->unless->etag)
        header_add(&request->headers, arena, "if-none-match", get->unless->etag);
    requester_identify(payer, request, arena);
}

void ranged_get_start(struct ranged_get *get) {
    struct err err = {0};
    /* Where the length is known, a lack of memory should not cost a call. */
    if (arena_ok(&get->arena, &err) &&
        (get->size == SIZE_UNKNOWN ||
         make_room(get, byte_range_resolve(get->asked, get->size), &err)))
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
    arena_free(&get->arena);
}
