#include "proxy/front/write_plan.h"

#include <ctype.h>

#include "base/encode.h"
#include "base/escape.h"
#include "proxy/front/parse.h"
#include "proxy/http/headers.h"
#include "proxy/http/s3_xml.h"

enum { MOST_KEYS_A_BATCH = 1000 };

/* How a request shows which write it is. */
struct write_operation {
    const char *name, *name_as_copy;
    const char *method;
    const char *parameters[2]; /* All of them required. */
    enum write_effect effect;
    bool takes_version;
    bool is_batch; /* Addressed to the bucket. */
};

/* Nothing else is forwarded: a policy, an ACL or a form upload reaches beyond the key it names. */
static const struct write_operation operations[] = {
    {"PutObject", "CopyObject", "PUT", {NULL}, .effect = EFFECT_PUT},
    {"UploadPart", "UploadPartCopy", "PUT", {"uploadId", "partNumber"}, .effect = EFFECT_NONE},
    {"PutObjectTagging", NULL, "PUT", {"tagging"}, EFFECT_NONE, .takes_version = true},
    {"CreateMultipartUpload", NULL, "POST", {"uploads"}, .effect = EFFECT_NONE},
    {"CompleteMultipartUpload", NULL, "POST", {"uploadId"}, .effect = EFFECT_OPAQUE},
    {"AbortMultipartUpload", NULL, "DELETE", {"uploadId"}, .effect = EFFECT_NONE},
    {"DeleteObject", NULL, "DELETE", {NULL}, EFFECT_DELETE, .takes_version = true},
    {"DeleteObjectTagging", NULL, "DELETE", {"tagging"}, EFFECT_NONE, .takes_version = true},
    {"DeleteObjects", NULL, "POST", {"delete"}, EFFECT_DELETE, .is_batch = true},
};

static bool is_operation(const struct write_operation *operation,
                         const struct origin_request *passed) {
    if (strcmp(passed->method, operation->method) != 0 || !*passed->bucket ||
        operation->is_batch != !*passed->key)
        return false;
    size_t known = operation->takes_version && params_find(&passed->query, "versionId");
    for (size_t i = 0; i < COUNT_OF(operation->parameters) && operation->parameters[i];
         i++, known++)
        if (!params_find(&passed->query, operation->parameters[i]))
            return false;
    for (size_t i = 0; i < passed->query.count; i++) /* S3 ignores x- parameters. */
        known += bytes_starts_with(passed->query.items[i].name, BYTES("x-"));
    return known == passed->query.count;
}

static const struct write_operation *find_operation(const struct origin_request *passed,
                                                    struct err *err) {
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (is_operation(&operations[i], passed))
            return &operations[i];
    err_record_s3(err, ERR_REFUSED, 405, "MethodNotAllowed",
                  "keyhole forwards only uploads, copies, tags and deletes of objects: send this "
                  "%s to the origin itself; a POST of keys needs ?lookup",
                  quoted(bytes_str(passed->method)).text);
    return NULL;
}

static bool is_header_text(struct bytes name, struct bytes value) {
    for (size_t i = 0; i < name.len; i++)
        if (name.ptr[i] <= ' ' || name.ptr[i] > '~' || name.ptr[i] == ':' || name.ptr[i] == ';')
            return false;
    for (size_t i = 0; i < value.len; i++)
        if (value.ptr[i] < ' ' && value.ptr[i] != '\t')
            return false;
    return true;
}

/* A presigned URL may carry x-amz-* headers in its query. As headers they meet the same checks. */
static void lift_query_headers(struct origin_request *passed, struct arena *arena) {
    size_t kept = 0;
    for (size_t i = 0; i < passed->query.count; i++) {
        struct param param = passed->query.items[i];
        if (!header_starts_with(param.name, "x-amz-")) {
            passed->query.items[kept++] = param;
            continue;
        }
        for (char *c = (char *)param.name.ptr; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        params_add(&passed->headers, arena, param.name, bytes_trim(param.value));
    }
    passed->query.count = kept;
}

/* Adds those of a Content-Encoding's codings that belong to the object and not to the upload. */
static void add_object_encodings(struct write_plan *plan, struct bytes list, struct arena *arena) {
    while (list.len) {
        struct bytes coding = bytes_trim(bytes_split(&list, ','));
        const char *so_far = plan->content_encoding;
        if (coding.len && !bytes_is_nocase(coding, "aws-chunked"))
            plan->content_encoding = so_far
                                         ? arena_printf(arena, "%s,%.*s", so_far, BYTES_ARG(coding))
                                         : arena_string(arena, coding);
    }
}

static bool add_content_headers(struct write_plan *plan, struct request *request, struct err *err) {
    const struct params *headers = request_headers(request);
    for (size_t i = 0; i < headers->count; i++) {
        struct bytes name = headers->items[i].name, value = headers->items[i].value;
        if (bytes_is(name, "content-encoding") && is_header_text(name, value))
            add_object_encodings(plan, value, request->arena);
        else if (bytes_is(name, "content-md5") ||
                 (header_describes_object(name) && !header_starts_with(name, "x-amz-")))
            params_add(&plan->passed.headers, request->arena, name, value);
    }
    return arena_ok(request->arena, err);
}

/* The header is written afresh, so that the origin reads it as the very key that was checked. */
static bool check_copy_source(struct param *header, struct request *request, struct err *err) {
    size_t mark = bytes_find(header->value, BYTES("?versionId="));
    struct bytes encoded = bytes_head(header->value, mark);
    struct bytes version = bytes_skip(header->value, mark);
    char *decoded = arena_string(request->arena, encoded);
    if (!decoded)
        return err_no_memory(err);
    size_t length = percent_decode((uint8_t *)decoded, encoded, false);
    decoded[length] = '\0';
    char *bucket = decoded + (*decoded == '/'), *slash = strchr(bucket, '/');
    if (strlen(decoded) != length || !slash || slash == bucket || !slash[1] ||
        bytes_find(bytes_skip(version, 1), BYTES("?")) != BYTES_NOT_FOUND)
        return err_set(err, ERR_INVALID, "x-amz-copy-source must be bucket/key, URL-encoded");

    struct text canonical = {0};
    text_percent_encode_path(&canonical, bytes_str(bucket));
    text_put(&canonical, version);
    header->value = arena_bytes(request->arena, text_bytes(&canonical));
    bool ok = text_ok(&canonical, err) && arena_ok(request->arena, err);
    text_free(&canonical);
    *slash = '\0';
    return ok && client_may_read(request->client, bucket, slash + 1, err);
}

/* The origin sees keyhole's rights, not the client's. With them these headers would open an object
 * to others or, at MinIO, unpack an archive into any key. */
static bool exceeds_scopes(const struct param *header) {
    if (bytes_is(header->name, "x-amz-acl"))
        return !bytes_is(header->value, "private") &&
               !bytes_starts_with(header->value, BYTES("bucket-owner-"));
    return header_starts_with(header->name, "x-amz-grant-") ||
           bytes_is(header->name, "x-amz-meta-snowball-auto-extract");
}

static bool check_header(struct param *header, struct request *request, struct err *err) {
    if (!is_header_text(header->name, header->value))
        return err_set(err, ERR_INVALID, "the header %s holds a character that no header may",
                       quoted(header->name).text);
    if (request->client && exceeds_scopes(header))
        return err_set(err, ERR_DENIED, "%s would reach beyond the client's scopes: leave it out",
                       quoted(header->name).text);
    return !bytes_is(header->name, "x-amz-copy-source") || check_copy_source(header, request, err);
}

static bool check_headers(struct params *headers, struct request *request, struct err *err) {
    size_t kept = 0, sources = 0;
    for (size_t i = 0; i < headers->count; i++) {
        struct param header = headers->items[i];
        /* An origin might join two sources into a third name, which nobody has checked. */
        if (bytes_is(header.name, "x-amz-copy-source") && ++sources > 1)
            return err_set(err, ERR_INVALID, "a copy has one x-amz-copy-source");
        if (!check_header(&header, request, err))
            return false;
        if (!bytes_is(header.name, "x-amz-trailer") &&
            !bytes_is(header.name, "x-amz-decoded-content-length"))
            headers->items[kept++] = header;
    }
    headers->count = kept;
    return true;
}

static bool add_key(struct write_plan *plan, struct request *request, const char *key,
                    struct err *err) {
    return client_may_write(request->client, request->bucket, key, err) &&
           (params_add(&plan->keys, request->arena, bytes_str(key), BYTES("")) ||
            err_no_memory(err));
}

bool write_plan(struct write_plan *plan, struct request *request, struct err *err) {
    if (request->is_virtual)
        return err_set(err, ERR_INVALID,
                       "a key with /@keyhole/ in it names a lookup, and cannot be written");
    *plan = (struct write_plan){.passed = request_passed_on(request)};
    lift_query_headers(&plan->passed, request->arena);
    if (!add_content_headers(plan, request, err))
        return false;
    const struct write_operation *operation = find_operation(&plan->passed, err);
    if (!operation)
        return false;
    bool is_copy =
        operation->name_as_copy && params_find(&plan->passed.headers, "x-amz-copy-source");
    request->bill->op = is_copy ? operation->name_as_copy : operation->name;
    plan->is_batch = operation->is_batch;
    plan->effect = operation->effect;
    /* Deleting one version may uncover an older one. */
    if (plan->effect == EFFECT_DELETE && params_find(&plan->passed.query, "versionId"))
        plan->effect = EFFECT_OPAQUE;
    return (plan->is_batch ? client_may_write_within(request->client, request->bucket, err)
                           : add_key(plan, request, request->key, err)) &&
           check_headers(&plan->passed.headers, request, err);
}

struct delete_batch {
    struct write_plan *plan;
    struct request *request;
    struct err *err;
};

/* Anything unforeseen is refused, since the origin's parser might find a key where ours did not. */
static bool belongs_in_batch(const struct xml_element *element) {
    static const char *const places[][2] = {
        {"", "Delete"},     {"Delete", "Object"},           {"Delete", "Quiet"},
        {"Object", "Key"},  {"Object", "VersionId"},        {"Object", "ETag"},
        {"Object", "Size"}, {"Object", "LastModifiedTime"},
    };
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (strcmp(element->parent, places[i][0]) == 0 && strcmp(element->name, places[i][1]) == 0)
            return true;
    return false;
}

static void visit_batch(void *context, const struct xml_element *element) {
    struct delete_batch *batch = context;
    if (batch->err->kind != ERR_NONE)
        return;
    if (strcmp(element->name, "VersionId") == 0)
        batch->plan->effect = EFFECT_OPAQUE;
    bool is_key = strcmp(element->name, "Key") == 0;
    if (!belongs_in_batch(element))
        err_record(batch->err, ERR_INVALID, "the element %s has no place in a batch delete",
                   quoted(bytes_str(element->name)).text);
    else if (is_key && batch->plan->keys.count == MOST_KEYS_A_BATCH)
        err_record(batch->err, ERR_INVALID, "a batch delete takes at most 1,000 keys: split it");
    else if (is_key)
        add_key(batch->plan, batch->request, (const char *)element->text.ptr, batch->err);
}

bool write_plan_batch(struct write_plan *plan, struct request *request, struct bytes document,
                      struct err *err) {
    assert(plan->is_batch && plan->keys.count == 0);
    struct err found = {0};
    xml_visit(document, visit_batch, &(struct delete_batch){plan, request, &found}, &found);
    if (found.kind == ERR_INVALID)
        return err_set_s3(err, ERR_INVALID, 400, "MalformedXML", "%s", found.msg);
    return found.kind == ERR_NONE || err_set(err, found.kind, "%s", found.msg);
}
