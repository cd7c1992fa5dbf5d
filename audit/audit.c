#include "audit/audit.h"

#include <math.h>

#include "audit/doubts.h"
#include "audit/findings.h"

#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define MONTH (30 * 24 * HOUR)

const char *const dimension_names[] = {
    [BY_AREA] = "area",
    [BY_TABLE] = "table",
    [BY_INDEX] = "index",
    [BY_OBJECT] = "object",
    [BY_OPERATION] = "operation",
    [BY_REQUESTER] = "requester",
    [BY_AGENT] = "agent",
    [BY_TAG] = "tag",
    [BY_HOUR] = "hour",
    [BY_STATUS] = "status",
    [BY_DAY] = "day",
};

static struct bytes join_path(struct audit *audit, struct bytes bucket, struct bytes key) {
    audit->path.len = 0;
    text_put(&audit->path, bucket);
    if (key.len > 0)
        text_putc(&audit->path, '/');
    text_put(&audit->path, key);
    return text_bytes(&audit->path);
}

static struct bytes parent_of(struct bytes path) {
    size_t slash = bytes_find_last(path, BYTES("/"));
    return bytes_head(path, slash == BYTES_NOT_FOUND ? 0 : slash);
}

/* The innermost table seen so far that holds `path`, or nothing. */
static struct bytes known_table(const struct audit *audit, struct bytes path) {
    while (path.len > 0 && !breakdown_find(&audit->by[BY_TABLE], path))
        path = parent_of(path);
    return path;
}

static bool add_to_table(struct audit *audit, struct bytes path, struct bytes table,
                         const struct totals *totals) {
    if (table.len == 0)
        table = known_table(audit, path);
    return table.len > 0 ? breakdown_add(&audit->by[BY_TABLE], table, totals)
                         : breakdown_add(&audit->unplaced, parent_of(path), totals);
}

static bool add_to_place(struct audit *audit, struct bytes path, struct object_place place,
                         const struct totals *totals) {
    return breakdown_add(&audit->by[BY_AREA], bytes_str(area_names[place.area]), totals) &&
           breakdown_add(&audit->by[BY_OBJECT], path, totals) &&
           (place.index.len == 0 || breakdown_add(&audit->by[BY_INDEX], place.index, totals)) &&
           add_to_table(audit, path, place.table, totals);
}

/* Whether a projection could have made a visit cheaper. It cannot for a scan of a large file. */
static bool wants_projection(const struct visit *visit, const struct totals *totals) {
    const struct log_record *record = visit->record;
    uint64_t size = visit_object_size(visit);
    bool is_scan = size > MIB && totals->tally.bytes_selected > size / 2;
    return !is_scan && record_is_seek(record) && !bytes_is(record->projection, "used") &&
           !bytes_is(record->projection, "stale");
}

/* A query counts once for each index that it read. Its visits come in order of key. */
static bool note_query(struct audit *audit, struct bytes index, struct totals totals) {
    totals.requests = !bytes_equal(index, text_bytes(&audit->last_index));
    totals.tally.blocks = totals.tally.calls > 0;
    audit->last_index.len = 0;
    text_put(&audit->last_index, index);
    return breakdown_add(&audit->clues[CLUE_QUERIES], index, &totals);
}

/* For the view by file. A plain request's reads join the history with the rest of it. */
static bool remember_seek(struct history *history, struct bytes path, const struct visit *visit) {
    struct past *past = history_of_object(history, path);
    if (!past)
        return false;
    past->size = visit_object_size(visit);
    for (size_t i = 0; i < visit->count; i++) {
        const struct ranges *read = &visit->rounds[i].read;
        for (size_t j = 0; j < read->count; j++)
            if (!history_add_read(history, past, read->items[j], range_size(read->items[j])))
                return false;
    }
    return true;
}

/* What a request read from objects other than the one it named moves from `rest` to them. */
static bool add_visit(struct audit *audit, const struct visit *visit, struct totals *rest) {
    const struct log_record *record = visit->record;
    const struct logged_round *round = visit->rounds;
    struct bytes path = join_path(audit, round->bucket, round->key);
    struct totals totals = visit_totals(visit);
    struct object_place place = object_place_of(path);
    object_map_offer(&audit->map, path, visit, &totals.tally);
    if (!replay_visit(&audit->replay, path, visit) ||
        (record_is_seek(record) && !remember_seek(&audit->history, path, visit)))
        return false;
    if (place.index.len > 0 && wants_projection(visit, &totals) &&
        !note_query(audit, place.index, totals))
        return false;
    if (bytes_equal(round->key, record->key) && bytes_equal(round->bucket, record->bucket))
        return true;
    totals_take(rest, &totals);
    return add_to_place(audit, path, place, &totals);
}

static bool note_clues(struct audit *audit, const struct log_record *record, struct bytes path) {
    const struct totals *totals = &record->totals;
    struct breakdown *clues = audit->clues;
    uint64_t minute = record->time / MINUTE * MINUTE;
    struct totals listings = {0};
    listings.tally.calls = totals->tally.calls_by_kind[CALL_LIST];
    listings.tally.calls_by_kind[CALL_LIST] = listings.tally.calls;
    return (listings.tally.calls == 0 ||
            breakdown_add(&clues[CLUE_LISTINGS], bytes_of(&minute, sizeof minute), &listings)) &&
           (!bytes_is(record->source, "listing") ||
            breakdown_add(&clues[CLUE_FALLBACKS], path, totals)) &&
           (!bytes_is(record->projection, "disabled") ||
            breakdown_add(&clues[CLUE_PROJECTIONS], path, totals));
}

static bool add_plain_request(struct audit *audit, const struct log_record *record,
                              struct bytes path) {
    struct plain_request request;
    if (!plain_request_begin(&request, &audit->history, record, path))
        return false;
    struct reliefs reliefs = prediction_play(&audit->prediction, &audit->history, &request);
    return causes_add(&audit->causes, &audit->prediction, &request, &reliefs) &&
           plain_request_end(&request, &audit->history);
}

static bool add_places(struct audit *audit, struct log_record *record) {
    struct totals rest = record->totals;
    audit->last_index.len = 0;
    record_group_rounds(record);
    for (struct visit visit = {0}; record_next_visit(record, &visit);)
        if (!add_visit(audit, &visit, &rest))
            return false;

    /* A table query names its table, and the rest of its cost is mostly timeline listings. */
    bool is_query = bytes_is(record->op, "Table");
    struct bytes key = record->key;
    if (is_query && key.len > 0 && key.ptr[key.len - 1] == '/')
        key.len--;
    struct bytes path = join_path(audit, record->bucket, key);
    struct object_place place = is_query
                                    ? (struct object_place){.area = AREA_TIMELINE, .table = path}
                                    : object_place_of(path);
    bool is_plain = record->totals.requests > 0 && !record_is_seek(record);
    bool ok = add_to_place(audit, path, place, &rest) && note_clues(audit, record, path) &&
              (!is_plain || add_plain_request(audit, record, path));
    history_trim(&audit->history);
    return ok;
}

static struct bytes name_hour(struct audit *audit, uint64_t time) {
    if (audit->named_hour != time / HOUR) {
        audit->named_hour = time / HOUR;
        audit->hour_name = format_iso_time(time);
        memcpy(audit->hour_name.text + strlen("2013-05-24T00:"), "00Z", sizeof "00Z");
    }
    return bytes_str(audit->hour_name.text);
}

static bool add_to_breakdowns(struct audit *audit, const struct log_record *record) {
    char digits[DECIMAL_SIZE];
    struct bytes hour = name_hour(audit, record->time);
    const struct bytes names[DIMENSIONS] = {
        [BY_OPERATION] = record->op,
        [BY_REQUESTER] = record->requester,
        [BY_AGENT] = record->agent,
        [BY_TAG] = record->tag,
        [BY_HOUR] = hour,
        [BY_STATUS] = bytes_str(record->status ? format_u64(digits, record->status) : NULL),
        [BY_DAY] = bytes_head(hour, strlen("2013-05-24")),
    };
    for (enum dimension by = BY_OPERATION; by < DIMENSIONS; by++)
        if (!breakdown_add(&audit->by[by], names[by], &record->totals))
            return false;
    return true;
}

static bool add_record(void *context, struct log_record *record, struct err *err) {
    struct audit *audit = context;
    if (record->time < audit->config.since || record->time >= audit->config.until) {
        audit->records_outside++;
        return true;
    }
    const struct totals *totals = &record->totals;
    record_fit_to_prices(record, &audit->config.prices);
    audit->records[record->format]++;
    for (unsigned doubt = 0; record->doubts >> doubt; doubt++)
        audit->doubts[doubt] += record->doubts >> doubt & 1;
    totals_add(&audit->total, totals);
    series_add(&audit->series, record->time, totals);
    return (replay_note_settings(&audit->replay, &record->settings) && add_places(audit, record) &&
            add_to_breakdowns(audit, record)) ||
           err_no_memory(err);
}

static bool set_up(struct audit *audit, const struct audit_config *config) {
    const struct prices *prices = &audit->config.prices;
    audit->config = *config;
    if (config->until == 0)
        audit->config.until = UINT64_MAX;
    audit->reader = (struct log_reader){.sink = add_record, .context = audit};
    struct prediction_config defaults = prediction_config_default();
    history_init(&audit->history);
    prediction_init(&audit->prediction, config->prediction ? config->prediction : &defaults,
                    prices);
    audit->named_hour = UINT64_MAX;
    audit->unplaced.prices = prices;
    for (size_t i = 0; i < DIMENSIONS; i++)
        audit->by[i].prices = prices;
    for (size_t i = 0; i < CLUES; i++)
        audit->clues[i].prices = &findings_yardstick;
    return replay_init(&audit->replay, prices);
}

struct audit *audit_new(const struct audit_config *config, struct err *err) {
    struct audit *audit = calloc(1, sizeof *audit);
    if (audit && set_up(audit, config))
        return audit;
    audit_free(audit);
    (void)err_no_memory(err);
    return NULL;
}

void audit_free(struct audit *audit) {
    if (!audit)
        return;
    log_reader_free(&audit->reader);
    for (size_t i = 0; i < DIMENSIONS; i++)
        breakdown_free(&audit->by[i]);
    for (size_t i = 0; i < CLUES; i++)
        breakdown_free(&audit->clues[i]);
    breakdown_free(&audit->unplaced);
    replay_free(&audit->replay);
    history_free(&audit->history);
    causes_free(&audit->causes);
    prediction_free(&audit->prediction);
    array_free(&audit->findings);
    text_free(&audit->map.path);
    text_free(&audit->path);
    text_free(&audit->last_index);
    arena_free(&audit->arena);
    free(audit);
}

/* Data that was seen before its table's own files. What lies in no table goes under no name. */
static bool place_the_unplaced(struct audit *audit) {
    struct breakdown *tables = &audit->by[BY_TABLE];
    bool ok = breakdown_rank(&audit->unplaced);
    for (size_t i = 0; ok && i < audit->unplaced.rows.count; i++) {
        const struct breakdown_row *folder = audit->unplaced.rows.items[i];
        ok = breakdown_add(tables, known_table(audit, folder->name), &folder->totals);
    }
    return ok;
}

bool audit_finish(struct audit *audit, struct err *err) {
    bool ok = place_the_unplaced(audit);
    for (size_t i = 0; ok && i < DIMENSIONS; i++)
        ok = breakdown_rank(&audit->by[i]);
    for (size_t i = 0; ok && i < CLUES; i++)
        ok = breakdown_rank(&audit->clues[i]);
    breakdown_sort_by_name(&audit->by[BY_HOUR]);
    breakdown_sort_by_name(&audit->by[BY_DAY]);
    replay_finish(&audit->replay, &audit->total);
    history_finish(&audit->history);

    uint64_t period = audit->series.last - audit->series.first;
    prediction_finish(&audit->prediction, &audit->total, period);
    audit->usd = totals_usd(&audit->total, &audit->config.prices);
    audit->usd_per_month = period >= MINUTE ? audit->usd * (double)MONTH / (double)period : NAN;
    return (ok && !audit->path.failed && !audit->last_index.failed && !audit->map.path.failed &&
            !audit->prediction.folder.failed && findings_collect(audit)) ||
           err_no_memory(err);
}

uint64_t audit_logged_records(const struct audit *audit) {
    uint64_t count = 0;
    for (enum log_format format = LOG_LEDGER + 1; format < LOG_FORMATS; format++)
        count += audit->records[format];
    return count;
}
