#include "proxy/front/parse.h"

#include <ctype.h>

#include <microhttpd.h>

#include "base/encode.h"
#include "base/escape.h"
#include "proxy/front/known_answer.h"
#include "proxy/http/address.h"
#include "proxy/http/headers.h"

enum { MAX_HEAD = 32 * 1024 };

#define VIRTUAL_MARK BYTES("/@keyhole/")

static bool is_private_header(struct bytes name) {
    return header_starts_with(name, "x-amz-server-side-encryption-customer-") ||
           bytes_is_nocase(name, "x-amz-request-payer") ||
           bytes_is_nocase(name, "x-amz-expected-bucket-owner");
}

static enum MHD_Result note_header(void *context, enum MHD_ValueKind kind, const char *name,
                                   size_t name_len, const char *value, size_t value_len) {
    (void)kind, (void)value_len;
#define KNOWN(name, field)                                                                         \
    { name, sizeof(name) - 1, offsetof(struct known_headers, field) }
    static const struct {
        const char *name;
        size_t len, offset;
    } known[] = {
        KNOWN("host", host),
        KNOWN("range", range),
        KNOWN("if-range", if_range),
        KNOWN("accept-encoding", accept_encoding),
        KNOWN("content-type", content_type),
        KNOWN("content-length", content_length),
        KNOWN("expect", expect),
        KNOWN("user-agent", user_agent),
        KNOWN("referer", referer),
        KNOWN("x-keyhole-tag", tag),
        KNOWN("if-match", conditions.if_match),
        KNOWN("if-none-match", conditions.if_none_match),
        KNOWN("if-modified-since", conditions.if_modified_since),
        KNOWN("if-unmodified-since", conditions.if_unmodified_since),
    };
#undef KNOWN
    struct known_headers *headers = context;
    struct bytes header = bytes_of(name, name_len);
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (known[i].len == name_len && bytes_is_nocase(header, known[i].name)) {
            *(const char **)((char *)headers + known[i].offset) = value;
            return MHD_YES;
        }
    }
    headers->is_private |= is_private_header(header);
    return MHD_YES;
}

static enum MHD_Result copy_header(void *context, enum MHD_ValueKind kind, const char *name,
                                   size_t name_len, const char *value, size_t value_len) {
    (void)kind;
    struct request *request = context;
    struct params *headers = &request->all_headers;
    if (!params_add(headers, request->arena, bytes_of(name, name_len),
                    bytes_trim(bytes_of(value, value_len))))
        return MHD_NO;
    for (char *c = (char *)headers->items[headers->count - 1].name.ptr; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return MHD_YES;
}

const struct params *request_headers(struct request *request) {
    if (request->all_headers.count == 0)
        MHD_get_connection_values_n(request->connection, MHD_HEADER_KIND, copy_header, request);
    return &request->all_headers;
}

/* What precedes ".domain" in `host`; empty if it is not under that domain. */
static struct bytes label_under(struct bytes host, const char *domain) {
    size_t len = strlen(domain);
    bool is_under = host.len > len + 1 && host.ptr[host.len - len - 1] == '.' &&
                    bytes_is_nocase(bytes_skip(host, host.len - len), domain);
    return bytes_head(host, is_under ? host.len - len - 1 : 0);
}

static struct bytes host_name(const struct request *request) {
    struct bytes port;
    return split_host(bytes_str(request->headers.host), &port);
}

static bool is_own_domain(const struct strings *domains, struct bytes host) {
    for (size_t i = 0; i < domains->count; i++)
        if (bytes_is_nocase(host, domains->items[i]))
            return true;
    return false;
}

/* The bucket of a virtual-host request, or nothing. */
static struct bytes bucket_in_host(const struct request *request) {
    const struct strings *domains = &request_config(request)->domains;
    struct bytes host = host_name(request);
    if (is_own_domain(domains, host))
        return (struct bytes){0};
    for (size_t i = 0; i < domains->count; i++)
        if (label_under(host, domains->items[i]).len)
            return label_under(host, domains->items[i]);
    return label_under(host, "localhost");
}

bool request_has_own_host(const struct request *request) {
    struct bytes host = host_name(request);
    return !request->headers.host || host_is_loopback(host) ||
           is_own_domain(&request_config(request)->domains, host) || bucket_in_host(request).len;
}

static bool check_names(struct bytes bucket, struct bytes key, struct err *err) {
    bool is_bad_bucket = (bucket.len == 0 && key.len > 0) ||
                         bytes_starts_with(bucket, BYTES(".")) ||
                         bytes_starts_with(bucket, BYTES("@"));
    for (size_t i = 0; i < bucket.len; i++)
        is_bad_bucket |= bucket.ptr[i] < ' ' || bucket.ptr[i] == '/';
    if (is_bad_bucket)
        return err_set_s3(err, ERR_INVALID, 400, "InvalidBucketName", "%s is no bucket name",
                          quoted(bucket).text);
    return key.len == 0 || !memchr(key.ptr, '\0', key.len) ||
           err_set(err, ERR_INVALID, "an object key cannot hold a NUL byte");
}

static bool split_path(struct request *request, struct err *err) {
    struct bytes key = request->path;
    size_t mark = bytes_find_last(key, VIRTUAL_MARK);
    request->is_virtual = mark != BYTES_NOT_FOUND;
    if (request->is_virtual) {
        params_parse_query(&request->virtual_query, request->arena,
                           bytes_skip(key, mark + VIRTUAL_MARK.len), false);
        key = bytes_head(key, mark);
    }
    key = bytes_skip(key, 1);
    struct bytes bucket = bucket_in_host(request);
    if (bucket.len == 0)
        bucket = bytes_split(&key, '/');
    if (!check_names(bucket, key, err))
        return false;
    request->bucket = arena_string(request->arena, bucket);
    request->key = arena_string(request->arena, key);
    return arena_ok(request->arena, err);
}

/* A client that takes us for a forward proxy sends the scheme and host too. */
static struct bytes without_authority(struct bytes target) {
    if (!bytes_strip(&target, BYTES("http://")) && !bytes_strip(&target, BYTES("https://")))
        return target;
    size_t slash = bytes_find(target, BYTES("/"));
    return slash == BYTES_NOT_FOUND ? BYTES("/") : bytes_skip(target, slash);
}

static bool parse_target(struct request *request, struct err *err) {
    request->target = without_authority(request->target);
    struct bytes query = request->target;
    struct bytes path = bytes_split(&query, '?');
    uint8_t *decoded = (uint8_t *)arena_string(request->arena, path);
    if (!decoded || !params_parse_query(&request->query, request->arena, query, true))
        return err_no_memory(err);
    request->path = bytes_of(decoded, percent_decode(decoded, path, false));
    if (!bytes_starts_with(path, BYTES("/")))
        return err_set_s3(err, ERR_INVALID, 400, "InvalidURI", "the path must start with a slash");
    return split_path(request, err);
}

bool request_parse(struct request *request, struct err *err) {
    request->is_head = strcmp(request->method, "HEAD") == 0;
    MHD_get_connection_values_n(request->connection, MHD_HEADER_KIND, note_header,
                                &request->headers);
    const union MHD_ConnectionInfo *head =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE);
    if (head && head->header_size > MAX_HEAD)
        return err_set(err, ERR_LIMIT,
                       "the request line and headers are over the limit of 32 KiB: POST the keys");
    return arena_ok(request->arena, err) && parse_target(request, err);
}

struct signed_request request_as_signed(struct request *request) {
    return (struct signed_request){
        .method = request->method,
        .path = request->path,
        .query = &request->query,
        .headers = request_headers(request),
        .target = request->target,
    };
}

bool is_signature_parameter(struct bytes name) {
    static const char *const names[] = {
        "X-Amz-Algorithm",
        "X-Amz-Credential",
        "X-Amz-Date",
        "X-Amz-Expires",
        "X-Amz-SignedHeaders",
        "X-Amz-Signature",
        "X-Amz-Security-Token",
        "X-Amz-Content-Sha256",
        "AWSAccessKeyId",
        "Signature",
        "Expires",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (bytes_is_nocase(name, names[i]))
            return true;
    return false;
}

static bool read_rule(const struct params *params, struct coalesce_rule *rule, struct err *err) {
    const struct param *gap = params_find(params, "gap");
    const struct param *max_span = params_find(params, "max-span");
    if (gap && !coalesce_parse_gap(gap->value, rule, err))
        return err_wrap(err, "gap");
    return !max_span || coalesce_parse_max_span(max_span->value, rule, err) ||
           err_wrap(err, "max-span");
}

bool request_open_session(struct request *request, const struct params *params,
                          struct session *session, struct err *err) {
    session_init(session, request_fetch(request), request->front->loop, request->bill,
                 request->arrived);
    session->client = request->client;
    struct requester *requester = &session->requester;
    requester->may_be_stale = request_may_be_stale(request, bytes_str(request->key));
    requester->version_id = params_get(params, "versionId");
    if (!requester->version_id)
        requester->version_id = params_get(&request->query, "versionId");
    if (request->headers.is_private) {
        const struct params *headers = request_headers(request);
        for (size_t i = 0; i < headers->count; i++)
            if (is_private_header(headers->items[i].name))
                params_add(&requester->private_headers, request->arena, headers->items[i].name,
                           headers->items[i].value);
    }
    return arena_ok(request->arena, err) && read_rule(params, &requester->rule, err);
}

static bool is_passed_on(struct bytes name) {
    if (header_starts_with(name, "x-amz-"))
        return !is_signature_parameter(name) && !bytes_is(name, "x-amz-user-agent");
    return header_starts_with(name, "if-") || bytes_is(name, "range");
}

struct origin_request request_passed_on(struct request *request) {
    struct origin_request passed = {
        .method = request->method, .bucket = request->bucket, .key = request->key};
    const struct params *headers = request_headers(request);
    for (size_t i = 0; i < headers->count; i++)
        if (is_passed_on(headers->items[i].name))
            params_add(&passed.headers, request->arena, headers->items[i].name,
                       headers->items[i].value);
    for (size_t i = 0; i < request->query.count; i++)
        if (!is_signature_parameter(request->query.items[i].name))
            params_add(&passed.query, request->arena, request->query.items[i].name,
                       request->query.items[i].value);
    fetch_identify(request_fetch(request), request->bill, &passed, request->arena);
    return passed;
}
