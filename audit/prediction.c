#include "audit/prediction.h"

#include <ctype.h>

enum {
    KEYS_A_PAGE = 1000,
    LISTED_KEY_SIZE = 350, /* Roughly, in a listing's XML. */
    CALLS_A_SEEK = 3,      /* The tail, an index block and a data block. */
};

const char *const forecast_names[] = {
    [SETUP_DEFAULT] = "default",         [SETUP_DISK] = "disk",
    [SETUP_STALENESS] = "max-staleness", [SETUP_SOLE_WRITER] = "sole-writer",
    [SETUP_CONNECTOR] = "connector",
};

const char *const forecast_conditions[] = {
    [SETUP_DEFAULT] = "It caches only files whose names can never mean other bytes.",
    [SETUP_DISK] = "Other files stay on disk too, and each read confirms their ETag.",
    [SETUP_STALENESS] = ("Clients that may not write through it then get answers up to that old. "
                         "Keep jobs that write by another way off that proxy."),
    [SETUP_SOLE_WRITER] =
        ("This is safe only if every write there passes through that one process: "
         "no other writer, second replica or lifecycle rule."),
    [SETUP_CONNECTOR] = "No log has the keys, so its bounds assume a few keys for each file.",
};

struct prediction_config prediction_config_default(void) {
    return (struct prediction_config){
        .rules = {.kinds = DEFAULT_KINDS, .ttl = 60 * SECOND, .max_staleness = 60 * SECOND},
        .cache_size = 256 * MIB,
        .disk_size = 10 * GIB,
        .tail_size = 64 * KIB,
    };
}

void prediction_init(struct prediction *prediction, const struct prediction_config *config,
                     const struct prices *prices) {
    memset(prediction, 0, sizeof *prediction);
    prediction->config = *config;
    prediction->prices = prices;
}

void prediction_free(struct prediction *prediction) {
    for (size_t i = 0; i <= MOST_REQUESTERS; i++)
        free(prediction->requesters[i]);
    text_free(&prediction->folder);
}

/* One request at one simulated proxy. */
struct simulation {
    const struct prediction *prediction;
    const struct plain_request *request;
    enum setup setup;
    enum bound bound;
    uint64_t now, folder_listed_at;
    bool is_partial;   /* The object may change, and the cache would hold only some of it. */
    uint64_t lifetime; /* Of the answer that the request gets. */
    struct simulated_copy *copy;
    uint64_t *admitted;
};

/* Logs are not in order of time, so the distance counts in either direction. */
static bool is_within(uint64_t then, uint64_t now, uint64_t period) {
    return then > 0 && max_u64(then, now) - min_u64(then, now) < period;
}

static bool is_fresh(const struct simulation *sim) {
    const struct simulated_copy *copy = sim->copy;
    uint64_t renewal = longest_renewal(&sim->prediction->config.rules);
    if (sim->setup == SETUP_STALENESS && sim->is_partial)
        return false; /* One reader's ranges might come from two versions. */
    return is_within(copy->confirmed_at, sim->now, sim->lifetime) ||
           (sim->folder_listed_at > copy->confirmed_at &&
            is_within(sim->folder_listed_at, sim->now, sim->lifetime) &&
            is_within(copy->read_at, sim->now, renewal));
}

static void confirm(const struct simulation *sim) {
    sim->copy->confirmed_at = sim->copy->read_at = sim->now;
}

static uint64_t capacity_of(const struct simulation *sim) {
    const struct prediction_config *config = &sim->prediction->config;
    return config->cache_size + (sim->setup == SETUP_DISK ? config->disk_size : 0);
}

/* Whether the bytes were ever in the cache: read, written, or read ahead for a HEAD. */
static bool was_cached(const struct simulation *sim) {
    const struct plain_request *request = sim->request;
    const struct past *past = request->past;
    const struct prediction_config *config = &sim->prediction->config;
    if (request->repetition == READ_REPEATS ||
        (request->repetition != READ_IS_NEW && sim->bound == AT_BEST))
        return true;
    if (sim->lifetime == 0 || past->size == UINT64_MAX)
        return false;
    if (past->was_written && put_fills_cache(request->record->key, past->size, config->cache_size))
        return true;
    uint64_t tail = past->size - min_u64(past->size, config->tail_size);
    bool may_be_in_tail = range_size(request->span) > 0 || sim->bound == AT_WORST
                              ? request->span.start >= tail
                              : request->record->totals.bytes_sent <= config->tail_size;
    return may_be_in_tail && past->has_had_head && sim->prediction->prices->per_gb == 0;
}

/* An object counts as evicted once the cache's size in bytes has entered since its last use. */
static bool holds_bytes(const struct simulation *sim, uint64_t length) {
    struct simulated_copy *copy = sim->copy;
    const struct past *past = sim->request->past;
    uint64_t stored = past->was_written && past->size != UINT64_MAX
                          ? past->size
                          : past->bytes_read - past->bytes_read_again;
    if (copy->read_at > 0 && *sim->admitted - copy->admitted + stored > capacity_of(sim))
        copy->evicted = stored;
    bool is_held = copy->evicted == 0 && capacity_of(sim) > 0 && was_cached(sim);
    if (!is_held) {
        copy->evicted -= min_u64(copy->evicted, length);
        *sim->admitted += length;
    }
    copy->admitted = *sim->admitted;
    return is_held;
}

static enum relief play_get(const struct simulation *sim) {
    if (sim->lifetime == 0 && sim->setup != SETUP_DISK)
        return SPARES_NOTHING;
    bool is_held = holds_bytes(sim, sim->request->record->totals.bytes_sent);
    if (is_held && is_fresh(sim))
        return SPARES_CALL;
    confirm(sim);
    return is_held ? SPARES_BYTES : SPARES_NOTHING;
}

/* A sole writer's namespace knows the names without having been asked, but not their headers. */
static bool namespace_answers(const struct simulation *sim) {
    const struct plain_request *request = sim->request;
    return sim->setup == SETUP_SOLE_WRITER && request->kind != PLAIN_HEAD &&
           !request->lists_unsettled_key;
}

/* A HEAD, a 404 or a listing. */
static enum relief play_question(const struct simulation *sim) {
    const struct plain_request *request = sim->request;
    bool has_changed =
        request->kind == PLAIN_LISTING && request->past->size != request->record->totals.bytes_sent;
    if (namespace_answers(sim) || (is_fresh(sim) && !has_changed))
        return SPARES_CALL;
    if (sim->copy->read_at == 0)
        sim->copy->admitted = *sim->admitted;
    confirm(sim);
    return SPARES_NOTHING;
}

static void play_put(const struct simulation *sim) {
    const struct past *past = sim->request->past;
    uint64_t size = past->size == UINT64_MAX ? 0 : past->size;
    if (sim->lifetime == 0 ||
        !put_fills_cache(sim->request->record->key, size, sim->prediction->config.cache_size))
        return;
    sim->copy->admitted = *sim->admitted += size;
    confirm(sim);
}

static enum relief play(const struct simulation *sim) {
    switch (sim->request->kind) {
    case PLAIN_GET:
        return play_get(sim);
    case PLAIN_HEAD:
    case PLAIN_ABSENT:
    case PLAIN_LISTING:
        return play_question(sim);
    case PLAIN_PUT:
        play_put(sim);
        return SPARES_NOTHING;
    default:
        return SPARES_NOTHING;
    }
}

/* Narrows the folder that a sole writer would need down to what all objects share. */
static void note_object(struct prediction *prediction, struct bytes path) {
    struct text *folder = &prediction->folder;
    struct bytes table = object_place_of(path).table;
    struct bytes own = table.len > 0 ? bytes_head(path, table.len + 1) : folder_of(path);
    if (prediction->objects++ == 0)
        text_put(folder, own);
    size_t same = 0;
    while (same < folder->len && same < own.len && folder->ptr[same] == own.ptr[same])
        same++;
    folder->len = folder_of(bytes_head(own, same)).len;
}

static void note_request(struct prediction *prediction, const struct plain_request *request) {
    const struct log_record *record = request->record;
    const struct past *past = request->past;
    uint64_t minute = record->time / (60 * SECOND);
    prediction->requests++;
    prediction->minutes += minute != prediction->last_minute;
    prediction->last_minute = minute;
    prediction->writes += record->totals.tally.calls_by_kind[CALL_WRITE];
    prediction->lifecycle_actions += bytes_starts_with(record->op, BYTES("S3."));
    if (request->kind == PLAIN_LISTING && past->size == UINT64_MAX && !request->is_folder_probe)
        prediction->listed_bytes += record->totals.bytes_sent;
    if ((request->kind == PLAIN_PUT && !bytes_ends_with(request->path, BYTES("/"))) ||
        (request->kind == PLAIN_GET && past->reads == 0 && !past->was_written))
        note_object(prediction, request->path);
}

/* At best the connector needs one call for each index file, and nothing else there. At worst each
 * read becomes a lookup: a whole seek, or one call where the cache has the file. */
static void play_connector(struct prediction *prediction, const struct plain_request *request,
                           const struct reliefs *reliefs) {
    const struct log_record *record = request->record;
    bool is_get = request->kind == PLAIN_GET;
    if (record->totals.tally.calls_by_kind[CALL_WRITE] > 0 ||
        object_place_of(request->path).area != AREA_METADATA)
        return;
    prediction->metadata_reads += is_get;
    uint64_t more_calls =
        reliefs->of[SETUP_DEFAULT][AT_WORST] == SPARES_CALL ? 1 : CALLS_A_SEEK - 1;
    prediction->connector_adds.tally.calls += is_get * more_calls;
    prediction->connector_adds.tally.calls_by_kind[CALL_GET] += is_get * more_calls;
    enum relief cached = reliefs->of[SETUP_DEFAULT][AT_BEST];
    if (cached == SPARES_CALL)
        return;
    struct totals more = {.tally = record->totals.tally};
    uint64_t bytes = cached == SPARES_BYTES ? 0 : more.tally.bytes_transferred;
    if (is_get && request->past->reads == 0)
        more.tally = (struct tally){.bytes_transferred =
                                        bytes - min_u64(bytes, prediction->config.tail_size)};
    else
        more.tally.bytes_transferred = bytes;
    totals_add(&prediction->connector_saves[AT_BEST], &more);
}

static struct origin_answer answer_to(const struct prediction *prediction,
                                      const struct plain_request *request) {
    if (request->kind == PLAIN_LISTING || request->kind == PLAIN_ABSENT)
        return (struct origin_answer){.kind = request->kind == PLAIN_LISTING ? ANSWER_LISTING
                                                                             : ANSWER_NOT_FOUND};
    const struct log_record *record = request->record;
    return (struct origin_answer){
        .kind = ANSWER_OBJECT,
        .is_immutable = is_immutable(&prediction->config.rules, record->bucket, record->key),
        .size = request->past->size == UINT64_MAX ? record->totals.bytes_sent : request->past->size,
    };
}

struct reliefs prediction_play(struct prediction *prediction, const struct history *history,
                               const struct plain_request *request) {
    struct reliefs reliefs = {0};
    struct past *past = request->past;
    note_request(prediction, request);
    if (!past)
        return reliefs;

    struct origin_answer answer = answer_to(prediction, request);
    const struct past *folder =
        answer.kind == ANSWER_OBJECT ? history_find(history, folder_of(request->path)) : NULL;
    struct simulation sim = {.prediction = prediction,
                             .request = request,
                             .now = max_u64(request->record->time, 1),
                             .folder_listed_at =
                                 folder && answer.is_immutable ? folder->listed_at : 0};
    bool is_whole = ranges_size(&past->read) >= past->size ||
                    (past->has_had_head && past->size <= prediction->config.tail_size);
    sim.is_partial = answer.kind == ANSWER_OBJECT && !answer.is_immutable && !is_whole;
    for (sim.setup = 0; sim.setup < SETUPS; sim.setup++) {
        answer.has_sole_writer = sim.setup == SETUP_SOLE_WRITER;
        answer.client_may_write = sim.setup != SETUP_STALENESS;
        sim.lifetime = answer_lifetime(&prediction->config.rules, &answer);
        for (sim.bound = 0; sim.bound < BOUNDS; sim.bound++) {
            sim.copy = &past->copies[sim.setup][sim.bound];
            sim.admitted = &prediction->admitted[sim.setup][sim.bound];
            reliefs.of[sim.setup][sim.bound] = (uint8_t)play(&sim);
        }
    }
    play_connector(prediction, request, &reliefs);
    return reliefs;
}

static struct requester_savings *savings_of(struct prediction *prediction, struct bytes requester) {
    uint64_t hash = map_hash(requester);
    size_t at = 0;
    while (at < MOST_REQUESTERS && prediction->requesters[at] &&
           prediction->requesters[at]->name_hash != hash)
        at++;
    struct requester_savings **found = &prediction->requesters[at];
    if (!*found)
        *found = calloc(1, sizeof **found);
    if (*found) {
        (*found)->name_hash = hash;
        (*found)->writes |= at == MOST_REQUESTERS;
    }
    return *found;
}

static void add_relief(struct totals *sums, const uint8_t *reliefs, const struct totals *cost) {
    for (enum bound bound = 0; bound < BOUNDS; bound++) {
        if (reliefs[bound] == SPARES_CALL)
            totals_add(&sums[bound], &(struct totals){.tally = cost->tally});
        else if (reliefs[bound] == SPARES_BYTES)
            sums[bound].tally.bytes_transferred += cost->tally.bytes_transferred;
    }
}

bool prediction_count(struct prediction *prediction, const struct plain_request *request,
                      enum cause cause, const struct totals *cost, const struct reliefs *reliefs) {
    struct requester_savings *requester = savings_of(prediction, request->record->requester);
    if (!requester)
        return false;
    requester->writes |= request->kind == PLAIN_PUT || request->kind == PLAIN_OTHER_WRITE ||
                         request->record->totals.tally.calls_by_kind[CALL_WRITE] > 0;
    add_relief(requester->as_reader.of[cause], reliefs->of[SETUP_STALENESS], cost);
    add_relief(requester->as_writer.of[cause], reliefs->of[SETUP_DEFAULT], cost);
    for (enum setup setup = 0; setup < SETUPS; setup++)
        if (setup != SETUP_STALENESS)
            add_relief(prediction->savings[setup].of[cause], reliefs->of[setup], cost);
    return true;
}

static void settle_staleness(struct prediction *prediction) {
    for (size_t i = 0; i <= MOST_REQUESTERS && prediction->requesters[i]; i++) {
        const struct requester_savings *requester = prediction->requesters[i];
        const struct savings *own =
            requester->writes ? &requester->as_writer : &requester->as_reader;
        for (size_t cause = 0; cause <= CAUSES; cause++)
            for (enum bound bound = 0; bound < BOUNDS; bound++)
                totals_add(&prediction->savings[SETUP_STALENESS].of[cause][bound],
                           &own->of[cause][bound]);
    }
}

const char *sole_writer_obstacle(const struct prediction *prediction) {
    if (prediction->lifecycle_actions > 0)
        return "Lifecycle rules are at work here, so --sole-writer is not safe.";
    if (prediction->writes == 0)
        return "The writers are not in this traffic, so --sole-writer is not advised.";
    return NULL;
}

uint64_t prediction_namespace_pages(const struct prediction *prediction) {
    return 1 +
           max_u64(prediction->objects, prediction->listed_bytes / LISTED_KEY_SIZE) / KEYS_A_PAGE;
}

/* A sole writer lists its folder once, and then checks some pages of it every minute. */
static struct totals namespace_listings(const struct prediction *prediction, uint64_t saved_calls) {
    uint64_t pages = prediction_namespace_pages(prediction), checks = prediction->minutes;
    struct totals listings = {0};
    listings.tally.calls = listings.tally.calls_by_kind[CALL_LIST] =
        pages + min_u64(checks + saved_calls / SAVED_CALLS_A_CHECKED_PAGE, checks * pages);
    return listings;
}

static struct totals predict(const struct prediction *prediction, size_t setup, enum bound bound,
                             struct totals totals) {
    bool is_connector = setup == SETUP_CONNECTOR;
    struct totals saved =
        prediction->savings[is_connector ? SETUP_DEFAULT : setup].of[NO_CAUSE][bound];
    struct totals added = {0};
    if (is_connector)
        totals_add(&saved, &prediction->connector_saves[bound]);
    if (is_connector && bound == AT_WORST)
        added = prediction->connector_adds;
    if (setup == SETUP_SOLE_WRITER)
        added = namespace_listings(prediction, saved.tally.calls);
    totals_take(&totals, &saved);
    totals_add(&totals, &added);
    totals.bytes_logged = 0; /* Every byte now passes from the proxy to its client. */
    return totals;
}

void prediction_finish(struct prediction *prediction, const struct totals *recorded,
                       uint64_t period) {
    /* The count is too high for a log that is out of order. */
    prediction->minutes = min_u64(prediction->minutes, period / (60 * SECOND));
    settle_staleness(prediction);
    for (size_t setup = 0; setup < FORECASTS; setup++) {
        struct forecast *forecast = &prediction->forecasts[setup];
        for (enum bound bound = 0; bound < BOUNDS; bound++) {
            forecast->totals[bound] = predict(prediction, setup, bound, *recorded);
            forecast->usd[bound] = totals_usd(&forecast->totals[bound], prediction->prices);
        }
    }
}

static const char *sole_writer_flags(const struct prediction *prediction, struct arena *arena) {
    struct bytes folder = text_bytes(&prediction->folder);
    if (folder.len == 0)
        return "--writes pass --sole-writer BUCKET/PREFIX";
    folder.len--;
    bool needs_quotes = false;
    struct text word = {0};
    for (size_t i = 0; i < folder.len; i++) {
        needs_quotes |= !isalnum(folder.ptr[i]) && !strchr("/._-=", folder.ptr[i]);
        text_put(&word, folder.ptr[i] == '\'' ? BYTES("'\\''") : bytes_of(folder.ptr + i, 1));
    }
    const char *quote = needs_quotes ? "'" : "";
    const char *flags =
        arena_printf(arena, "--writes pass --sole-writer %s%s%s", quote, text_str(&word), quote);
    arena->failed |= word.failed;
    text_free(&word);
    return flags;
}

const char *forecast_flags(const struct prediction *prediction, size_t setup, struct arena *arena) {
    switch (setup) {
    case SETUP_DISK:
        return "--cache-dir /var/cache/keyhole";
    case SETUP_STALENESS:
        return arena_printf(arena, "--max-staleness %gs",
                            (double)prediction->config.rules.max_staleness / SECOND);
    case SETUP_SOLE_WRITER:
        return sole_writer_flags(prediction, arena);
    default:
        return "";
    }
}
