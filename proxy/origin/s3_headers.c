#include "proxy/origin/s3_headers.h"

#include "base/clock.h"
#include "proxy/http/headers.h"

struct lines {
    struct curl_slist *first;
    struct arena *arena;
};

static void add_line(struct lines *lines, char *line) {
    struct curl_slist *node = arena_alloc(lines->arena, 1, sizeof *node);
    if (node && line) {
        *node = (struct curl_slist){.data = line, .next = lines->first};
        lines->first = node;
    }
}

/* To libcurl, `name:` removes a header and `name;` sends an empty one. */
static void add_header(struct lines *lines, struct bytes name, struct bytes value) {
    char *line = arena_alloc(lines->arena, name.len + value.len + sizeof ": ", 1);
    if (!line)
        return;
    char *end = mempcpy(line, name.ptr, name.len);
    if (value.len)
        memcpy(mempcpy(end, ": ", 2), value.ptr, value.len);
    else
        *end = ';';
    add_line(lines, line);
}

/* Gateways may rewrite these two, so SDKs do not sign them either. */
static bool is_signed(struct bytes name) {
    return !bytes_is(name, "user-agent") && !bytes_is(name, "referer");
}

static bool sign(struct lines *lines, struct signable *signable, struct params *headers,
                 struct signer *signer, const struct credentials *credentials, struct err *err) {
    header_add(headers, lines->arena, "x-amz-date", signable->amz_date);
    header_add(headers, lines->arena, "x-amz-security-token", credentials->token);
    signable->headers = headers;

    struct text authorization = {0};
    bool ok = arena_ok(lines->arena, err) &&
              sigv4_authorization(signer, credentials, signable, &authorization, err);
    if (ok)
        add_header(lines, BYTES("authorization"), text_bytes(&authorization));
    text_free(&authorization);
    return ok;
}

struct curl_slist *s3_headers_build(const struct origin_request *request,
                                    const struct address *address, struct signer *signer,
                                    const struct credentials *credentials, struct arena *arena,
                                    struct err *err) {
    struct lines lines = {.arena = arena};
    struct params headers = {0};
    header_add(&headers, arena, "host", address->host);
    for (size_t i = 0; i < request->headers.count; i++) {
        const struct param *header = &request->headers.items[i];
        if (is_signed(header->name))
            params_add(&headers, arena, header->name, header->value);
        else
            add_header(&lines, header->name, header->value);
    }

    struct timestamp now = format_amz_date(time(NULL));
    struct signable signable = {
        .method = request->method,
        .path = bytes_str(address->path),
        .query = &request->query,
        .payload_hash = request->upload ? request->upload->payload_hash : SIGV4_EMPTY_PAYLOAD,
        .amz_date = now.text,
        .region = address->region,
    };
    if (credentials || request->upload) /* It also says whether a body is in chunks. */
        header_add(&headers, arena, "x-amz-content-sha256", signable.payload_hash);
    if (credentials && !sign(&lines, &signable, &headers, signer, credentials, err))
        return NULL;

    /* Backwards, since lines are added in front and repeated headers must keep their order. */
    for (size_t i = headers.count; i-- > 0;)
        add_header(&lines, headers.items[i].name, headers.items[i].value);
    add_line(&lines, arena_string(arena, BYTES("Accept:")));
    if (request->upload)
        add_line(&lines, arena_string(arena, BYTES("Expect:")));
    return arena_ok(arena, err) ? lines.first : NULL;
}
