#include "proxy/front/response.h"

#include "base/log.h"
#include "base/units.h"
#include "proxy/front/peer.h"
#include "proxy/http/headers.h"

static void begin(struct request *request, struct MHD_Response *response) {
    if (request->response)
        MHD_destroy_response(request->response);
    request->response = response;
    request->buffered_length = 0;
    request->is_broken |= !response;

    struct text *head = &request->front->head;
    head->len = 0;
    head->failed = false;
    text_puts(head, request->bill->id);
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
    request->is_broken |= n == READ_FAILED;
    if (request->is_broken)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (n == READ_END)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (n == 0)
        peer_suspend(request);
    request->bill->bytes_sent += n;
    return (ssize_t)n;
}

void response_begin_stream(struct request *request, uint64_t length, uint64_t step) {
    _Static_assert(LENGTH_UNKNOWN == MHD_SIZE_UNKNOWN, "lengths are passed on as they are");
    size_t block = max_u64(min_u64(length, step), 1);
    begin(request, MHD_create_response_from_callback(length, block, read_stream, request, NULL));
}

/* libmicrohttpd refuses a Content-Length that is set by hand. It never calls this reader. */
void response_begin_bodiless(struct request *request, uint64_t length) {
    begin(request, MHD_create_response_from_callback(length, 1, read_stream, request, NULL));
    /* If it chose chunks, some releases would send the last of them even without a body. */
    if (request->response && length == LENGTH_UNKNOWN)
        MHD_set_response_options(request->response, MHD_RF_HTTP_1_0_COMPATIBLE_STRICT, MHD_RO_END);
}

unsigned response_begin_error(struct request *request, const struct err *err) {
    request->error_body.len = 0;
    s3_error_write(&request->error_body, err, request->path, request->bill->id);
    request->is_broken |= request->error_body.failed;
    response_begin(request, text_bytes(&request->error_body));
    response_header(request, "Content-Type", "application/xml");
    return s3_error_status(err);
}

static void add_line(struct request *request, struct bytes name, struct bytes value) {
    struct text *head = &request->front->head;
    uint8_t *at = text_room(head, strlen("\r\n: ") + name.len + value.len);
    if (!at)
        return;
    at = mempcpy(mempcpy(mempcpy(at, "\r\n", 2), name.ptr, name.len), ": ", 2);
    head->len = (size_t)((uint8_t *)mempcpy(at, value.ptr, value.len) - head->ptr);
}

/* A line break in either could forge headers. */
void response_header(struct request *request, const char *name, const char *value) {
    struct bytes clean_name = bytes_of(name, strcspn(name, ": \t\r\n"));
    struct bytes clean_value = bytes_of(value, strcspn(value, "\r\n"));
    if (clean_name.len && !name[clean_name.len] && !value[clean_value.len])
        add_line(request, clean_name, clean_value);
}

void response_relay_headers(struct request *request, const struct params *headers) {
    for (size_t i = 0; i < headers->count; i++)
        if (header_is_relayed(headers->items[i].name))
            response_header(request, (const char *)headers->items[i].name.ptr,
                            (const char *)headers->items[i].value.ptr);
}

static void add_number(struct request *request, struct bytes name, uint64_t value) {
    char digits[DECIMAL_SIZE];
    const char *start = format_u64(digits, value);
    add_line(request, name, bytes_of(start, (size_t)(digits + DECIMAL_SIZE - 1 - start)));
}

static void add_cost(struct request *request, uint64_t planned) {
    struct tally tally = bill_tally(request->bill);
    tally.bytes_transferred += planned;
#define X(field, header) add_number(request, BYTES(header), tally.field);
    TALLY_COUNTERS(X)
#undef X
    if (request->bill->object_size != UINT64_MAX)
        add_number(request, BYTES("x-keyhole-object-size"), request->bill->object_size);
}

static void add_date(struct request *request) {
    struct front *front = request->front;
    uint64_t second = (uint64_t)time(NULL);
    if (second != front->date_second)
        front->date = format_http_date((time_t)second);
    front->date_second = second;
    add_line(request, BYTES("Date"), bytes_str(front->date.text));
}

/* libmicrohttpd spends three allocations on each header, which for our twenty is a tenth of a cache
 * hit. So all go in as the value of one. It refuses line breaks, hence the blank stand-in that is
 * then overwritten. */
static bool attach_head(struct MHD_Response *response, struct text *head) {
    static const char name[] = "x-amz-request-id";
    size_t len = head->len;
    uint8_t *stand_in = text_room(head, len);
    if (!stand_in)
        return false;
    memset(stand_in, ' ', len);
    stand_in[len] = '\0';
    if (MHD_add_response_header(response, name, (const char *)stand_in) != MHD_YES)
        return false;
    memcpy((char *)MHD_get_response_header(response, name), head->ptr, len);
    return true;
}

static void send_with_cost(struct request *request, unsigned status, uint64_t planned) {
    struct bill *bill = request->bill;
    struct front *front = request->front;
    add_cost(request, planned);
    add_date(request);
    request->is_broken |= !request->response || !attach_head(request->response, &front->head);
    /* This one libmicrohttpd has to act on, so it is a header of its own. */
    if (request->response && atomic_load_explicit(&front->proxy->is_draining, memory_order_relaxed))
        MHD_add_response_header(request->response, "Connection", "close");
    bill->status = status;
    request->is_answered = true;
    request_wake(request);
}

void response_send(struct request *request, unsigned status) {
    send_with_cost(request, status, 0);
}

void response_send_early(struct request *request, unsigned status, uint64_t planned) {
    response_header(request, "x-keyhole-streamed", "true");
    send_with_cost(request, status, planned);
}

/* The origin's and our own failures concern the operator too; once a second is enough to say so. */
static void tell_operator(const struct request *request, const struct err *err) {
    static _Atomic uint64_t quiet_until;
    if (log_is_due(&quiet_until, SECOND))
        log_line("request %s failed: %s", request->bill->id, err->msg);
}

void response_fail(struct request *request, const struct err *err) {
    if (request->is_answered || err->concerns_operator || s3_error_status(err) >= 500)
        tell_operator(request, err);
    if (request->is_queued) {
        request->is_broken = true;
        request_wake(request);
        return;
    }
    response_send(request, response_begin_error(request, err));
}
