/* Reads the logs that have a JSON object for each request: CloudTrail's and MinIO's. */
#include "audit/logs/formats.h"
#include "audit/logs/json_scan.h"
#include "meter/referer.h"

struct logged_event {
    struct log_record record;
    struct logged_outcome outcome;
    struct bytes time, object, address;

    struct bytes service, account, bucket_account, invoker; /* CloudTrail's. */
    struct bytes trigger, path, parent_user, content_range, content_length, referer; /* MinIO's. */
};

#define FIELD(name, type, member) JSON_FIELD(name, type, logged_event, member)

/* Defines a function that reads a nested object's fields into the same event. */
#define NESTED(function, ...)                                                                      \
    static void function(struct json_scan *scan, void *event) {                                    \
        static const struct json_field fields[] = {__VA_ARGS__};                                   \
        json_scan_object(scan, fields, COUNT_OF(fields), event);                                   \
    }

/* CloudTrail's requestParameters, and MinIO's requestQuery. */
static void take_parameters(struct json_scan *scan, void *target) {
    struct logged_event *event = target;
    struct bytes name;
    for (bool first = true; json_scan_member(scan, &first, &name);) {
        if (!json_scan_is_string(scan))
            json_scan_skip(scan);
        else if (bytes_is(name, "bucketName") && event->record.format == LOG_CLOUDTRAIL)
            event->record.bucket = json_scan_string(scan);
        else if (bytes_is(name, "key") && event->record.format == LOG_CLOUDTRAIL)
            event->object = json_scan_string(scan);
        else
            record_add_listing_parameter(&event->record, name, json_scan_string(scan));
    }
}

static bool finish_event(struct logged_event *event, const char *time_field,
                         struct log_record *record, struct err *err) {
    *record = event->record;
    if (!parse_logged_time(event->time, time_field, &record->time, err))
        return false;
    if (event->outcome.operation.len == 0)
        return err_set(err, ERR_CORRUPT, "it does not name its operation");
    if (!operation_is_listing(event->outcome.operation))
        record->key = event->object;
    if (record->requester.len == 0)
        record->requester = event->address;
    if (event->outcome.bytes_out == JSON_NO_AMOUNT) {
        event->outcome.bytes_out = 0;
        record_doubt(record, DOUBT_BYTES);
    }
    if (event->outcome.bytes_in == JSON_NO_AMOUNT)
        event->outcome.bytes_in = 0;
    record_price(record, &event->outcome);
    return true;
}

NESTED(take_identity, FIELD("arn", STRING, record.requester), FIELD("accountId", STRING, account),
       FIELD("invokedBy", STRING, invoker))
NESTED(take_event_data, FIELD("bytesTransferredIn", AMOUNT, outcome.bytes_in),
       FIELD("bytesTransferredOut", AMOUNT, outcome.bytes_out),
       FIELD("objectSize", AMOUNT, record.object_size))
NESTED(take_resource, FIELD("accountId", STRING, bucket_account))

static void take_resources(struct json_scan *scan, void *event) {
    for (bool first = true; json_scan_element(scan, &first);)
        take_resource(scan, event);
}

NESTED(take_cloudtrail_event, JSON_CUSTOM("userIdentity", take_identity, 0),
       FIELD("eventTime", STRING, time), FIELD("eventSource", STRING, service),
       FIELD("eventName", STRING, outcome.operation), FIELD("sourceIPAddress", STRING, address),
       FIELD("userAgent", STRING, record.agent), FIELD("errorCode", STRING, outcome.error_code),
       JSON_CUSTOM("requestParameters", take_parameters, 0),
       JSON_CUSTOM("additionalEventData", take_event_data, 0),
       JSON_CUSTOM("resources", take_resources, 0))

static void name_cloudtrail_caller(struct logged_event *event) {
    struct log_record *record = &event->record;
    record->requester = record->requester.len ? without_role_session(record->requester)
                        : event->invoker.len  ? event->invoker
                                              : event->account;
    if (bytes_ends_with(record->agent, BYTES("]")) && bytes_strip(&record->agent, BYTES("[")))
        record->agent.len--;
}

/* S3 bills AccessDenied only from the bucket's own account or organization. */
static void price_denial(const struct logged_event *event, struct log_record *record) {
    if (event->account.len == 0 || event->bucket_account.len == 0) {
        record_doubt(record, DOUBT_DENIED_OWNER);
    } else if (!bytes_equal(event->account, event->bucket_account)) {
        record_waive_refusal(record);
        if (!bytes_is_nocase(event->account, "anonymous") &&
            !bytes_is(event->account, "ANONYMOUS_PRINCIPAL"))
            record_doubt(record, DOUBT_DENIED_ORGANIZATION);
    }
}

bool cloudtrail_record_parse(struct bytes line, struct record_scratch *scratch,
                             struct log_record *record, struct err *err) {
    record->format = LOG_CLOUDTRAIL;
    struct logged_event event = {.record = *record, .outcome.bytes_out = JSON_NO_AMOUNT};
    struct json_scan scan = json_scan_over(line, &scratch->strings);
    take_cloudtrail_event(&scan, &event);
    if (!json_scan_done(&scan, line, "CloudTrail event", err))
        return false;
    if (event.service.len == 0)
        return err_set(
            err, ERR_CORRUPT,
            "it has no \"eventSource\": give each CloudTrail file as a source of its own");
    if (bytes_is(event.service, "s3express.amazonaws.com")) {
        event.record.store = STORE_S3_EXPRESS;
    } else if (!bytes_is(event.service, "s3.amazonaws.com")) {
        record->is_no_request = true;
        return true;
    }

    struct bytes code = event.outcome.error_code;
    event.record.status = code.len ? status_of_error_code(code) : 200;
    if (event.record.status == 0) {
        event.record.status = 400;
        record_doubt(&event.record, DOUBT_ERROR_CODE);
    }
    name_cloudtrail_caller(&event);
    if (!finish_event(&event, "eventTime", record, err))
        return false;
    if (record->totals.tally.calls > 0 && bytes_is(code, "AccessDenied"))
        price_denial(&event, record);
    return true;
}

NESTED(take_api, FIELD("name", STRING, outcome.operation), FIELD("bucket", STRING, record.bucket),
       FIELD("object", STRING, object), FIELD("statusCode", COUNT, record.status),
       FIELD("rx", AMOUNT, outcome.bytes_in), FIELD("tx", AMOUNT, outcome.bytes_out))

/* No other header is read, since they include Authorization. */
NESTED(take_request_headers, FIELD("Referer", STRING, referer))
NESTED(take_response_headers, FIELD("Content-Length", STRING, content_length),
       FIELD("Content-Range", STRING, content_range))

NESTED(take_minio_entry, FIELD("time", STRING, time), FIELD("trigger", STRING, trigger),
       JSON_CUSTOM("api", take_api, 0), FIELD("remotehost", STRING, address),
       FIELD("userAgent", STRING, record.agent), FIELD("requestPath", STRING, path),
       JSON_CUSTOM("requestQuery", take_parameters, 0),
       JSON_CUSTOM("requestHeader", take_request_headers, 0),
       JSON_CUSTOM("responseHeader", take_response_headers, 0),
       FIELD("accessKey", STRING, record.requester), FIELD("parentUser", STRING, parent_user))

static void locate_minio_answer(struct logged_event *event) {
    struct log_record *record = &event->record;
    struct bytes rest = event->content_range;
    uint64_t first, last, size;
    if (bytes_strip(&rest, BYTES("bytes ")) && bytes_to_u64(bytes_split(&rest, '-'), &first) &&
        bytes_to_u64(bytes_split(&rest, '/'), &last) && bytes_to_u64(rest, &size) &&
        first <= last && last < size) {
        record->range = (struct range){first, last + 1};
        record->object_size = size;
    } else if (record->status == 200 && bytes_is(event->outcome.operation, "HeadObject") &&
               bytes_to_u64(event->content_length, &size)) {
        record->object_size = size;
    }
}

bool minio_record_parse(struct bytes line, struct record_scratch *scratch,
                        struct log_record *record, struct err *err) {
    record->format = LOG_MINIO;
    struct logged_event event = {.record = *record};
    struct json_scan scan = json_scan_over(line, &scratch->strings);
    take_minio_entry(&scan, &event);
    if (!json_scan_done(&scan, line, "MinIO audit entry", err))
        return false;
    /* MinIO also logs its own work, and calls of its admin and token services. */
    record->is_no_request =
        (event.trigger.len > 0 && !bytes_is_nocase(bytes_trim(event.trigger), "incoming")) ||
        bytes_starts_with(event.path, BYTES("/minio/")) ||
        bytes_starts_with(event.outcome.operation, BYTES("AssumeRole"));
    if (record->is_no_request)
        return true;
    if (event.parent_user.len > 0)
        event.record.requester = event.parent_user;
    event.record.tag = referer_job(event.referer);
    locate_minio_answer(&event);
    return finish_event(&event, "time", record, err);
}
