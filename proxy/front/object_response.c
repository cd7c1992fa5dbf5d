#include "proxy/front/object_response.h"

#include "base/multipart.h"
#include "proxy/front/response.h"
#include "proxy/http/headers.h"

static void add_object_headers(struct request *request, const struct version *version,
                               bool is_multipart) {
    for (size_t i = 0; i < version->headers.count; i++) {
        const struct param *header = &version->headers.items[i];
        bool is_parts_own = is_multipart && (bytes_is_nocase(header->name, "content-type") ||
                                             bytes_is_nocase(header->name, "content-encoding"));
        if (!is_parts_own && !header_is_overridden(header->name, &request->query))
            response_header(request, (const char *)header->name.ptr,
                            (const char *)header->value.ptr);
    }
    for (size_t i = 0; i < request->query.count; i++) {
        const char *name = header_overridden_by(request->query.items[i].name);
        if (name && !(is_multipart && strcmp(name, "Content-Type") == 0))
            response_header(request, name, (const char *)request->query.items[i].value.ptr);
    }
}

static void send_not_modified(struct request *request, const struct version *version) {
    static const char *const validators[] = {"ETag", "Last-Modified", "Cache-Control", "Expires",
                                             "x-amz-version-id"};
    response_begin_bodiless(request, version->size);
    for (size_t i = 0; i < COUNT_OF(validators); i++) {
        const char *value = header_get(&version->headers, validators[i]);
        if (value)
            response_header(request, validators[i], value);
    }
    response_send(request, 304);
}

/* As at S3, the last bytes of an empty object are all of it; and a HEAD has no multipart form. */
static bool is_ranged(const struct request *request, const struct byte_ranges *asked,
                      uint64_t size) {
    if (asked->count == 1)
        return size > 0 || !asked->items[0].from_end || range_size(asked->items[0].range) == 0;
    return asked->count > 1 && !request->is_head;
}

static unsigned describe_single(struct request *request, const struct version *version,
                                const struct byte_ranges *asked, struct range part) {
    add_object_headers(request, version, false);
    if (!is_ranged(request, asked, version->size))
        return 200;
    response_header(request, "Content-Range", format_content_range(part, version->size).text);
    return 206;
}

void object_refuse(struct request *request, const struct err *err, uint64_t size) {
    unsigned status = response_begin_error(request, err);
    if (status == 416)
        response_header(request, "Content-Range",
                        format_content_range((struct range){0}, size).text);
    response_send(request, status);
}

bool object_respond_without_bytes(struct request *request, const struct version *version,
                                  const struct byte_ranges *asked, struct parts *parts) {
    struct err err;
    err_clear(&err);
    enum verdict verdict =
        conditions_evaluate(&request->headers.conditions, version->etag, version->modified);
    bool has_range = is_ranged(request, asked, version->size);
    if (!parts_resolve(parts, asked, version->size, request->arena))
        (void)err_no_memory(&err);
    else if (verdict == VERDICT_FAILED)
        (void)err_precondition_failed(&err);
    else if (verdict == VERDICT_PROCEED && has_range && parts_satisfiable(parts) == 0)
        (void)err_invalid_range(&err);
    else if (verdict == VERDICT_PROCEED && !request->is_head)
        return false;

    bill_unselect(request->bill);
    if (err.kind != ERR_NONE) {
        object_refuse(request, &err, version->size);
    } else if (verdict == VERDICT_NOT_MODIFIED) {
        send_not_modified(request, version);
    } else {
        struct range part = has_range ? parts_first(parts) : (struct range){0, version->size};
        response_begin_bodiless(request, range_size(part));
        response_send(request, describe_single(request, version, asked, part));
    }
    return true;
}

static unsigned begin_multipart(struct request *request, const struct version *version,
                                struct parts *parts) {
    /* Nobody can know the request's id in time to store it in an object. */
    const char *content_type =
        arena_printf(request->arena, MULTIPART_TYPE "keyhole-%s", request->bill->id);
    const char *part_type = header_get(&version->headers, "content-type");
    if (content_type)
        parts_frame(parts, strchr(content_type, '=') + 1,
                    part_type ? part_type : "application/octet-stream");
    response_begin_stream(request, parts_body_length(parts), USUAL_STEP);
    request->is_broken |= !content_type || parts->framing.failed;
    response_header(request, "Content-Type", content_type ? content_type : "");
    add_object_headers(request, version, true);
    return 206;
}

unsigned object_begin_response(struct request *request, const struct version *version,
                               const struct byte_ranges *asked, struct parts *parts,
                               const struct extents *window) {
    if (parts_satisfiable(parts) > 1)
        return begin_multipart(request, version, parts);
    struct range part = parts_first(parts);
    struct bytes run = extents_run(window, part).bytes;
    if (run.len == range_size(part) && parts_window_holds_all(parts))
        response_begin(request, run);
    else
        response_begin_stream(request, range_size(part), USUAL_STEP);
    return describe_single(request, version, asked, part);
}
