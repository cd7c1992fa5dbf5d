#include "proxy/front/route.h"

#include "base/escape.h"
#include "base/path.h"
#include "base/units.h"
#include "proxy/front/get_object.h"
#include "proxy/front/known_answer.h"
#include "proxy/front/parse.h"
#include "proxy/front/query.h"
#include "proxy/front/relay.h"
#include "proxy/front/response.h"
#include "proxy/front/write.h"
#include "proxy/http/s3_xml.h"
#include "proxy/query/answer.h"

static const char *copy_header(struct request *request, const char *value) {
    return value ? arena_string(request->arena, bytes_str(value)) : NULL;
}

/* A page that was opened by a presigned URL has that URL's signature in its Referer. */
static const char *copy_referer(struct request *request) {
    struct bytes referer = bytes_str(request->headers.referer);
    if (!referer.ptr)
        return NULL;
    bool is_signed = strcasestr(request->headers.referer, "Signature=") != NULL;
    return arena_string(request->arena, is_signed ? bytes_split(&referer, '?') : referer);
}

static void open_bill(struct request *request) {
    struct bill *bill = request->bill;
    bill->op = "Invalid";
    bill->bucket = request->bucket;
    bill->key = request->key;
    bill->user_agent = copy_header(request, request->headers.user_agent);
    bill->referer = copy_referer(request);
    bill->tag = copy_header(request, request->headers.tag);
}

static void answer_health(struct request *request) {
    bool is_draining = atomic_load(&request->front->proxy->is_draining);
    response_begin(request, is_draining ? BYTES("draining\n") : BYTES("ok\n"));
    response_header(request, "Content-Type", "text/plain");
    response_send(request, is_draining ? 503 : 200);
}

static bool authenticate(struct request *request, struct err *err) {
    struct front *front = request->front;
    if (!front->clients) {
        /* Otherwise any web page could read through us by pointing its own name at loopback. */
        return request_config(request)->allow_anonymous || request_has_own_host(request) ||
               err_set(err, ERR_DENIED,
                       "the Host %s is not this machine: use --clients, --domain or "
                       "--allow-anonymous",
                       quoted(bytes_str(request->headers.host)).text);
    }
    struct signed_request signed_request = request_as_signed(request);
    if (!arena_ok(request->arena, err))
        return false;
    request->clients = (struct clients *)shared_retain(&front->clients->shared);
    request->client = verify_request(front->signer, request->clients, &signed_request,
                                     (time_t)(request->bill->time / SECOND), err);
    if (request->client)
        request->bill->client = copy_header(request, client_name(request->client));
    return request->client != NULL;
}

enum operation {
    OP_GET_OBJECT,
    OP_HEAD_OBJECT,
    OP_LIST_BUCKETS,
    OP_HEAD_BUCKET,
    OP_GET_BUCKET_LOCATION,
    OP_LIST_OBJECTS,
    OP_LIST_OBJECTS_V2,
    OP_GET_BUCKET, /* Anything else about a bucket, such as its policy or versions. */
    OP_LOOKUP,
    OP_TABLE,
    OP_DATASET,
    OP_WRITE,
};

static const char *const operation_names[] = {
    "GetObject",     "HeadObject", "ListBuckets", "HeadBucket", "GetBucketLocation", "ListObjects",
    "ListObjectsV2", "GetBucket",  "Lookup",      "Table",      "Dataset",           "Write",
};

/* The origin might heed the parameter that we did not check: a second `prefix`, or a listing's
 * beside `location`. Such requests need the whole bucket in scope. */
static enum operation bucket_operation(const struct params *query) {
    size_t prefixes = 0, others = 0, meaningful = 0;
    for (size_t i = 0; i < query->count; i++) {
        struct bytes name = query->items[i].name;
        prefixes += bytes_is(name, "prefix");
        meaningful += !is_signature_parameter(name) && !bytes_is(name, "x-id");
        others += !is_listing_parameter(name) && !is_signature_parameter(name);
    }
    if (meaningful == 1 && params_find(query, "location"))
        return OP_GET_BUCKET_LOCATION;
    if (others > 0 || prefixes > 1)
        return OP_GET_BUCKET;
    return params_find(query, "list-type") ? OP_LIST_OBJECTS_V2 : OP_LIST_OBJECTS;
}

static enum operation operation_of(const struct request *request) {
    const struct params *params = request->is_virtual ? &request->virtual_query : &request->query;
    bool is_read = request->is_head || strcmp(request->method, "GET") == 0;
    if (*request->bucket && (is_read || strcmp(request->method, "POST") == 0)) {
        enum query_kind kind = query_kind_of(params);
        if (kind == QUERY_TABLE || kind == QUERY_DATASET)
            return kind == QUERY_TABLE ? OP_TABLE : OP_DATASET;
        if (request->is_virtual || (*request->key && kind == QUERY_LOOKUP))
            return OP_LOOKUP;
    }
    if (!is_read)
        return OP_WRITE;
    if (*request->key)
        return request->is_head ? OP_HEAD_OBJECT : OP_GET_OBJECT;
    if (!*request->bucket)
        return OP_LIST_BUCKETS;
    return request->is_head ? OP_HEAD_BUCKET : bucket_operation(&request->query);
}

static bool may_read_table(struct request *request, struct err *err) {
    struct bytes base = path_without_last_slashes(bytes_str(request->key));
    request->bill->key = request->key = arena_string(request->arena, base);
    const char *prefix =
        arena_printf(request->arena, "%.*s%s", BYTES_ARG(base), base.len ? "/" : "");
    return arena_ok(request->arena, err) &&
           client_may_list(request->client, request->bucket, prefix, err);
}

static bool may_list(struct request *request, struct err *err) {
    const struct param *prefix = params_find(&request->query, "prefix");
    bill_describe_listing(request->bill, &request->query);
    if (prefix)
        request->bill->key = (const char *)prefix->value.ptr;
    if (prefix && strlen(request->bill->key) != prefix->value.len)
        return err_set(err, ERR_INVALID, "a prefix cannot hold a NUL byte");
    return client_may_list(request->client, request->bucket, request->bill->key, err);
}

static bool authorise(struct request *request, enum operation operation, struct err *err) {
    switch (operation) {
    case OP_TABLE:
    case OP_DATASET:
        return may_read_table(request, err);
    case OP_LIST_OBJECTS:
    case OP_LIST_OBJECTS_V2:
        return may_list(request, err);
    case OP_GET_BUCKET:
        return client_may_list(request->client, request->bucket, "", err);
    case OP_HEAD_BUCKET:
    case OP_GET_BUCKET_LOCATION:
        return client_sees_bucket(request->client, request->bucket) ||
               client_may_list(request->client, request->bucket, "", err);
    case OP_LIST_BUCKETS: /* The answer is filtered. */
    case OP_WRITE:        /* Its handler knows which keys it touches. */
        return true;
    default:
        return client_may_read(request->client, request->bucket, request->key, err);
    }
}

static bool hand_over(struct request *request, enum operation operation, struct err *err) {
    switch (operation) {
    case OP_LOOKUP:
        return query_accept(request, QUERY_LOOKUP, err);
    case OP_TABLE:
        return query_accept(request, QUERY_TABLE, err);
    case OP_DATASET:
        return query_accept(request, QUERY_DATASET, err);
    case OP_GET_OBJECT:
    case OP_HEAD_OBJECT:
        return object_may_exist(request, err) && get_object_accept(request, err);
    case OP_LIST_OBJECTS:
    case OP_LIST_OBJECTS_V2:
        return list_objects_accept(request, err);
    case OP_WRITE:
        return write_accept(request, err);
    default:
        return relay_accept(request, err);
    }
}

void route(struct request *request) {
    struct err err;
    err_clear(&err);
    bool is_parsed = request_parse(request, &err);
    if (is_parsed && bytes_is(request->path, "/_keyhole/health")) {
        answer_health(request);
        return;
    }
    open_bill(request);
    if (is_parsed) {
        enum operation operation = operation_of(request);
        request->bill->op = operation_names[operation];
        if (authenticate(request, &err) && authorise(request, operation, &err) &&
            arena_ok(request->arena, &err) && hand_over(request, operation, &err))
            return;
    }
    response_fail(request, &err);
}
