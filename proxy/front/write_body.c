#include "proxy/front/write_body.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "proxy/front/parse.h"
#include "proxy/http/headers.h"

enum {
    STREAM_BUFFER = 256 * 1024,
    LARGEST_WHOLE = 8 * 1024 * 1024, /* A thousand of the longest keys, escaped, fit. */
    CHUNK_SIZE = 1024 * 1024,        /* MinIO takes no chunk over 16 MiB. */
};

#define LARGEST_UPLOAD (5 * 1024 * GIB)

bool write_body_init(struct write_body *body, struct request *request, bool needs_whole,
                     struct err *err) {
    struct signed_request signed_request = request_as_signed(request);
    if (!arena_ok(request->arena, err) ||
        !(body->payload = payload_new(request->client, &signed_request, err)))
        return false;
    uint64_t size;
    bool has_size = payload_size(body->payload, &size);
    if (has_size && size > (needs_whole ? LARGEST_WHOLE : LARGEST_UPLOAD))
        return err_set_s3(err, ERR_LIMIT, 400, "EntityTooLarge", "the body is too large: split it");
    body->may_stream = has_size && !needs_whole;
    body->limit = body->may_stream ? STREAM_BUFFER : LARGEST_WHOLE;
    return true;
}

void write_body_free(struct write_body *body) {
    payload_free(body->payload);
    body->payload = NULL;
    text_free(&body->buffer);
    body->sent = 0;
}

uint64_t write_body_memory(const struct write_body *body) {
    uint64_t size;
    return payload_size(body->payload, &size) ? min_u64(size, body->limit) : body->limit;
}

bool write_body_reserve(struct write_body *body, struct err *err) {
    uint64_t size;
    if (body->buffer.capacity == 0)
        text_room(&body->buffer,
                  payload_size(body->payload, &size) ? min_u64(size, body->limit) : 1);
    if (text_ok(&body->buffer, err))
        return true;
    text_free(&body->buffer);
    return false;
}

bool write_body_receive(struct write_body *body, struct bytes *wire, struct err *err) {
    struct text *buffer = &body->buffer;
    if (body->sent > 0 && body->sent >= buffer->len - body->sent) {
        buffer->len -= body->sent;
        memmove(buffer->ptr, buffer->ptr + body->sent, buffer->len);
        body->sent = 0;
    }
    /* Decoding only ever shortens, so what fits as it came fits as content. */
    while (wire->len && buffer->len < body->limit) {
        struct bytes piece = bytes_head(*wire, body->limit - buffer->len);
        *wire = bytes_skip(*wire, piece.len);
        if (!payload_feed(body->payload, piece, buffer, err))
            return false;
    }
    return wire->len == 0 || body->may_stream ||
           err_set_s3(err, ERR_INVALID, 411, "MissingContentLength",
                      "a body over 8 MiB needs Content-Length or x-amz-decoded-content-length");
}

bool write_body_verify(struct write_body *body, struct err *err) {
    body->is_verified = payload_finish(body->payload, err);
    return body->is_verified;
}

/* What a chunk adds to its content: its size in hex and two line ends. */
static uint64_t chunk_overhead(uint64_t size) {
    return size ? (uint64_t)snprintf(NULL, 0, "%" PRIx64 "\r\n\r\n", size) : 0;
}

static uint64_t chunked_size(uint64_t size, const struct checksum *trailer) {
    return size + size / CHUNK_SIZE * chunk_overhead(CHUNK_SIZE) +
           chunk_overhead(size % CHUNK_SIZE) + strlen(checksum_header(trailer)) +
           checksum_value_length(trailer) + strlen("0\r\n:\r\n\r\n");
}

PRINTF_LIKE(2) static void frame(struct write_body *body, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(body->framing, sizeof body->framing, format, arguments);
    va_end(arguments);
    body->framing_left = bytes_str(body->framing);
}

static void begin_chunk(struct write_body *body, const char *end_of_previous) {
    const struct checksum *trailer = payload_trailer(body->payload);
    body->chunk_left = min_u64(body->unsent, CHUNK_SIZE);
    if (body->chunk_left)
        frame(body, "%s%" PRIx64 "\r\n", end_of_previous, body->chunk_left);
    else
        frame(body, "%s0\r\n%s:%s\r\n\r\n", end_of_previous, checksum_header(trailer),
              checksum_value(trailer));
}

/* The origin stores the client's checksum, and a multipart upload is refused without its parts'.
 * One that is not known yet can only follow the body, which takes chunks. */
static void attach_in_chunks(struct write_body *body, struct upload *upload,
                             struct write_plan *plan, struct arena *arena) {
    const struct checksum *trailer = payload_trailer(body->payload);
    char digits[DECIMAL_SIZE];
    header_add(&plan->passed.headers, arena, "x-amz-decoded-content-length",
               format_u64(digits, body->unsent));
    header_add(&plan->passed.headers, arena, "x-amz-trailer", checksum_header(trailer));
    const char *own = plan->content_encoding;
    plan->content_encoding = own ? arena_printf(arena, "%s,aws-chunked", own) : "aws-chunked";
    upload->size = chunked_size(body->unsent, trailer);
    upload->payload_hash = SIGV4_UNSIGNED_CHUNKS;
    body->is_chunked = true;
    begin_chunk(body, "");
}

void write_body_attach(struct write_body *body, struct upload *upload, struct write_plan *plan,
                       struct arena *arena) {
    if (!payload_size(body->payload, &body->unsent))
        body->unsent = body->buffer.len;
    const char *hash = payload_hash(body->payload);
    upload->size = body->chunk_left = body->unsent;
    upload->payload_hash = hash ? hash : SIGV4_UNSIGNED_PAYLOAD;

    const struct checksum *trailer = payload_trailer(body->payload);
    if (trailer && body->is_verified)
        header_add(&plan->passed.headers, arena, checksum_header(trailer), checksum_value(trailer));
    else if (trailer)
        attach_in_chunks(body, upload, plan, arena);
    header_add(&plan->passed.headers, arena, "content-encoding", plan->content_encoding);
}

/* The last byte stays behind until the whole body has been verified. */
static struct bytes take_content(struct write_body *body, size_t room) {
    assert(body->unsent > 0);
    uint64_t releasable = body->is_verified ? body->unsent : body->unsent - 1;
    struct bytes content = bytes_head(bytes_skip(text_bytes(&body->buffer), body->sent),
                                      min_u64(room, min_u64(releasable, body->chunk_left)));
    if (body->copy && content.len)
        memcpy(body->copy->data + (body->copy->len - body->unsent), content.ptr, content.len);
    body->sent += content.len;
    body->unsent -= content.len;
    body->chunk_left -= content.len;
    if (body->is_chunked && body->chunk_left == 0)
        begin_chunk(body, "\r\n");
    return content;
}

size_t write_body_send(struct write_body *body, uint8_t *out, size_t room) {
    struct bytes next = bytes_head(body->framing_left, room);
    body->framing_left = bytes_skip(body->framing_left, next.len);
    if (next.len == 0 && body->unsent == 0)
        return 0;
    if (next.len == 0)
        next = take_content(body, room);
    if (next.len == 0)
        return UPLOAD_WAIT;
    memcpy(out, next.ptr, next.len);
    return next.len;
}
