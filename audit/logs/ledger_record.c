/* Reads what meter/ledger_line.c writes. Unknown fields are skipped, so a version may add some. */
#include <inttypes.h>

#include "audit/logs/json_scan.h"
#include "audit/logs/record.h"
#include "base/clock.h"
#include "base/escape.h"
#include "meter/ledger_line.h"

#define ABSENT UINT64_MAX

enum field_type { SKIPPED, COUNT, STRING, FLAG, RANGES, ROUNDS };

struct ledger_field {
    struct bytes name;
    enum field_type type;
    size_t offset;
};

#define FIELD(name, type, owner, member)                                                           \
    { {(const uint8_t *)(name), sizeof(name) - 1}, type, offsetof(struct owner, member) }

/* A record, with what must be checked or converted before it joins it. */
struct written_line {
    struct log_record record;
    uint64_t version, calls_unbilled;
    struct bytes time, gap, remote;
};

#define CHARGE_FIELD(field, member) FIELD(#field, COUNT, written_line, record.totals.tally.member),
#define TALLY_FIELD(field, header) CHARGE_FIELD(field, field)
#define CALLS_FIELD(kind, field) CHARGE_FIELD(field, calls_by_kind[kind])

/* In the order in which they are written. */
static const struct ledger_field line_fields[] = {
    FIELD("v", COUNT, written_line, version),
    FIELD("time", STRING, written_line, time),
    FIELD("id", SKIPPED, written_line, record),
    FIELD("client", STRING, written_line, record.requester),
    FIELD("remote", STRING, written_line, remote),
    FIELD("user_agent", STRING, written_line, record.agent),
    FIELD("referer", SKIPPED, written_line, record),
    FIELD("tag", STRING, written_line, record.tag),
    FIELD("op", STRING, written_line, record.op),
    FIELD("bucket", STRING, written_line, record.bucket),
    FIELD("key", STRING, written_line, record.key),
    FIELD("status", COUNT, written_line, record.status),
    FIELD("incomplete", SKIPPED, written_line, record),
    FIELD("ms", SKIPPED, written_line, record),
    /* clang-format off */
    TALLY_COUNTERS(TALLY_FIELD)
    CALL_COUNTERS(CALLS_FIELD)
    FIELD("calls_unbilled", COUNT, written_line, calls_unbilled),
    CHARGE_COUNTERS(CHARGE_FIELD)
    /* clang-format on */
    FIELD("retries", COUNT, written_line, record.totals.tally.retries),
    FIELD("bytes_uploaded", COUNT, written_line, record.totals.tally.bytes_uploaded),
    FIELD("bytes_sent", COUNT, written_line, record.totals.bytes_sent),
    FIELD("object_size", COUNT, written_line, record.object_size),
    FIELD("source", STRING, written_line, record.source),
    FIELD("projection", STRING, written_line, record.projection),
    FIELD("observe", FLAG, written_line, record.settings.observe),
    FIELD("gap", STRING, written_line, gap),
    FIELD("max_span", COUNT, written_line, record.settings.rule.max_span),
    FIELD("cache_size", COUNT, written_line, record.settings.cache_size),
    FIELD("rounds", ROUNDS, written_line, record),
};

struct written_round {
    struct logged_round round;
    struct bytes why;
};

static const struct ledger_field round_fields[] = {
    FIELD("why", STRING, written_round, why),
    FIELD("bucket", STRING, written_round, round.bucket),
    FIELD("key", STRING, written_round, round.key),
    FIELD("size", COUNT, written_round, round.object_size),
    FIELD("cacheable", FLAG, written_round, round.cacheable),
    FIELD("planned", FLAG, written_round, round.planned),
    FIELD("wanted", RANGES, written_round, round.wanted),
    FIELD("missing", RANGES, written_round, round.missing),
    FIELD("read", RANGES, written_round, round.read),
};

struct ledger_parser {
    struct json_scan scan;
    struct record_scratch *scratch;
    bool out_of_memory;
};

/* [[offset, size], ...], in order and apart. */
static struct ranges take_ranges(struct ledger_parser *parser) {
    struct json_scan *scan = &parser->scan;
    struct ranges *pool = &parser->scratch->ranges;
    struct ranges taken = {.items = pool->items + pool->count};
    uint64_t covered = 0;
    for (bool first = true; json_scan_element(scan, &first);) {
        uint64_t pair[2] = {0};
        size_t count = 0;
        for (bool inner = true; json_scan_element(scan, &inner); count++)
            pair[count % 2] = json_scan_count(scan);
        if (count != 2 || pair[0] < covered || __builtin_add_overflow(pair[0], pair[1], &covered))
            json_scan_fail(scan);
        if (!scan->failed && pair[1] > 0)
            taken.items[taken.count++] = (struct range){pair[0], covered};
    }
    pool->count += taken.count;
    return taken;
}

/* Looks from where the last field was found, so the usual order needs no search. */
static const struct ledger_field *find_field(const struct ledger_field *fields, size_t count,
                                             size_t *next, struct bytes name) {
    for (size_t tried = 0, at = *next; tried < count; tried++, at++) {
        at = at == count ? 0 : at;
        if (bytes_equal(fields[at].name, name)) {
            *next = at + 1;
            return &fields[at];
        }
    }
    return NULL;
}

static void take_rounds(struct ledger_parser *parser);

static void take_object(struct ledger_parser *parser, const struct ledger_field *fields,
                        size_t count, void *target) {
    struct json_scan *scan = &parser->scan;
    struct bytes name;
    size_t next = 0;
    for (bool first = true; json_scan_member(scan, &first, &name);) {
        const struct ledger_field *field = find_field(fields, count, &next, name);
        void *member = (char *)target + (field ? field->offset : 0);
        if (json_scan_null(scan))
            continue;
        switch (field ? field->type : SKIPPED) {
        case SKIPPED:
            json_scan_skip(scan);
            break;
        case COUNT:
            *(uint64_t *)member = json_scan_count(scan);
            break;
        case STRING:
            *(struct bytes *)member = json_scan_string(scan);
            break;
        case FLAG:
            *(bool *)member = json_scan_bool(scan);
            break;
        case RANGES:
            *(struct ranges *)member = take_ranges(parser);
            break;
        case ROUNDS:
            take_rounds(parser);
            break;
        }
    }
}

static void take_rounds(struct ledger_parser *parser) {
    for (bool first = true; json_scan_element(&parser->scan, &first);) {
        struct written_round written = {.round.object_size = UINT64_MAX};
        take_object(parser, round_fields, COUNT_OF(round_fields), &written);
        for (size_t why = 0; why < COUNT_OF(purpose_names); why++)
            if (bytes_is(written.why, purpose_names[why]))
                written.round.why = (enum purpose)why;
        if (written.round.wanted.count + written.round.read.count > 0)
            parser->out_of_memory |= !array_push(&parser->scratch->rounds, written.round);
    }
}

static bool parse_time(struct bytes text, uint64_t *time) {
    time_t seconds;
    if (!parse_iso_time(text, &seconds) || !record_time(seconds, time))
        return false;
    uint64_t milliseconds;
    bytes_split(&text, '.');
    if (text.len >= 3 && bytes_to_u64(bytes_head(text, 3), &milliseconds))
        *time += milliseconds * MILLISECOND;
    return true;
}

static bool check_calls(struct tally *tally, struct err *err) {
    if (tally->calls == ABSENT || tally->bytes_transferred == ABSENT)
        return err_set(err, ERR_CORRUPT, "it lacks \"calls\" or \"bytes_transferred\"");
    uint64_t parts = 0;
    for (int kind = 0; kind < CALL_KINDS; kind++)
        parts += tally->calls_by_kind[kind];
    if (parts == 0)
        tally->calls_by_kind[CALL_GET] = tally->calls;
    return parts == 0 || parts == tally->calls ||
           err_set(err, ERR_CORRUPT, "\"calls\" is not the sum of its parts");
}

/* Lines of keyhole 0.1 do not say which calls were free, but the request mostly shows it. A 502
 * stands for calls that all failed. The status tells nothing of a seek's many calls. */
static void infer_charges(struct log_record *record) {
    struct tally *tally = &record->totals.tally;
    bool is_delete = bytes_starts_with(record->op, BYTES("Delete")) ||
                     bytes_is(record->op, "AbortMultipartUpload");
    enum charge charge =
        is_delete ? CHARGE_FREE : charge_of_reply((unsigned)record->status, BYTES(""));
    bool is_ours = record->status == 499 || record->status == 504;
    if (charge == CHARGE_BILLED || (!is_delete && (is_ours || record_is_seek(record))))
        return;
    memcpy(charge == CHARGE_FREE ? tally->free_calls : tally->refused_calls, tally->calls_by_kind,
           sizeof tally->calls_by_kind);
}

static bool finish(struct written_line *line, struct record_scratch *scratch, struct err *err) {
    struct log_record *record = &line->record;
    if (!parse_time(line->time, &record->time))
        return err_set(err, ERR_CORRUPT, "\"time\" is %s, not an ISO 8601 time",
                       quoted(line->time).text);
    if (record->requester.len == 0)
        record->requester = line->remote;

    struct coalesce_rule *rule = &record->settings.rule;
    record->settings.known = line->gap.len > 0 && rule->max_span > 0;
    if (record->settings.known && !coalesce_parse_gap(line->gap, rule, err))
        return false;

    record->rounds = scratch->rounds.items;
    record->round_count = scratch->rounds.count;
    for (size_t i = 0; i < record->round_count; i++) {
        struct logged_round *round = &record->rounds[i];
        round->bucket = round->bucket.len ? round->bucket : record->bucket;
        round->key = round->key.len ? round->key : record->key;
    }
    if (!check_calls(&record->totals.tally, err))
        return false;
    if (line->calls_unbilled == ABSENT)
        infer_charges(record);
    record->totals.requests = !bytes_is(record->op, BACKGROUND_OP);
    return true;
}

bool ledger_record_parse(struct bytes text, struct record_scratch *scratch,
                         struct log_record *record, struct err *err) {
    struct ledger_parser parser = {
        .scan = {.at = text.ptr, .end = text.ptr + text.len, .strings = &scratch->strings},
        .scratch = scratch};
    struct written_line line = {.record = *record, .calls_unbilled = ABSENT};
    line.record.totals.tally.calls = line.record.totals.tally.bytes_transferred = ABSENT;
    take_object(&parser, line_fields, COUNT_OF(line_fields), &line);
    if (parser.out_of_memory)
        return err_no_memory(err);
    if (line.version > LEDGER_VERSION)
        return err_set(err, ERR_UNSUPPORTED, "a version %" PRIu64 " record needs a newer keyhole",
                       line.version);
    if (!json_scan_done(&parser.scan))
        return err_set(err, ERR_CORRUPT, "not a whole ledger record: it breaks at column %td",
                       parser.scan.mistake - text.ptr + 1);
    if (line.version == 0)
        return err_set(err, ERR_CORRUPT, "not a whole ledger record: it has no \"v\"");
    bool ok = finish(&line, scratch, err);
    *record = line.record;
    return ok;
}
