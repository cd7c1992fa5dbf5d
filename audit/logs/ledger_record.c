/* Reads what meter/ledger_line.c writes. Unknown fields are skipped, so a version may add some. */
#include <inttypes.h>

#include "audit/logs/formats.h"
#include "audit/logs/json_scan.h"
#include "meter/ledger_line.h"

#define ABSENT UINT64_MAX

/* A record, with what must be checked or converted before it joins it. */
struct written_line {
    struct log_record record;
    uint64_t version, calls_unbilled;
    struct bytes time, gap, remote, listing;
};

struct written_round {
    struct logged_round round;
    struct bytes why;
};

struct ledger_parser {
    struct json_scan scan;
    struct record_scratch *scratch;
    bool out_of_memory;
};

/* [[offset, size], ...], in order and apart. */
static void take_ranges(struct json_scan *scan, void *ranges) {
    struct ranges *pool = &CONTAINER_OF(scan, struct ledger_parser, scan)->scratch->ranges;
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
    *(struct ranges *)ranges = taken;
}

static const struct json_field round_fields[] = {
    JSON_FIELD("why", STRING, written_round, why),
    JSON_FIELD("bucket", STRING, written_round, round.bucket),
    JSON_FIELD("key", STRING, written_round, round.key),
    JSON_FIELD("size", COUNT, written_round, round.object_size),
    JSON_FIELD("cacheable", FLAG, written_round, round.cacheable),
    JSON_FIELD("planned", FLAG, written_round, round.planned),
    JSON_CUSTOM("wanted", take_ranges, offsetof(struct written_round, round.wanted)),
    JSON_CUSTOM("missing", take_ranges, offsetof(struct written_round, round.missing)),
    JSON_CUSTOM("read", take_ranges, offsetof(struct written_round, round.read)),
};

static void take_rounds(struct json_scan *scan, void *line) {
    (void)line;
    struct ledger_parser *parser = CONTAINER_OF(scan, struct ledger_parser, scan);
    for (bool first = true; json_scan_element(scan, &first);) {
        struct written_round written = {.round.object_size = UINT64_MAX};
        json_scan_object(scan, round_fields, COUNT_OF(round_fields), &written);
        for (size_t why = 0; why < COUNT_OF(purpose_names); why++)
            if (bytes_is(written.why, purpose_names[why]))
                written.round.why = (enum purpose)why;
        if (written.round.wanted.count + written.round.read.count > 0)
            parser->out_of_memory |= !array_push(&parser->scratch->rounds, written.round);
    }
}

#define CHARGE_FIELD(field, member)                                                                \
    JSON_FIELD(#field, COUNT, written_line, record.totals.tally.member),
#define TALLY_FIELD(field, header) CHARGE_FIELD(field, field)
#define CALLS_FIELD(kind, field) CHARGE_FIELD(field, calls_by_kind[kind])

/* In the order in which they are written. */
static const struct json_field line_fields[] = {
    JSON_FIELD("v", COUNT, written_line, version),
    JSON_FIELD("time", STRING, written_line, time),
    JSON_SKIPPED("id"),
    JSON_FIELD("client", STRING, written_line, record.requester),
    JSON_FIELD("remote", STRING, written_line, remote),
    JSON_FIELD("user_agent", STRING, written_line, record.agent),
    JSON_SKIPPED("referer"),
    JSON_FIELD("tag", STRING, written_line, record.tag),
    JSON_FIELD("op", STRING, written_line, record.op),
    JSON_FIELD("bucket", STRING, written_line, record.bucket),
    JSON_FIELD("key", STRING, written_line, record.key),
    JSON_FIELD("listing", STRING, written_line, listing),
    JSON_FIELD("status", COUNT, written_line, record.status),
    JSON_FIELD("incomplete", FLAG, written_line, record.is_incomplete),
    JSON_SKIPPED("ms"),
    /* clang-format off */
    TALLY_COUNTERS(TALLY_FIELD)
    CALL_COUNTERS(CALLS_FIELD)
    JSON_FIELD("calls_unbilled", COUNT, written_line, calls_unbilled),
    CHARGE_COUNTERS(CHARGE_FIELD)
    /* clang-format on */
    JSON_FIELD("retries", COUNT, written_line, record.totals.tally.retries),
    JSON_FIELD("bytes_uploaded", COUNT, written_line, record.totals.tally.bytes_uploaded),
    JSON_FIELD("bytes_sent", COUNT, written_line, record.totals.bytes_sent),
    JSON_FIELD("object_size", COUNT, written_line, record.object_size),
    JSON_FIELD("source", STRING, written_line, record.source),
    JSON_FIELD("projection", STRING, written_line, record.projection),
    JSON_FIELD("observe", FLAG, written_line, record.settings.observe),
    JSON_FIELD("gap", STRING, written_line, gap),
    JSON_FIELD("max_span", COUNT, written_line, record.settings.rule.max_span),
    JSON_FIELD("cache_size", COUNT, written_line, record.settings.cache_size),
    JSON_CUSTOM("rounds", take_rounds, 0),
};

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

/* Lines without "calls_unbilled" do not say which calls were free, but the request mostly shows it.
 * A 502 stands for calls that all failed. The status tells nothing of a seek's many calls. */
static void infer_charges(struct log_record *record) {
    struct tally *tally = &record->totals.tally;
    bool is_delete = op_is_delete(record->op);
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
    if (!parse_logged_time(line->time, "time", &record->time, err))
        return false;
    while (line->listing.len > 0) {
        struct bytes value = bytes_split(&line->listing, '&'), name = bytes_split(&value, '=');
        record_add_listing_parameter(record, name, value);
    }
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
    if (line->calls_unbilled == ABSENT) {
        infer_charges(record);
        /* Nor do they tell a prefix's listings apart, as the size of the answer mostly does. */
        record->page = record->totals.bytes_sent;
    }
    if (bytes_is(record->op, "DeleteObjects") && record->totals.tally.calls > 0)
        record_doubt(record, DOUBT_BATCH_DELETE);
    record->totals.requests = !bytes_is(record->op, BACKGROUND_OP);
    return true;
}

bool ledger_record_parse(struct bytes text, struct record_scratch *scratch,
                         struct log_record *record, struct err *err) {
    struct ledger_parser parser = {.scan = json_scan_over(text, &scratch->strings),
                                   .scratch = scratch};
    struct written_line line = {.record = *record, .calls_unbilled = ABSENT};
    line.record.totals.tally.calls = line.record.totals.tally.bytes_transferred = ABSENT;
    json_scan_object(&parser.scan, line_fields, COUNT_OF(line_fields), &line);
    if (parser.out_of_memory)
        return err_no_memory(err);
    if (line.version > LEDGER_VERSION)
        return err_set(err, ERR_UNSUPPORTED, "a version %" PRIu64 " record needs a newer keyhole",
                       line.version);
    if (!json_scan_done(&parser.scan, text, "ledger record", err))
        return false;
    if (line.version == 0)
        return err_set(err, ERR_CORRUPT, "not a whole ledger record: it has no \"v\"");
    bool ok = finish(&line, scratch, err);
    *record = line.record;
    return ok;
}
