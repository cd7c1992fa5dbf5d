#include "proxy/origin/folder_answer.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/escape.h"
#include "proxy/http/headers.h"
#include "proxy/http/s3_xml.h"
#include "proxy/origin/folder_list.h"

static bool check_bucket(const struct folder_root *root, const char *bucket, struct err *err) {
    struct stat status;
    bool exists = folder_root_stat(root, bucket, "", &status);
    if (!exists && errno != ENOENT)
        return folder_failure("open", bucket, "", err);
    return (exists && S_ISDIR(status.st_mode)) ||
           err_set_s3(err, ERR_NOT_FOUND, 404, "NoSuchBucket",
                      "The specified bucket does not exist");
}

static bool open_object(const struct folder_root *root, const struct origin_request *request,
                        struct folder_answer *answer, struct err *err) {
    answer->fd = folder_root_open_path(root, request->bucket, request->key, &answer->opened);
    if (answer->fd < 0 && errno != ENOENT)
        return folder_failure("read", request->bucket, request->key, err);
    if (answer->fd >= 0 && S_ISREG(answer->opened.st_mode))
        return true;
    return check_bucket(root, request->bucket, err) &&
           err_set_s3(err, ERR_NOT_FOUND, 404, "NoSuchKey", "The specified key does not exist.");
}

static bool refuse_parameter(struct bytes name, struct err *err) {
    return err_set_s3(err, ERR_REFUSED, 501, "NotImplemented",
                      "a folder origin does not implement %s", quoted(name).text);
}

/* A file is one unversioned part. */
static bool check_object_query(const struct origin_request *request, struct err *err) {
    static const char *const subresources[] = {"acl",     "attributes", "legal-hold", "retention",
                                               "tagging", "torrent",    "uploadId"};
    for (size_t i = 0; i < COUNT_OF(subresources); i++)
        if (params_find(&request->query, subresources[i]))
            return refuse_parameter(bytes_str(subresources[i]), err);
    const char *version = params_get(&request->query, "versionId");
    if (version && strcmp(version, "null") != 0)
        return err_set_s3(err, ERR_NOT_FOUND, 404, "NoSuchVersion",
                          "a folder origin keeps no versions");
    const char *part = params_get(&request->query, "partNumber");
    if (!part)
        return true;
    uint64_t number;
    if (header_get(&request->headers, "range"))
        return err_set_s3(err, ERR_INVALID, 400, "InvalidRequest",
                          "Cannot specify both Range header and partNumber query parameter");
    if (!bytes_to_u64(bytes_str(part), &number) || number < 1 || number > 10000)
        return err_set(err, ERR_INVALID, "partNumber must be between 1 and 10000");
    return number == 1 || err_set_s3(err, ERR_REFUSED, 416, "InvalidPartNumber",
                                     "The requested partnumber is not satisfiable");
}

static bool choose_bytes(const struct origin_request *request, const char *etag,
                         struct arena *arena, struct folder_answer *answer, struct err *err) {
    uint64_t size = (uint64_t)answer->opened.st_size;
    struct byte_ranges asked;
    const char *range = range_to_serve(header_get(&request->headers, "range"),
                                       header_get(&request->headers, "if-range"), etag);
    if (!byte_ranges_parse(range, arena, &asked, err))
        return false;
    /* Like S3, it ignores several ranges, and gives all of an empty object for its "last bytes". */
    bool is_ranged = asked.count == 1 && !(size == 0 && asked.items[0].from_end);
    answer->unread = is_ranged ? byte_range_resolve(asked.items[0], size) : (struct range){0, size};
    answer->reply.length = range_size(answer->unread);
    if (!is_ranged && !(size && params_find(&request->query, "partNumber")))
        return true;
    answer->reply.status = 206;
    header_add(&answer->reply.headers, arena, "Content-Range",
               format_content_range(answer->unread, size).text);
    return answer->reply.length > 0 || err_invalid_range(err);
}

static void describe_content(const struct params *query, struct arena *arena,
                             struct params *headers) {
    header_add(headers, arena, "Accept-Ranges", "bytes");
    if (!header_is_overridden(BYTES("Content-Type"), query))
        header_add(headers, arena, "Content-Type", "application/octet-stream");
    for (size_t i = 0; i < query->count; i++) {
        const char *name = header_overridden_by(query->items[i].name);
        if (name)
            params_add(headers, arena, bytes_str(name), query->items[i].value);
    }
}

static bool answer_object(const struct folder_root *root, const struct origin_request *request,
                          struct arena *arena, struct folder_answer *answer, struct err *err) {
    if (!check_object_query(request, err) || !open_object(root, request, answer, err))
        return false;

    struct folder_etag etag = folder_etag(&answer->opened);
    struct conditions conditions = {
        .if_match = header_get(&request->headers, "if-match"),
        .if_none_match = header_get(&request->headers, "if-none-match"),
        .if_modified_since = header_get(&request->headers, "if-modified-since"),
        .if_unmodified_since = header_get(&request->headers, "if-unmodified-since"),
    };
    enum verdict verdict = conditions_evaluate(&conditions, etag.text, answer->opened.st_mtime);
    if (verdict == VERDICT_FAILED)
        return err_precondition_failed(err);
    if (verdict == VERDICT_NOT_MODIFIED)
        answer->reply.status = 304;
    else if (choose_bytes(request, etag.text, arena, answer, err))
        describe_content(&request->query, arena, &answer->reply.headers);
    else
        return false;
    header_add(&answer->reply.headers, arena, "ETag", etag.text);
    header_add(&answer->reply.headers, arena, "Last-Modified",
               format_http_date(answer->opened.st_mtime).text);
    return true;
}

static bool answer_bucket(const struct folder_root *root, const struct origin_request *request,
                          struct text *document, struct err *err) {
    if (!*request->bucket)
        return folder_list_buckets(root, document, err);
    if (!check_bucket(root, request->bucket, err))
        return false;
    if (strcmp(request->method, "HEAD") == 0)
        return true;
    if (params_find(&request->query, "location")) {
        text_puts(document, XML_DECLARATION "<LocationConstraint xmlns=\"" S3_NAMESPACE "\"/>");
        return true;
    }
    for (size_t i = 0; i < request->query.count; i++)
        if (!is_listing_parameter(request->query.items[i].name))
            return refuse_parameter(request->query.items[i].name, err);
    return folder_list_objects(root, request->bucket, &request->query, document, err);
}

static bool try_answer(const struct folder_root *root, const struct origin_request *request,
                       struct arena *arena, struct folder_answer *answer, struct err *err) {
    if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0)
        return err_set_s3(err, ERR_REFUSED, 405, "MethodNotAllowed",
                          "a folder origin is read-only");
    return *request->key ? answer_object(root, request, arena, answer, err)
                         : answer_bucket(root, request, &answer->document, err);
}

bool folder_answer(const struct folder_root *root, const struct origin_request *request,
                   struct arena *arena, struct folder_answer *answer, struct err *err) {
    answer->reply.status = 200;
    struct err refusal = {0};
    if (!try_answer(root, request, arena, answer, &refusal)) {
        if (refusal.kind == ERR_ORIGIN || refusal.kind == ERR_MEMORY) {
            *err = refusal;
            return false;
        }
        answer->reply.status = s3_error_status(&refusal);
        answer->unread = (struct range){0};
        answer->document.len = 0;
        const char *resource = arena_printf(arena, "/%s/%s", request->bucket, request->key);
        s3_error_write(&answer->document, &refusal, bytes_str(resource), "folder");
    }
    if (answer->document.len) {
        answer->reply.length = answer->document.len;
        header_add(&answer->reply.headers, arena, "Content-Type", "application/xml");
    }
    if (strcmp(request->method, "HEAD") == 0) {
        answer->document.len = 0;
        answer->unread = (struct range){0};
    }
    return arena_ok(arena, err) && text_ok(&answer->document, err);
}

bool folder_answer_read(struct folder_answer *answer, uint64_t most, struct text *out,
                        struct err *err) {
    size_t size = min_u64(range_size(answer->unread), most);
    uint8_t *room = text_room(out, size);
    if (!room)
        return text_ok(out, err);
    ssize_t n = pread(answer->fd, room, size, (off_t)answer->unread.start);
    struct stat now;
    if (n < 0 || fstat(answer->fd, &now) != 0)
        return err_set(err, ERR_ORIGIN, "cannot read a file of the origin folder: %m");
    /* Unlike the ETag this leaves out the change time: a file that was renamed or replaced since
     * it was opened still holds the bytes that it had. */
    if (n == 0 || now.st_size != answer->opened.st_size ||
        now.st_mtim.tv_sec != answer->opened.st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != answer->opened.st_mtim.tv_nsec)
        return err_set(err, ERR_ORIGIN, "the file was rewritten while it was being read");
    out->len += (size_t)n;
    answer->unread.start += (uint64_t)n;
    return true;
}
