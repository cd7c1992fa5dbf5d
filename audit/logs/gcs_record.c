/* Reads a row of a Google Cloud Storage usage log. Its cs_operation is often empty, so the method
 * and the URL tell what a request was. */
#include "audit/logs/formats.h"
#include "base/escape.h"

enum gcs_column { MICROS, ADDRESS, METHOD, URI, CODE, BYTES_IN, BYTES_OUT, AGENT, BUCKET, OBJECT };

/* Whether the path is the JSON API's for the buckets of a project, or the objects of a bucket. */
static bool is_json_listing(struct bytes path) {
    size_t slashes = 0;
    for (size_t i = 0; i < path.len; i++)
        slashes += path.ptr[i] == '/';
    return bytes_is(path, "/storage/v1/b") || (slashes == 5 && bytes_ends_with(path, BYTES("/o")));
}

static const char *name_operation(struct bytes method, struct bytes path, bool has_key,
                                  const struct params *query) {
    if (call_is_delete(method, query))
        return "DeleteObject";
    if (bytes_starts_with(path, BYTES("/batch")) || bytes_is(method, "OPTIONS"))
        return "Other"; /* The log does not show what a batch holds. */
    enum call_kind kind = call_kind_of(method, has_key, query);
    if (kind == CALL_LIST && bytes_starts_with(path, BYTES("/storage/v1/")) &&
        !is_json_listing(path))
        kind = CALL_GET;
    switch (kind) {
    case CALL_LIST:
        return "ListObjects";
    case CALL_HEAD:
        return has_key ? "HeadObject" : "HeadBucket";
    case CALL_GET:
        if (!has_key)
            return "GetBucket";
        /* Without alt=media, the JSON API answers with what a HEAD would tell. */
        return bytes_starts_with(path, BYTES("/storage/v1/")) &&
                       !bytes_is(params_value(query, "alt"), "media")
                   ? "HeadObject"
                   : "GetObject";
    default:
        return bytes_is(method, "PUT") || bytes_starts_with(path, BYTES("/upload/")) ? "PutObject"
                                                                                     : "PostObject";
    }
}

/* cs_object may be empty though the URL names an object. */
static struct bytes key_in_path(struct bytes path, struct bytes bucket, struct text *strings) {
    size_t api = bytes_find(path, BYTES("/storage/v1/b/"));
    if (api != BYTES_NOT_FOUND) {
        size_t objects = bytes_find(bytes_skip(path, api + strlen("/storage/v1/b/")), BYTES("/o/"));
        if (objects == BYTES_NOT_FOUND)
            return (struct bytes){0};
        return scratch_decode(strings,
                              bytes_skip(path, api + strlen("/storage/v1/b//o/") + objects), false);
    }
    if (bytes_is(path, "/storage/v1/b"))
        return (struct bytes){0};
    bytes_strip(&path, BYTES("/"));
    struct bytes after_bucket = path;
    if (bytes_equal(bytes_split(&after_bucket, '/'), bucket))
        path = after_bucket;
    return scratch_decode(strings, path, false);
}

static bool parse_numbers(const struct bytes *cells, struct log_record *record,
                          struct logged_outcome *outcome, struct err *err) {
    uint64_t micros = 0;
    if (!parse_logged_count(cells[MICROS], "time_micros", &micros, err) ||
        !parse_logged_count(cells[CODE], "sc_status", &record->status, err) ||
        !parse_logged_count(cells[BYTES_IN], "cs_bytes", &outcome->bytes_in, err) ||
        !parse_logged_count(cells[BYTES_OUT], "sc_bytes", &outcome->bytes_out, err))
        return false;
    if (micros == 0 || !record_time((time_t)(micros / 1000000), &record->time))
        return err_set(err, ERR_CORRUPT, "its time_micros is %s, not a time",
                       quoted(cells[MICROS]).text);
    record->time += micros % 1000000 * 1000;
    if (cells[CODE].len == 0)
        record_doubt(record, DOUBT_STATUS);
    if (!cells[BYTES_OUT].ptr)
        record_doubt(record, DOUBT_BYTES);
    return true;
}

static bool parse_method(struct bytes cell, struct bytes *method, struct err *err) {
    static const char *const methods[] = {"GET",   "HEAD",   "PUT",    "POST",
                                          "PATCH", "DELETE", "OPTIONS"};
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        *method = bytes_str(methods[i]);
        if (bytes_is_nocase(bytes_trim(cell), methods[i]))
            return true;
    }
    return err_set(err, ERR_CORRUPT, "its cs_method is %s, not one such as GET", quoted(cell).text);
}

static bool parse_gcs_row(const struct bytes *cells, struct record_scratch *scratch,
                          struct log_record *record, struct err *err) {
    struct logged_outcome outcome = {0};
    record->format = LOG_GCS;
    record->store = STORE_GCS;
    struct bytes method;
    if (!parse_numbers(cells, record, &outcome, err) || !parse_method(cells[METHOD], &method, err))
        return false;
    struct bytes query = cells[URI], path = bytes_split(&query, '?');
    record->bucket = cells[BUCKET];
    record->key =
        cells[OBJECT].len ? cells[OBJECT] : key_in_path(path, record->bucket, &scratch->strings);
    record->requester = cells[ADDRESS];
    record->agent = cells[AGENT];

    struct arena arena = {0};
    struct params params = {0};
    bool ok = params_parse_query(&params, &arena, query, true) || err_no_memory(err);
    outcome.operation = bytes_str(name_operation(method, path, record->key.len > 0, &params));
    arena_free(&arena);
    if (operation_is_listing(outcome.operation))
        record_add_listing_query(record, query, &scratch->strings);
    record_price(record, &outcome);
    return ok;
}

const struct csv_log_format gcs_format = {
    .names =
        {
            [MICROS] = "timemicros",
            [ADDRESS] = "cip",
            [METHOD] = "csmethod",
            [URI] = "csuri",
            [CODE] = "scstatus",
            [BYTES_IN] = "csbytes",
            [BYTES_OUT] = "scbytes",
            [AGENT] = "csuseragent",
            [BUCKET] = "csbucket",
            [OBJECT] = "csobject",
        },
    .time_column = MICROS,
    .operation_column = METHOD,
    .parse = parse_gcs_row,
};
