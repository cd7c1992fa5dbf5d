#include "proxy/front/response.h"

#include "base/log.h"
#include "base/units.h"
#include "proxy/front/connection.h"
#include "proxy/http/headers.h"

/* libmicrohttpd refuses an empty value. To HTTP, a value of one space is the same. */
static void add_header(struct request *request, const char *name, const char *value) {
    request->is_broken |=
        !request->response ||
        MHD_add_response_header(request->response, name, *value ? value : " ") != MHD_YES;
}

static void begin(struct request *request, struct MHD_Response *response) {
    if (request->response)
        MHD_destroy_response(request->response);
    request->response = response;
    request->buffered_length = 0;
    add_header(request, "x-amz-request-id", request->bill->id);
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
        connection_suspend(request);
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
    char digits[DECIMAL_SIZE];
    if (err->retry_after)
        response_header(request, "Retry-After", format_u64(digits, err->retry_after));
    if (err->is_delete_marker)
        response_header(request, "x-amz-delete-marker", "true");
    return s3_error_status(err);
}

static void find_request_id(void *context, const struct xml_element *element) {
    if (strcmp(element->parent, "Error") == 0 && strcmp(element->name, "RequestId") == 0)
        *(struct range *)context = (struct range){element->start, element->end};
}

void response_begin_refusal(struct request *request, struct bytes body,
                            const struct params *headers) {
    struct range id = {0};
    if (xml_visit(body, find_request_id, &id, &(struct err){0}) && range_size(id)) {
        struct text *out = &request->error_body;
        out->len = 0;
        text_put(out, bytes_head(body, id.start));
        xml_put(out, "RequestId", bytes_str(request->bill->id));
        text_put(out, bytes_skip(body, id.end));
        request->is_broken |= out->failed;
        body = text_bytes(out);
    }
    response_begin(request, body);
    const char *origin_id = header_get(headers, "x-amz-request-id");
    if (origin_id)
        response_header(request, "x-keyhole-origin-request-id", origin_id);
}

/* A header with a line break in it could forge others, so it is left out. */
void response_header(struct request *request, const char *name, const char *value) {
    if (*name && !strpbrk(name, ": \t\r\n") && !strpbrk(value, "\r\n"))
        add_header(request, name, value);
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

static void add_cost(struct request *request, uint64_t planned) {
    struct tally tally = bill_tally(request->bill);
    tally.bytes_transferred += planned;
#define X(field, header) add_number(request, header, tally.field);
    TALLY_COUNTERS(X)
#undef X
    if (request->bill->object_size != UINT64_MAX)
        add_number(request, "x-keyhole-object-size", request->bill->object_size);
}

static void add_date(struct request *request) {
    struct front *front = request->front;
    uint64_t second = (uint64_t)time(NULL);
    if (second != front->date_second)
        front->date = format_http_date((time_t)second);
    front->date_second = second;
    add_header(request, "Date", front->date.text);
}

static enum MHD_Result add_line_size(void *total, enum MHD_ValueKind kind, const char *name,
                                     const char *value) {
    (void)kind;
    *(size_t *)total += strlen(name) + strlen(value) + strlen(": \r\n");
    return MHD_YES;
}

/* libmicrohttpd builds the response's head beside the request's, and hangs up if it cannot. */
static bool head_fits(const struct request *request) {
    enum { INDEX_ENTRY = 64, ALWAYS_ADDED = 1536 }; /* Status, costs, date, length and slack. */
    const union MHD_ConnectionInfo *head =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE);
    int entries = MHD_get_connection_values(request->connection, MHD_HEADER_KIND, NULL, NULL);
    size_t total = (head ? head->header_size : 0) + (size_t)entries * INDEX_ENTRY + ALWAYS_ADDED;
    MHD_get_response_headers(request->response, add_line_size, &total);
    return total <= CONNECTION_MEMORY;
}

static unsigned begin_head_too_long(struct request *request) {
    struct err err = {0};
    err_record(&err, ERR_LIMIT,
               "the headers of the request and its response are over the limit of 34 KiB together: "
               "shorten the response-* parameters");
    bill_discard(request->bill);
    return response_begin_error(request, &err);
}

static void send_with_cost(struct request *request, unsigned status, uint64_t planned) {
    if (status < 400 && !request->is_broken && !head_fits(request)) {
        status = begin_head_too_long(request);
        planned = 0;
    }
    add_cost(request, planned);
    add_date(request);
    if (request->bill->is_stale)
        add_number(request, "Age", request->bill->age / SECOND);
    const struct proxy *proxy = request->front->proxy;
    if (atomic_load_explicit(&proxy->is_draining, memory_order_relaxed) ||
        atomic_load_explicit(&proxy->is_crowded, memory_order_relaxed))
        add_header(request, "Connection", "close");
    request->bill->status = status;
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
