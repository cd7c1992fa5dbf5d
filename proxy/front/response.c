#include "proxy/front/response.h"

#include "base/log.h"
#include "base/units.h"
#include "proxy/front/peer.h"
#include "proxy/http/headers.h"

enum { STREAM_BLOCK = 256 * 1024 };

static void begin(struct request *request, struct MHD_Response *response) {
    if (request->response)
        MHD_destroy_response(request->response);
    request->response = response;
    request->buffered_length = 0;
    request->is_broken |= !response;
}

void response_begin(struct request *request, struct bytes body) {
    begin(request,
          MHD_create_response_from_buffer(body.len, (void *)body.ptr, MHD_RESPMEM_PERSISTENT));
    request->buffered_length = request->is_head ? 0 : body.len;
}

static ssize_t read_stream(void *context, uint64_t position, char *out, size_t room) {
    (void)position;
    struct request *request = context;
    size_t n =
        request->is_broken ? READ_FAILED : request->handler->read(request, (uint8_t *)out, room);
    if (n == READ_FAILED || request->is_broken)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (n == READ_END)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (n == 0)
        peer_suspend(request);
    request->bill->bytes_sent += n;
    return (ssize_t)n;
}

void response_begin_stream(struct request *request, uint64_t length) {
    _Static_assert(LENGTH_UNKNOWN == MHD_SIZE_UNKNOWN, "lengths are passed on as they are");
    size_t block = max_u64(min_u64(length, STREAM_BLOCK), 1);
    begin(request, MHD_create_response_from_callback(length, block, read_stream, request, NULL));
}

/* libmicrohttpd refuses a Content-Length that is set by hand. It never calls this reader. */
void response_begin_bodiless(struct request *request, uint64_t length) {
    begin(request, MHD_create_response_from_callback(length == LENGTH_UNKNOWN ? 0 : length, 1,
                                                     read_stream, request, NULL));
}

unsigned response_begin_error(struct request *request, const struct err *err) {
    request->error_body.len = 0;
    s3_error_write(&request->error_body, err, request->path, request->bill->id);
    request->is_broken |= request->error_body.failed;
    response_begin(request, text_bytes(&request->error_body));
    response_header(request, "Content-Type", "application/xml");
    return s3_error_status(err);
}

static void add_header(struct request *request, const char *name, const char *value) {
    if (request->response && MHD_add_response_header(request->response, name, value) != MHD_YES)
        request->is_broken = true;
}

/* A line break in a value could forge headers. libmicrohttpd also refuses an empty value, so that
 * becomes a space, which the client trims. */
void response_header(struct request *request, const char *name, const char *value) {
    if (*name && !strpbrk(name, " \t\r\n") && !strpbrk(value, "\r\n"))
        add_header(request, name, *value ? value : " ");
}

void response_relay_headers(struct request *request, const struct params *headers) {
    for (size_t i = 0; i < headers->count; i++)
        if (header_is_relayed(headers->items[i].name))
            response_header(request, (const char *)headers->items[i].name.ptr,
                            (const char *)headers->items[i].value.ptr);
}

static void add_number(struct request *request, const char *name, uint64_t value) {
    char digits[DECIMAL_SIZE];
    add_header(request, name, format_u64(digits, value));
}

static void send_with_cost(struct request *request, unsigned status, uint64_t planned) {
    struct bill *bill = request->bill;
    struct tally tally = bill_tally(bill);
    tally.bytes_transferred += planned;
#define X(field, header) add_number(request, header, tally.field);
    TALLY_COUNTERS(X)
#undef X
    if (bill->object_size != UINT64_MAX)
        add_number(request, "x-keyhole-object-size", bill->object_size);
    add_header(request, "x-amz-request-id", bill->id);
    if (atomic_load_explicit(&request->front->proxy->is_draining, memory_order_relaxed))
        add_header(request, "Connection", "close");
    bill->status = status;
    request->is_answered = true;
    request_wake(request);
}

void response_send(struct request *request, unsigned status) {
    send_with_cost(request, status, 0);
}

void response_send_early(struct request *request, unsigned status, uint64_t planned) {
    add_header(request, "x-keyhole-streamed", "true");
    send_with_cost(request, status, planned);
}

/* The origin's and our own failures concern the operator too; once a second is enough to say so. */
static void tell_operator(const struct request *request, const struct err *err) {
    static _Atomic uint64_t quiet_until;
    if (log_is_due(&quiet_until, SECOND))
        log_line("request %s failed: %s", request->bill->id, err->msg);
}

void response_fail(struct request *request, const struct err *err) {
    if (request->is_answered || s3_error_status(err) >= 500)
        tell_operator(request, err);
    if (request->is_queued) {
        request->is_broken = true;
        request_wake(request);
        return;
    }
    response_send(request, response_begin_error(request, err));
}
