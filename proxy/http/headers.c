#include "proxy/http/headers.h"

const char *header_get(const struct params *headers, const char *name) {
    for (size_t i = 0; i < headers->count; i++)
        if (bytes_is_nocase(headers->items[i].name, name))
            return (const char *)headers->items[i].value.ptr;
    return NULL;
}

void header_add(struct params *headers, struct arena *arena, const char *name, const char *value) {
    if (value)
        params_add(headers, arena, bytes_str(name), bytes_str(value));
}

bool header_starts_with(struct bytes name, const char *prefix) {
    return bytes_is_nocase(bytes_head(name, strlen(prefix)), prefix);
}

static bool is_among(struct bytes name, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (bytes_is_nocase(name, names[i]))
            return true;
    return false;
}

bool header_is_relayed(struct bytes name) {
    /* Location would lead the client around the proxy. */
    static const char *const withheld[] = {
        "connection",
        "keep-alive",
        "transfer-encoding",
        "content-length",
        "trailer",
        "upgrade",
        "date",
        "location",
        "alt-svc",
        "x-amz-request-id",
        "strict-transport-security",
    };
    return !is_among(name, withheld, COUNT_OF(withheld)) &&
           !header_starts_with(name, "x-keyhole-") && !header_starts_with(name, "proxy-");
}

static const char *const overridable[] = {
    "Content-Type",     "Content-Language", "Content-Disposition",
    "Content-Encoding", "Cache-Control",    "Expires",
};

bool header_describes_object(struct bytes name) {
    static const char *const standard[] = {"etag", "last-modified", "accept-ranges"};
    static const char *const per_reply[] = {"x-amz-request-id", "x-amz-id-2"};
    /* Clients compare checksums with the body they get, which here is any slice. */
    if (header_starts_with(name, "x-amz-"))
        return !header_starts_with(name, "x-amz-checksum-") &&
               !is_among(name, per_reply, COUNT_OF(per_reply));
    return is_among(name, standard, COUNT_OF(standard)) ||
           is_among(name, overridable, COUNT_OF(overridable));
}

const char *header_overridden_by(struct bytes parameter) {
    if (bytes_strip(&parameter, BYTES("response-")))
        for (size_t i = 0; i < COUNT_OF(overridable); i++)
            if (bytes_is_nocase(parameter, overridable[i]))
                return overridable[i];
    return NULL;
}

bool header_is_overridden(struct bytes name, const struct params *query) {
    for (size_t i = 0; i < query->count; i++) {
        const char *header = header_overridden_by(query->items[i].name);
        if (header && bytes_is_nocase(name, header))
            return true;
    }
    return false;
}
