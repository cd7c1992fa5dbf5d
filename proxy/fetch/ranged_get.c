#include "proxy/fetch/ranged_get.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/pages.h"
#include "proxy/http/conditions.h"
#include "proxy/http/headers.h"

#define USUAL_HEAD (4 * KIB) /* Of a reply. A short body arrives in one step with it. */

static struct read *read_of(struct transfer *transfer) {
    return CONTAINER_OF(transfer, struct read, transfer);
}

bool read_init(struct read *read, const struct job *job, struct byte_range asked) {
    const struct handle *handle = job->handle;
    bool is_confirming = job->kind == JOB_CONFIRM;
    read->asked = asked;
    read->pin = arena_string(&read->arena, bytes_str(is_confirming ? "" : handle->object.etag));
    read->size = is_confirming ? SIZE_UNKNOWN : handle->object.size;
    read->unless = is_confirming ? version_retain(handle->version) : NULL;
    return read->pin != NULL;
}

static bool make_room(struct read *read, struct range range, struct err *err) {
    if (!read->buffer || read->buffer->len != range_size(range)) {
        buf_release(read->buffer);
        read->buffer = buf_new(range_size(range), read->budget, err);
    }
    read->got = (struct extent){.range = range};
    if (read->buffer)
        read->got.slice = slice_from(read->buffer);
    return read->buffer != NULL;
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
static bool take_not_modified(struct read *read, const struct reply *reply, struct err *err) {
    const char *date = header_get(&reply->headers, "last-modified");
    time_t modified;
    if (date && parse_http_date(date, &modified) && modified != read->unless->modified)
        return err_changed(err);
    read->found = version_retain(read->unless);
    read->got = (struct extent){.range = {0}};
    read->position = 0;
    return true;
}

static bool on_head(struct transfer *transfer, const struct reply *reply, struct err *err) {
    struct read *read = read_of(transfer);
    version_release(read->found);
    read->found = NULL;
    if (reply->status == 304 && read->unless)
        return take_not_modified(read, reply, err);
    struct range sent;
    uint64_t size;
    if (!locate_reply(reply, &sent, &size, err))
        return false;
    /* Not every origin honours If-Match. */
    if ((*read->pin && !etags_equal(read->pin, header_get(&reply->headers, "etag"))) ||
        (read->size != SIZE_UNKNOWN && read->size != size))
        return err_changed(err);

    struct range wanted = byte_range_resolve(read->asked, size);
    if (range_size(wanted) && !range_covers(sent, wanted))
        return err_set(err, ERR_ORIGIN, "the origin sent %s when asked for %s",
                       format_content_range(sent, size).text, format_range(read->asked).text);
    read->position = sent.start;
    read->found = version_new(size, &reply->headers, read->dispatched_at, err);
    return read->found && make_room(read, wanted, err);
}

static void fill(struct buf *buffer, size_t at, struct bytes part) {
    if (at / PAGES_AT_ONCE != (at + part.len) / PAGES_AT_ONCE)
        pages_prepare(buffer->data + at, buffer->len - at);
    memcpy(buffer->data + at, part.ptr, part.len);
}

static bool on_body(struct transfer *transfer, struct bytes part, struct err *err) {
    struct read *read = read_of(transfer);
    struct range arrived = {read->position, read->position + part.len};
    struct range useful = range_overlap(arrived, read->got.range);
    if (range_size(useful))
        fill(read->buffer, useful.start - read->got.range.start,
             bytes_of(part.ptr + (useful.start - arrived.start), range_size(useful)));
    read->position = arrived.end;
    (void)err;
    return read->position <= read->got.range.end;
}

static bool is_whole(struct transfer *transfer, struct err *err) {
    const struct read *read = read_of(transfer);
    return read->position >= read->got.range.end ||
           err_set(err, ERR_ORIGIN, "the origin's reply ended %" PRIu64 " bytes short",
                   read->got.range.end - read->position);
}

/* 416 says only that the object ends before the range starts; from byte 0, that it is empty. */
static void take_unsatisfiable(struct read *read, struct err *err) {
    version_release(read->found);
    read->found = NULL;
    read->got = (struct extent){.range = {0}};
    struct bytes size = bytes_str(header_get(&read->transfer.refusal->headers, "content-range"));
    if (bytes_strip(&size, BYTES("bytes */")))
        bytes_to_u64(size, &read->size_if_beyond);
    if (read->asked.range.start == 0)
        read->found = version_new(0, &(struct params){0}, read->dispatched_at, err);
}

static void on_done(struct transfer *transfer, const struct err *failure) {
    struct read *read = read_of(transfer);
    if (!transfer->refusal || (failure->status != 412 && failure->status != 416)) {
        read->finished(read, failure);
        return;
    }
    struct err err = {0};
    if (failure->status == 412 || read->size != SIZE_UNKNOWN)
        (void)err_changed(&err);
    else
        take_unsatisfiable(read, &err);
    read->finished(read, err.kind ? &err : NULL);
}

static const struct transfer_events read_events = {on_head, on_body, is_whole, on_done};

void read_assign(struct read *read, const struct requester *payer, const struct handle *handle) {
    struct arena *arena = &read->arena;
    struct transfer *transfer = &read->transfer;
    const char *bucket = handle->object.bucket;
    transfer->events = &read_events;
    transfer->upstream = fetch_locate(payer->fetch, &bucket);
    transfer->loop = payer->loop;
    transfer->bill = bill_retain(payer->bill);
    transfer->may_hedge = true;
    read->budget = &payer->fetch->budget;
    read->dispatched_at = clock_monotonic();

    struct origin_request *request = &transfer->request;
    request->method = "GET";
    request->step =
        min_u64(range_size(read->asked.range), transfer_step(read->budget) - USUAL_HEAD) +
        USUAL_HEAD;
    request->bucket = arena_string(arena, bytes_str(bucket));
    request->key = arena_string(arena, bytes_str(handle->object.key));
    header_add(&request->query, arena, "versionId", payer->version_id);
    header_add(&request->headers, arena, "range", format_range(read->asked).text);
    /* A weak ETag would fail If-Match every time; replies are compared with it all the same. */
    if (*read->pin && !bytes_starts_with(bytes_str(read->pin), BYTES("W/")))
        header_add(&request->headers, arena, "if-match", read->pin);
    if (read->unless && *read->unless->etag)
        header_add(&request->headers, arena, "if-none-match", read->unless->etag);
    requester_identify(payer, request, arena);
}

void read_start(struct read *read) {
    struct err err = {0};
    /* Where the length is known, a lack of memory should not cost a call. */
    if (arena_ok(&read->arena, &err) &&
        (read->size == SIZE_UNKNOWN ||
         make_room(read, byte_range_resolve(read->asked, read->size), &err)))
        transfer_start(&read->transfer);
    else
        read->finished(read, &err);
}

void read_end(struct read *read) {
    transfer_end(&read->transfer);
    bill_release(read->transfer.bill);
    buf_release(read->buffer);
    version_release(read->found);
    version_release(read->unless);
    arena_free(&read->arena);
}
