#include "meter/ledger_line.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/escape.h"
#include "meter/referer.h"

enum {
    USUAL_LINE = 1000,    /* Small enough for malloc's per-thread cache. */
    MOST_RANGES = 100000, /* A request with more keeps its counters and loses its rounds. */
};

#define FIELD(name) BYTES(",\"" #name "\":")
#define STRINGIFY(token) #token
#define LINE_START(version) BYTES("{\"v\":" STRINGIFY(version))

const char *const purpose_names[] = {
    [PURPOSE_DATA] = "data",
    [PURPOSE_INDEX] = "index",
    [PURPOSE_AHEAD] = "ahead",
};

struct ledger_settings ledger_settings_of(const struct meter_config *config) {
    struct ledger_settings settings = {",\"observe\":true", config->prices.store};
    if (!config->observe)
        settings.text[0] = '\0';
    size_t len = strlen(settings.text);
    snprintf(settings.text + len, sizeof settings.text - len,
             ",\"gap\":\"%s\",\"max_span\":%" PRIu64 ",\"cache_size\":%" PRIu64,
             coalesce_format_gap(&config->rule).text, config->rule.max_span, config->cache_size);
    return settings;
}

static inline void put_number(struct text *out, struct bytes before, uint64_t value) {
    text_put(out, before);
    if (value < 10)
        text_putc(out, '0' + (int)value);
    else
        text_u64(out, value);
}

/* Looks at eight bytes at a time. Each test leaves the top bit of an offending byte set. */
static bool needs_no_escapes(struct bytes value) {
    const uint64_t ones = 0x0101010101010101;
    uint64_t offences = 0;
    if (value.len < sizeof offences)
        return false;
    for (size_t at = 0; at < value.len; at += sizeof offences) {
        uint64_t word;
        memcpy(&word, value.ptr + min_u64(at, value.len - sizeof word), sizeof word);
        offences |= word | (word - ' ' * ones) | ((word ^ '"' * ones) - ones) |
                    ((word ^ '\\' * ones) - ones);
    }
    return (offences & 0x80 * ones) == 0;
}

static inline void put_string(struct text *out, struct bytes before, struct bytes value) {
    text_put(out, before);
    if (value.len > 0 && !needs_no_escapes(value)) {
        text_json_string(out, value);
        return;
    }
    text_putc(out, '"');
    text_put(out, value);
    text_putc(out, '"');
}

static inline void put_if_known(struct text *out, struct bytes before, const char *value) {
    if (value)
        put_string(out, before, bytes_str(value));
}

static inline void put_unless_zero(struct text *out, struct bytes before, uint64_t value) {
    if (value > 0)
        put_number(out, before, value);
}

static void put_thousandths(struct text *out, uint64_t value) {
    uint8_t digits[] = {'.', (uint8_t)('0' + value / 100 % 10), (uint8_t)('0' + value / 10 % 10),
                        (uint8_t)('0' + value % 10)};
    text_put(out, bytes_of(digits, sizeof digits));
}

static void put_time(struct text *out, uint64_t time) {
    /* Working out the date is slow, so each thread keeps the text of the current second. */
    static _Thread_local struct timestamp calendar;
    static _Thread_local uint64_t calendar_second = UINT64_MAX;
    if (time / SECOND != calendar_second) {
        calendar_second = time / SECOND;
        calendar = format_iso_time(time);
    }
    text_put(out, BYTES(",\"time\":\""));
    text_put(out, bytes_of(calendar.text, sizeof "2013-05-24T00:00:00" - 1));
    put_thousandths(out, time / MILLISECOND);
    text_put(out, BYTES("Z\""));
}

static void put_request(struct text *out, const struct bill *bill) {
    struct bytes tag = bytes_str(bill->tag), referer = bytes_str(bill->referer);
    put_time(out, bill->time);
    put_string(out, FIELD(id), bytes_str(bill->id));
    put_string(out, FIELD(client), bytes_str(bill->client));
    put_string(out, FIELD(remote), bytes_str(bill->remote));
    put_string(out, FIELD(user_agent), bytes_str(bill->user_agent));
    if (referer.len)
        put_string(out, FIELD(referer), referer_without_secrets(referer));
    put_string(out, FIELD(tag), tag.len ? tag : referer_job(referer));
    put_string(out, FIELD(op), bytes_str(bill->op));
    put_string(out, FIELD(bucket), bytes_str(bill->bucket));
    put_string(out, FIELD(key), bytes_str(bill->key));
    put_if_known(out, FIELD(listing), bill->listing);
}

static void put_outcome(struct text *out, const struct bill *bill, const struct tally *tally,
                        enum store_kind store) {
    put_number(out, FIELD(status), bill->status);
    if (!bill->complete)
        text_put(out, BYTES(",\"incomplete\":true"));
    put_number(out, FIELD(ms), bill->duration / MILLISECOND);
    put_thousandths(out, bill->duration / 1000);
#define X(field, header) put_number(out, FIELD(field), tally->field);
    TALLY_COUNTERS(X)
#undef X
#define X(kind, field) put_number(out, FIELD(field), tally->calls_by_kind[kind]);
    CALL_COUNTERS(X)
#undef X
    put_number(out, FIELD(calls_unbilled), tally_unbilled(tally, store));
#define X(field, member) put_unless_zero(out, FIELD(field), tally->member);
    CHARGE_COUNTERS(X)
#undef X
    put_unless_zero(out, FIELD(retries), tally->retries);
    put_unless_zero(out, FIELD(bytes_uploaded), tally->bytes_uploaded);
    put_number(out, FIELD(bytes_sent), bill->bytes_sent);
    if (bill->object_size != UINT64_MAX)
        put_number(out, FIELD(object_size), bill->object_size);
    put_if_known(out, FIELD(source), bill->source);
    put_if_known(out, FIELD(projection), bill->projection);
    put_if_known(out, FIELD(projection_reason), bill->projection_reason);
}

static inline void put_ranges(struct text *out, struct bytes before, const struct ranges *ranges) {
    if (ranges->count == 0)
        return;
    text_put(out, before);
    ranges_write(out, ranges);
}

static bool is_same_name(const char *a, const char *b) {
    return a == b || bytes_equal(bytes_str(a), bytes_str(b));
}

static void put_round(struct text *out, const struct bill *bill, const struct bill_round *round) {
    text_put(out, BYTES("{\"why\":\""));
    text_puts(out, purpose_names[round->why]);
    text_putc(out, '"');
    if (!is_same_name(round->bucket, bill->bucket))
        put_string(out, FIELD(bucket), bytes_str(round->bucket));
    if (!is_same_name(round->key, bill->key))
        put_string(out, FIELD(key), bytes_str(round->key));
    if (round->object_size != UINT64_MAX)
        put_number(out, FIELD(size), round->object_size);
    if (round->cacheable)
        text_put(out, BYTES(",\"cacheable\":true"));
    if (round->planned)
        text_put(out, BYTES(",\"planned\":true"));
    put_ranges(out, FIELD(wanted), &round->wanted);
    put_ranges(out, FIELD(missing), &round->missing);
    put_ranges(out, FIELD(read), &round->read);
    text_putc(out, '}');
}

static void put_rounds(struct text *out, const struct bill *bill) {
    size_t ranges = 0;
    for (size_t i = 0; i < bill->rounds.count; i++) {
        const struct bill_round *round = &bill->rounds.items[i];
        ranges += round->wanted.count + round->missing.count + round->read.count;
    }
    if (ranges > MOST_RANGES) {
        text_put(out, BYTES(",\"rounds_omitted\":true,\"rounds\":[]"));
        return;
    }
    text_put(out, BYTES(",\"rounds\":["));
    for (size_t i = 0; i < bill->rounds.count; i++) {
        if (i > 0)
            text_putc(out, ',');
        put_round(out, bill, &bill->rounds.items[i]);
    }
    text_putc(out, ']');
}

void ledger_line_write(struct text *out, const struct bill *bill, const struct tally *tally,
                       const struct ledger_settings *settings) {
    (void)text_room(out, USUAL_LINE);
    text_put(out, LINE_START(LEDGER_VERSION));
    put_request(out, bill);
    put_outcome(out, bill, tally, settings->store);
    text_puts(out, settings->text);
    put_rounds(out, bill);
    text_put(out, BYTES("}\n"));
}
