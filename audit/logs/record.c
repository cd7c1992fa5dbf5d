/* What the parsers of the stores' logs share: above all, what each operation costs. */
#include "audit/logs/formats.h"
#include "base/clock.h"
#include "base/encode.h"
#include "base/escape.h"
#include "base/map.h"

#define NO_CALL CALL_KINDS
#define SELECT_FEE_PER_GB 700000 /* Returned, in billionths of a dollar. */

/* The first that matches applies. A pattern that ends with * matches the names that start so. */
static const struct logged_operation {
    const char *pattern;
    enum call_kind kind;
    unsigned doubts;
    const char *name; /* The ledger's name for it, if that differs. */
    uint64_t fee;     /* S3's, in billionths of a dollar. */
} operations[] = {
    /* As access logs name them. */
    {"REST.GET.OBJECT", CALL_GET, .name = "GetObject"},
    {"REST.HEAD.OBJECT", CALL_HEAD, .name = "HeadObject"},
    {"REST.GET.BUCKET", CALL_LIST, .name = "ListObjects"},
    {"REST.PUT.OBJECT", CALL_WRITE, .name = "PutObject"},
    {"REST.GET.BUCKETVERSIONS", CALL_LIST, .name = "ListObjectVersions"},
    {"REST.HEAD.BUCKET", CALL_HEAD, .name = "HeadBucket"},
    {"REST.GET.UPLOAD*", .kind = CALL_LIST},
    {"REST.COPY.OBJECT_GET", NO_CALL, .doubts = 1U << DOUBT_COPY_SOURCE},
    {"REST.COPY.PART_GET", NO_CALL, .doubts = 1U << DOUBT_COPY_SOURCE},
    {"REST.POST.MULTI_OBJECT_DELETE", NO_CALL, .doubts = 1U << DOUBT_BATCH_DELETE},
    {"REST.POST.SELECT", CALL_GET, .doubts = 1U << DOUBT_SELECT},
    {"REST.POST.RESTORE", CALL_WRITE, .doubts = 1U << DOUBT_RESTORE},
    {"REST.PUT.*", .kind = CALL_WRITE},
    {"REST.POST.*", .kind = CALL_WRITE},
    {"REST.COPY.*", .kind = CALL_WRITE},
    {"REST.DELETE.*", .kind = NO_CALL},
    {"REST.HEAD.*", .kind = CALL_HEAD},
    {"WEBSITE.HEAD.*", .kind = CALL_HEAD},
    {"REST.*", .kind = CALL_GET},
    {"WEBSITE.*", .kind = CALL_GET},
    {"BATCH.DELETE.OBJECT", .kind = NO_CALL},
    {"S3.EXPIRE.OBJECT", .kind = NO_CALL},
    {"S3.CREATE.DELETEMARKER", .kind = NO_CALL},
    {"S3.DELETE.UPLOAD", .kind = NO_CALL},
    {"S3.TRANSITION_SIA.OBJECT", NO_CALL, .fee = 10000},
    {"S3.TRANSITION_ZIA.OBJECT", NO_CALL, .fee = 10000},
    {"S3.TRANSITION_INT.OBJECT", NO_CALL, .fee = 10000},
    {"S3.TRANSITION_GIR.OBJECT", NO_CALL, .fee = 20000},
    {"S3.TRANSITION.OBJECT", NO_CALL, .fee = 30000},
    {"S3.TRANSITION_GDA.OBJECT", NO_CALL, .fee = 50000},

    /* As the API names them, with MinIO's own spellings. */
    {"Get*", .kind = CALL_GET},
    {"Head*", .kind = CALL_HEAD},
    {"Listen*", NO_CALL, .doubts = 1U << DOUBT_OPERATION},
    {"List*", .kind = CALL_LIST},
    {"DeleteObjects", NO_CALL, .doubts = 1U << DOUBT_BATCH_DELETE},
    {"DeleteMultipleObjects", NO_CALL, .doubts = 1U << DOUBT_BATCH_DELETE},
    {"Delete*", .kind = NO_CALL},
    {"Abort*", .kind = NO_CALL},
    {"SelectObjectContent", CALL_GET, .doubts = 1U << DOUBT_SELECT},
    {"RestoreObject", CALL_WRITE, .doubts = 1U << DOUBT_RESTORE},
    {"PostRestoreObject", CALL_WRITE, .doubts = 1U << DOUBT_RESTORE},
    {"CreateSession", NO_CALL, .doubts = 1U << DOUBT_OPERATION},
    {"Put*", .kind = CALL_WRITE},
    {"Post*", .kind = CALL_WRITE},
    {"Copy*", .kind = CALL_WRITE},
    {"Upload*", .kind = CALL_WRITE},
    {"Create*", .kind = CALL_WRITE},
    {"Complete*", .kind = CALL_WRITE},
    {"NewMultipartUpload", .kind = CALL_WRITE},
    {"*", NO_CALL, .doubts = 1U << DOUBT_OPERATION},
};

static bool matches(struct bytes name, const char *pattern) {
    size_t i = 0;
    while (i < name.len && pattern[i] != '*' && pattern[i] && name.ptr[i] == (uint8_t)pattern[i])
        i++;
    return pattern[i] == '*' || (pattern[i] == '\0' && i == name.len);
}

static const struct logged_operation *find_operation(struct bytes name) {
    const struct logged_operation *found = operations;
    while (!matches(name, found->pattern))
        found++;
    return found;
}

bool operation_is_listing(struct bytes operation) {
    return find_operation(operation)->kind == CALL_LIST;
}

static void count_call(struct log_record *record, enum call_kind kind, struct bytes error_code) {
    struct tally *tally = &record->totals.tally;
    unsigned status = (unsigned)min_u64(record->status, 999);
    enum charge charge = charge_of_reply(status, error_code);
    tally->calls = tally->calls_by_kind[kind] = 1;
    tally->free_calls[kind] = charge == CHARGE_FREE;
    tally->refused_calls[kind] = charge == CHARGE_REFUSED;
    if (status == 304)
        record_doubt(record, DOUBT_NOT_MODIFIED);
    /* Whether S3 bills these depends on the code. Google bills none of them. */
    if (error_code.len == 0 && record->store != STORE_GCS &&
        (status == 400 || status == 403 || status == 409))
        record_doubt(record, DOUBT_ERROR_CODE);
}

void record_price(struct log_record *record, const struct logged_outcome *outcome) {
    const struct logged_operation *operation = find_operation(outcome->operation);
    struct totals *totals = &record->totals;
    bool has_succeeded = record->status < 300;
    record->op = operation->name ? bytes_str(operation->name) : outcome->operation;
    record->doubts |= has_succeeded ? operation->doubts : 0;
    totals->fees = operation->fee;
    if (operation->kind == NO_CALL && (operation->doubts & 1U << DOUBT_COPY_SOURCE))
        return; /* Its bytes never leave the store. */
    totals->tally.bytes_transferred = totals->bytes_logged = totals->bytes_sent =
        outcome->bytes_out;
    if (operation->kind == NO_CALL)
        return;

    count_call(record, operation->kind, outcome->error_code);
    if (has_succeeded && operation->kind == CALL_WRITE)
        totals->tally.bytes_uploaded = outcome->bytes_in;
    if (has_succeeded && (operation->doubts & 1U << DOUBT_SELECT))
        totals->fees = (uint64_t)((double)outcome->bytes_out / (double)GIB * SELECT_FEE_PER_GB);
    if (record->status == 200 && record->format != LOG_CLOUDTRAIL &&
        record->object_size == UINT64_MAX && bytes_is(record->op, "GetObject"))
        record->object_size = outcome->bytes_out; /* CloudTrail does not tell a 200 from a 206. */
}

void record_waive_refusal(struct log_record *record) {
    struct tally *tally = &record->totals.tally;
    for (int kind = 0; kind < CALL_KINDS; kind++) {
        tally->free_calls[kind] += tally->refused_calls[kind];
        tally->refused_calls[kind] = 0;
    }
}

void record_add_listing_parameter(struct log_record *record, struct bytes name,
                                  struct bytes value) {
    if (bytes_is(name, "prefix"))
        record->key = value;
    else if (is_page_parameter(name) || bytes_is(name, "pageToken"))
        record->page += map_hash(name) * (map_hash(value) | 1);
    if (bytes_is(name, "max-keys") || bytes_is(name, "maxResults"))
        record->is_probe = bytes_is(value, "1") || bytes_is(value, "2");
}

void record_add_listing_query(struct log_record *record, struct bytes query, struct text *strings) {
    while (query.len > 0) {
        struct bytes value = bytes_split(&query, '&'), name = bytes_split(&value, '=');
        record_add_listing_parameter(record, name, scratch_decode(strings, value, true));
    }
}

struct bytes without_role_session(struct bytes arn) {
    const struct bytes mark = BYTES(":assumed-role/");
    size_t at = bytes_find(arn, mark);
    if (at == BYTES_NOT_FOUND)
        return arn;
    struct bytes rest = bytes_skip(arn, at + mark.len);
    return bytes_head(arn, at + mark.len + bytes_split(&rest, '/').len);
}

struct bytes scratch_decode(struct text *strings, struct bytes encoded, bool plus_is_space) {
    assert(strings->capacity - strings->len >= encoded.len);
    uint8_t *room = strings->ptr + strings->len;
    struct bytes decoded = bytes_of(room, percent_decode(room, encoded, plus_is_space));
    strings->len += decoded.len;
    return decoded;
}

bool parse_logged_count(struct bytes text, const char *name, uint64_t *count, struct err *err) {
    if (text.len == 0 || bytes_to_u64(text, count))
        return true;
    /* pandas writes a column of numbers that has gaps as floats, and a spreadsheet may group. */
    struct bytes whole = bytes_ends_with(text, BYTES(".0")) ? bytes_head(text, text.len - 2) : text;
    return parse_count(whole, count, &(struct err){0}) ||
           err_set(err, ERR_CORRUPT, "its %s is %s, not a number in full", name, quoted(text).text);
}

bool parse_logged_time(struct bytes iso, const char *name, uint64_t *time, struct err *err) {
    struct moment moment;
    if (!parse_moment(iso, &moment) || !record_time(moment.seconds, time))
        return err_set(err, ERR_CORRUPT, "\"%s\" is %s, not an ISO 8601 time", name,
                       quoted(iso).text);
    *time += moment.nanoseconds;
    return true;
}

bool record_time(time_t seconds, uint64_t *time) {
    *time = (uint64_t)seconds * SECOND;
    return seconds >= 0 && (uint64_t)seconds < INT64_MAX / SECOND;
}
