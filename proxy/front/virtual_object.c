#include "proxy/front/virtual_object.h"

#include <xxhash.h>

#include "base/clock.h"
#include "base/encode.h"
#include "proxy/front/response.h"
#include "proxy/http/headers.h"

bool virtual_object_init(struct virtual_object *object, struct bytes content,
                         const char *content_type, time_t modified, struct err *err) {
    XXH128_canonical_t hash;
    XXH128_canonicalFromHash(&hash, XXH3_128bits(content.ptr, content.len));
    char digits[2 * sizeof hash + 1];
    hex_encode(digits, bytes_of(&hash, sizeof hash));

    struct arena scratch = {0};
    struct params headers = {0};
    /* The -1 keeps clients from checking it as an MD5. */
    header_add(&headers, &scratch, "ETag", arena_printf(&scratch, "\"%s-1\"", digits));
    header_add(&headers, &scratch, "Last-Modified", format_http_date(modified).text);
    header_add(&headers, &scratch, "Content-Type", content_type);
    header_add(&headers, &scratch, "Accept-Ranges", "bytes");
    if (arena_ok(&scratch, err))
        object->version = version_new(content.len, &headers, 0, err);
    arena_free(&scratch);
    struct extent all = {{0, content.len}, {.bytes = content}};
    return object->version && (extents_add(&object->content, &all) || err_no_memory(err));
}

void virtual_object_respond(struct virtual_object *object, struct request *request) {
    struct err err = {0};
    struct byte_ranges asked;
    const char *range =
        range_to_serve(request->headers.range, request->headers.if_range, object->version->etag);
    if (!arena_ok(&object->version->arena, &err) || /* The answer's own headers were added. */
        !byte_ranges_parse(range, request->arena, &asked, &err)) {
        response_fail(request, &err);
        return;
    }
    if (object_respond_without_bytes(request, object->version, &asked, &object->parts))
        return;
    object->parts.window_last = object->parts.count - 1;
    object->parts.window_end = UINT64_MAX;
    response_send(request, object_begin_response(request, object->version, &asked, &object->parts,
                                                 &object->content));
}

void virtual_object_free(struct virtual_object *object) {
    version_release(object->version);
    extents_free(&object->content);
    parts_free(&object->parts);
}
