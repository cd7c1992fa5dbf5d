/* Reads a line of an S3 server access log. AWS adds fields at the end over time, so whatever
 * follows the user agent is ignored. */
#include "audit/logs/record.h"
#include "base/encode.h"
#include "meter/referer.h"

enum column {
    OWNER,
    BUCKET,
    TIME,
    REMOTE,
    REQUESTER,
    REQUEST_ID,
    OPERATION,
    KEY,
    REQUEST_LINE,
    STATUS,
    ERROR_CODE,
    BYTES_SENT,
    OBJECT_SIZE,
    TOTAL_TIME,
    TURN_AROUND_TIME,
    REFERER,
    USER_AGENT,
    COLUMNS
};

#define NOT_CHARGED CALL_KINDS

/* The first that starts an operation's name applies. Names are the ledger's, where it has one. */
static const struct logged_operation {
    const char *start;
    bool is_whole_name;
    enum call_kind kind;
    const char *name;
} operations[] = {
    {"REST.GET.OBJECT", true, CALL_GET, "GetObject"},
    {"REST.HEAD.OBJECT", true, CALL_HEAD, "HeadObject"},
    {"REST.GET.BUCKET", true, CALL_LIST, "ListObjects"},
    {"REST.GET.BUCKETVERSIONS", true, CALL_LIST, "ListObjectVersions"},
    {"REST.GET.UPLOAD", false, CALL_LIST, NULL},
    {"REST.HEAD.BUCKET", true, CALL_HEAD, "HeadBucket"},
    {"REST.PUT.OBJECT", true, CALL_WRITE, "PutObject"},
    /* The source side of a copy, logged beside the request that is charged for it. */
    {"REST.COPY.OBJECT_GET", true, NOT_CHARGED, NULL},
    {"REST.COPY.PART_GET", true, NOT_CHARGED, NULL},
    {"REST.POST.MULTI_OBJECT_DELETE", true, NOT_CHARGED, NULL},
    {"REST.PUT.", false, CALL_WRITE, NULL},
    {"REST.POST.", false, CALL_WRITE, NULL},
    {"REST.COPY.", false, CALL_WRITE, NULL},
    {"REST.DELETE.", false, NOT_CHARGED, NULL},
    {"REST.HEAD.", false, CALL_HEAD, NULL},
    {"WEBSITE.HEAD.", false, CALL_HEAD, NULL},
    {"REST.", false, CALL_GET, NULL},
    {"WEBSITE.", false, CALL_GET, NULL},
    {"", false, NOT_CHARGED, NULL}, /* Lifecycle actions, and the members of a batch. */
};

static const struct logged_operation *find_operation(struct bytes name) {
    const struct logged_operation *found = operations;
    while (found->is_whole_name ? !bytes_is(name, found->start)
                                : !bytes_starts_with(name, bytes_str(found->start)))
        found++;
    return found;
}

/* Quotes inside a field are not escaped, so only one before a space or the end closes it. */
static bool take_enclosed(struct bytes *rest, uint8_t closer, struct bytes *field) {
    for (size_t from = 1; from < rest->len;) {
        const uint8_t *found = memchr(rest->ptr + from, closer, rest->len - from);
        if (!found)
            break;
        from = (size_t)(found - rest->ptr) + 1;
        if (from == rest->len || rest->ptr[from] == ' ') {
            *field = bytes_of(rest->ptr + 1, from - 2);
            *rest = bytes_skip(*rest, from);
            return true;
        }
    }
    return false;
}

static bool split_columns(struct bytes rest, struct bytes *columns) {
    for (int i = 0; i < COLUMNS; i++) {
        while (bytes_strip(&rest, BYTES(" ")))
            continue;
        if (rest.len == 0)
            return false;
        uint8_t closer = rest.ptr[0] == '"' ? '"' : rest.ptr[0] == '[' && i == TIME ? ']' : 0;
        if (!closer)
            columns[i] = bytes_split(&rest, ' ');
        else if (!take_enclosed(&rest, closer, &columns[i]))
            return false;
        if (bytes_is(columns[i], "-"))
            columns[i].len = 0;
    }
    return true;
}

/* 06/Feb/2019:00:00:38 +0000 */
static bool parse_time(struct bytes text, uint64_t *time) {
    char copy[48] = "";
    struct tm fields = {0};
    if (text.len == 0 || text.len >= sizeof copy)
        return false;
    memcpy(copy, text.ptr, text.len);
    const char *end = strptime(copy, "%d/%b/%Y:%H:%M:%S %z", &fields);
    long zone = fields.tm_gmtoff;
    return end && *end == '\0' && record_time(timegm(&fields) - zone, time);
}

static bool parse_optional(struct bytes text, uint64_t *count) {
    return text.len == 0 || bytes_to_u64(text, count);
}

static struct bytes decode(struct text *strings, struct bytes encoded, bool plus_is_space) {
    uint8_t *room = strings->ptr + strings->len;
    struct bytes decoded = bytes_of(room, percent_decode(room, encoded, plus_is_space));
    strings->len += decoded.len;
    return decoded;
}

/* S3 encodes the key as it was sent, so what the client had encoded is encoded twice. The request
 * line, which is not, shows whether that happened. */
static struct bytes decode_key(struct text *strings, struct bytes logged, struct bytes path) {
    struct bytes key = decode(strings, logged, false);
    return key.len < logged.len && bytes_ends_with(path, key) ? decode(strings, key, false) : key;
}

static struct bytes listing_prefix(struct text *strings, struct bytes query) {
    while (query.len) {
        struct bytes pair = bytes_split(&query, '&');
        if (bytes_strip(&pair, BYTES("prefix=")))
            return decode(strings, pair, true);
    }
    return (struct bytes){0};
}

static void describe_request(const struct bytes *columns, struct text *strings,
                             struct log_record *record) {
    struct bytes request_line = columns[REQUEST_LINE];
    bytes_split(&request_line, ' ');
    struct bytes query = bytes_split(&request_line, ' ');
    struct bytes path = bytes_split(&query, '?');
    const struct logged_operation *operation = find_operation(columns[OPERATION]);

    record->from_access_log = true;
    record->op = operation->name ? bytes_str(operation->name) : columns[OPERATION];
    record->bucket = columns[BUCKET];
    record->key = operation->kind == CALL_LIST ? listing_prefix(strings, query)
                                               : decode_key(strings, columns[KEY], path);
    record->requester = columns[REQUESTER].len ? columns[REQUESTER] : columns[REMOTE];
    record->agent = columns[USER_AGENT];
    record->tag = referer_job(columns[REFERER]);

    struct totals *totals = &record->totals;
    if (operation->kind == NOT_CHARGED)
        totals->bytes_sent = 0;
    else
        totals->tally.calls = totals->tally.calls_by_kind[operation->kind] = 1;
    totals->tally.bytes_transferred = totals->bytes_logged = totals->bytes_sent;
}

bool access_record_parse(struct bytes line, struct record_scratch *scratch,
                         struct log_record *record, struct err *err) {
    struct bytes columns[COLUMNS];
    if (!split_columns(line, columns) || !parse_time(columns[TIME], &record->time))
        return err_set(err, ERR_CORRUPT, "neither a ledger record nor a whole S3 access log line");
    if (!parse_optional(columns[STATUS], &record->status) ||
        !parse_optional(columns[BYTES_SENT], &record->totals.bytes_sent) ||
        !parse_optional(columns[OBJECT_SIZE], &record->object_size))
        return err_set(err, ERR_CORRUPT, "its status, bytes sent or object size is not a number");
    describe_request(columns, &scratch->strings, record);
    return true;
}
