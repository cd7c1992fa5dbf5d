/* Reads an S3 server access log: a line as S3 delivers it, or a row as Athena exports it. AWS adds
 * fields at the end over time, so whatever follows the user agent is ignored. */
#include "audit/logs/formats.h"
#include "meter/referer.h"

enum access_column {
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

/* S3 does not escape the quotes inside a field. One closes the field only if what comes after it
 * can be the next field. */
static bool may_follow(enum access_column column, struct bytes rest) {
    struct bytes next = bytes_split(&rest, ' ');
    uint64_t status;
    if (bytes_is(next, "-"))
        return true;
    switch (column) {
    case REQUEST_LINE:
        return next.len == 3 && bytes_to_u64(next, &status);
    case REFERER:
        return bytes_starts_with(next, BYTES("\""));
    case USER_AGENT: /* A version id follows. */
        return next.len == 0 || next.len == 32 || bytes_is(next, "null");
    default:
        return true;
    }
}

/* The offset after the closing mark, or 0. If none has the right thing after it, it is the first
 * with a space after it. */
static size_t find_end(struct bytes rest, enum access_column column, uint8_t closer) {
    size_t first = 0;
    for (size_t end = 1; end < rest.len;) {
        const uint8_t *found = memchr(rest.ptr + end, closer, rest.len - end);
        if (!found)
            break;
        end = (size_t)(found - rest.ptr) + 1;
        if (end < rest.len && rest.ptr[end] != ' ')
            continue;
        if (may_follow(column, bytes_skip(rest, end + 1)))
            return end;
        first = first ? first : end;
    }
    return first;
}

static bool take_enclosed(struct bytes *rest, enum access_column column, uint8_t closer,
                          struct bytes *field) {
    size_t end = find_end(*rest, column, closer);
    if (end == 0)
        return false;
    *field = bytes_of(rest->ptr + 1, end - 2);
    *rest = bytes_skip(*rest, end);
    return true;
}

static bool split_columns(struct bytes rest, struct bytes *columns) {
    for (enum access_column i = 0; i < COLUMNS; i++) {
        while (bytes_strip(&rest, BYTES(" ")))
            continue;
        if (rest.len == 0)
            return false;
        uint8_t closer = rest.ptr[0] == '"' ? '"' : rest.ptr[0] == '[' && i == TIME ? ']' : 0;
        if (!closer)
            columns[i] = bytes_split(&rest, ' ');
        else if (!take_enclosed(&rest, i, closer, &columns[i]))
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

/* S3 encodes the key as it was sent, so what the client had encoded is encoded twice. The request
 * line, which is not, shows whether that happened. */
static struct bytes decode_key(struct text *strings, struct bytes logged, struct bytes path) {
    struct bytes key = scratch_decode(strings, logged, false);
    bool was_encoded_twice = key.len < logged.len && bytes_ends_with(path, key);
    return was_encoded_twice ? scratch_decode(strings, key, false) : key;
}

static void describe_request(const struct bytes *columns, struct text *strings,
                             struct log_record *record) {
    struct bytes request_line = columns[REQUEST_LINE];
    bytes_split(&request_line, ' ');
    struct bytes query = bytes_split(&request_line, ' ');
    struct bytes path = bytes_split(&query, '?');

    record->bucket = columns[BUCKET];
    if (operation_is_listing(columns[OPERATION]))
        record_add_listing_query(record, query, strings);
    else
        record->key = decode_key(strings, columns[KEY], path);
    record->requester =
        columns[REQUESTER].len ? without_role_session(columns[REQUESTER]) : columns[REMOTE];
    record->agent = columns[USER_AGENT];
    record->tag = referer_job(columns[REFERER]);
}

/* S3 bills AccessDenied only from the bucket's own organization, which an anonymous request is
 * not from. Of any other the log does not tell. */
static void price_denial(const struct bytes *columns, struct log_record *record) {
    if (columns[REQUESTER].len > 0 || !columns[REQUESTER].ptr)
        record_doubt(record, DOUBT_DENIED_OWNER);
    else
        record_waive_refusal(record);
}

static bool parse_columns(const struct bytes *columns, struct record_scratch *scratch,
                          struct log_record *record, struct err *err) {
    struct logged_outcome outcome = {.operation = columns[OPERATION],
                                     .error_code = columns[ERROR_CODE]};
    if (!parse_logged_count(columns[STATUS], "status", &record->status, err) ||
        !parse_logged_count(columns[BYTES_SENT], "bytes sent", &outcome.bytes_out, err) ||
        !parse_logged_count(columns[OBJECT_SIZE], "object size", &record->object_size, err))
        return false;
    bool is_upload = bytes_is(outcome.operation, "REST.PUT.OBJECT") ||
                     bytes_is(outcome.operation, "REST.PUT.PART");
    if (is_upload && record->object_size != UINT64_MAX)
        outcome.bytes_in = record->object_size;
    describe_request(columns, &scratch->strings, record);
    record_price(record, &outcome);
    if (record->totals.tally.calls > 0 && bytes_is(outcome.error_code, "AccessDenied"))
        price_denial(columns, record);
    return true;
}

bool access_record_parse(struct bytes line, struct record_scratch *scratch,
                         struct log_record *record, struct err *err) {
    struct bytes columns[COLUMNS];
    record->format = LOG_S3_ACCESS;
    if (!split_columns(line, columns) || !parse_time(columns[TIME], &record->time))
        return err_set(err, ERR_NOT_FOUND, "not a whole S3 access log line");
    return parse_columns(columns, scratch, record, err);
}

/* Athena's pattern keeps the quotes of a quoted field, and the dash of an empty one. */
static struct bytes as_logged(struct bytes cell) {
    if (cell.len >= 2 && cell.ptr[0] == '"' && cell.ptr[cell.len - 1] == '"')
        cell = bytes_of(cell.ptr + 1, cell.len - 2);
    if (bytes_is(cell, "-"))
        cell.len = 0;
    return cell;
}

static bool parse_athena_row(const struct bytes *cells, struct record_scratch *scratch,
                             struct log_record *record, struct err *err) {
    struct bytes columns[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++)
        columns[i] = as_logged(cells[i]);
    record->format = LOG_ATHENA;
    /* A query may have turned the time into a timestamp. */
    if (!parse_time(columns[TIME], &record->time) &&
        !parse_logged_time(columns[TIME], "requestdatetime", &record->time, err))
        return false;
    if (columns[OPERATION].len == 0)
        return err_set(err, ERR_CORRUPT, "it has no operation");
    if (columns[STATUS].len == 0 && bytes_starts_with(columns[OPERATION], BYTES("REST.")))
        record_doubt(record, DOUBT_STATUS);
    if (!columns[BYTES_SENT].ptr)
        record_doubt(record, DOUBT_BYTES);
    return parse_columns(columns, scratch, record, err);
}

const struct csv_log_format athena_format = {
    .names =
        {
            [BUCKET] = "bucketname",
            [TIME] = "requestdatetime",
            [REMOTE] = "remoteip",
            [REQUESTER] = "requester",
            [OPERATION] = "operation",
            [KEY] = "key",
            [REQUEST_LINE] = "requesturi",
            [STATUS] = "httpstatus",
            [ERROR_CODE] = "errorcode",
            [BYTES_SENT] = "bytessent",
            [OBJECT_SIZE] = "objectsize",
            [REFERER] = "referrer",
            [USER_AGENT] = "useragent",
        },
    .time_column = TIME,
    .operation_column = OPERATION,
    .parse = parse_athena_row,
};
