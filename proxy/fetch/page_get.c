/* What a flight's GET does instead when it is for a page of a listing, whose length is not known
 * until it has come. */
#include "proxy/fetch/ranged_get.h"
#include "proxy/http/listing.h"

static struct ranged_get *get_of(struct transfer *transfer) {
    return CONTAINER_OF(transfer, struct ranged_get, transfer);
}

static bool on_head(struct transfer *transfer, const struct reply *reply, struct err *err) {
    (void)reply, (void)err;
    get_of(transfer)->page.len = 0;
    return true;
}

static bool on_body(struct transfer *transfer, struct bytes part, struct err *err) {
    struct text *page = &get_of(transfer)->page;
    text_put(page, part);
    return text_ok(page, err) &&
           (page->len <= LARGEST_PAGE || err_set(err, ERR_ORIGIN, "the origin's listing is over %s",
                                                 human_size(LARGEST_PAGE).text));
}

/* S3 may send 200 and then an error, or half a document. Only the end is looked at here, which is
 * enough to have those retried; parsing is left to the workers. */
static bool check_page(struct transfer *transfer, struct bytes page, struct err *err) {
    while (page.len && page.ptr[page.len - 1] <= ' ')
        page.len--;
    if (bytes_ends_with(page, BYTES("ListBucketResult>")) || bytes_ends_with(page, BYTES("\"/>")))
        return true;
    if (!bytes_ends_with(page, BYTES("</Error>")))
        return err_set(err, ERR_ORIGIN, "the origin's reply is no ListObjectsV2 page");
    struct s3_error error = s3_error_read(500, page);
    transfer->is_throttled = strcmp(error.code, "SlowDown") == 0;
    return err_set(err, ERR_ORIGIN, "the origin answered a listing with %s: %s", error.code,
                   error.message);
}

static bool is_whole(struct transfer *transfer, struct err *err) {
    struct ranged_get *get = get_of(transfer);
    if (!check_page(transfer, text_bytes(&get->page), err) ||
        !ranged_get_make_room(get, (struct range){0, get->page.len}, err))
        return false;
    memcpy(get->buffer->data, get->page.ptr, get->page.len);
    return true;
}

static void on_done(struct transfer *transfer, const struct err *failure) {
    get_of(transfer)->finished(get_of(transfer), failure);
}

const struct transfer_events page_events = {
    .head = on_head, .body = on_body, .is_whole = is_whole, .done = on_done};
