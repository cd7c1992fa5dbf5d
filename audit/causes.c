#include "audit/causes.h"

enum { FIRST_READ = 64 * KIB }; /* A seek reads a file of this size whole as well. */

static bool is_metadata_download(const struct plain_request *request) {
    const struct log_record *record = request->record;
    return is_hfile_name(record->key) && object_place_of(request->path).area == AREA_METADATA &&
           record->object_size > FIRST_READ && record->totals.bytes_sent >= record->object_size;
}

/* A reader finds a footer's length in the last bytes, and then reads what lies before those. */
static bool is_footer(const struct plain_request *request) {
    enum { FOOTER_END = 64 };
    uint64_t size = request->past->size;
    return request->span.start > size / 2 && size - request->span.end <= FOOTER_END;
}

static enum cause cause_of_get(const struct plain_request *request) {
    const struct past *past = request->past;
    if (is_metadata_download(request))
        return CAUSE_DOWNLOAD;
    if (request->repetition >= READ_LIKELY_REPEATS)
        return is_footer(request) ? CAUSE_REPEATED_FOOTER : CAUSE_REPEATED_READ;
    if (past->size < SMALL_FILE_SIZE)
        return CAUSE_SMALL_FILE;
    return past->reads > 0 ? CAUSE_SPLIT_READ : NO_CAUSE;
}

/* A ledger without "bytes_uploaded" does not tell an empty file from a large one. Markers and
 * commits are small in any case. */
static bool is_small_write(const struct plain_request *request) {
    uint64_t size = request->record->totals.tally.bytes_uploaded;
    if (size > 0)
        return size < SMALL_FILE_SIZE;
    return request->record->format != LOG_LEDGER || bytes_ends_with(request->path, BYTES("/")) ||
           object_place_of(request->path).area == AREA_TIMELINE;
}

static enum cause cause_of(const struct plain_request *request) {
    const struct log_record *record = request->record;
    const uint64_t *free_calls = record->totals.tally.free_calls;
    switch (request->kind) {
    case PLAIN_GET:
        return cause_of_get(request);
    case PLAIN_HEAD:
        return request->past->has_had_head ? CAUSE_REPEATED_HEAD : NO_CAUSE;
    case PLAIN_ABSENT:
        return CAUSE_ABSENT_FILE;
    case PLAIN_LISTING:
        if (request->is_folder_probe)
            return CAUSE_FOLDER_PROBE;
        return request->past->size != UINT64_MAX ? CAUSE_REPEATED_LISTING : CAUSE_FIRST_LISTING;
    case PLAIN_PUT:
        return is_small_write(request) ? CAUSE_SMALL_WRITE : NO_CAUSE;
    case PLAIN_OTHER_WRITE:
        return bytes_is(record->op, "CopyObject") || bytes_is(record->op, "REST.COPY.OBJECT")
                   ? CAUSE_COPY
                   : NO_CAUSE;
    case PLAIN_FAILURE:
        for (int kind = 0; kind < CALL_KINDS; kind++)
            if (free_calls[kind] < record->totals.tally.calls_by_kind[kind])
                return CAUSE_ERROR;
        return NO_CAUSE;
    default:
        return NO_CAUSE;
    }
}

static enum engine engine_of(struct bytes agent) {
    static const char *const signs[ENGINES] = {
        [ENGINE_HADOOP] = "Hadoop", [ENGINE_DUCKDB] = "duckdb", [ENGINE_ARROW] = "aws-sdk-cpp"};
    for (enum engine engine = ENGINE_OTHER + 1; engine < ENGINES; engine++)
        if (bytes_find(agent, bytes_str(signs[engine])) != BYTES_NOT_FOUND)
            return engine;
    return ENGINE_OTHER;
}

static bool offer_example(struct cause_example *example, struct bytes path, uint64_t requests) {
    if (requests > example->requests) {
        example->requests = requests;
        example->path.len = 0;
        text_put(&example->path, bytes_head(path, LONGEST_NAME));
    }
    return !example->path.failed;
}

static bool blame(struct causes *causes, struct prediction *prediction,
                  const struct plain_request *request, enum cause cause, const struct totals *cost,
                  const struct reliefs *reliefs) {
    struct cause_sum *sum = &causes->of[cause];
    uint64_t requests = request->past ? ++request->past->requests[cause] : 1;
    bool is_cached = reliefs->of[SETUP_DEFAULT][AT_BEST] != SPARES_NOTHING;
    totals_add(&sum->totals, cost);
    sum->by_engine[engine_of(request->record->agent)]++;
    sum->guessed += cause == CAUSE_REPEATED_READ && request->repetition == READ_LIKELY_REPEATS;
    return offer_example(&sum->worst, request->path, requests) &&
           (!is_cached || offer_example(&sum->worst_cached, request->path, requests)) &&
           prediction_count(prediction, request, cause, cost, reliefs);
}

bool causes_add(struct causes *causes, struct prediction *prediction,
                const struct plain_request *request, const struct reliefs *reliefs) {
    static const struct totals one_head = {.requests = 1,
                                           .tally = {.calls = 1, .calls_by_kind[CALL_HEAD] = 1}};
    const struct totals *cost = &request->record->totals;
    struct past *past = request->past;
    if (!prediction_count(prediction, request, NO_CAUSE, cost, reliefs))
        return false;
    /* Only the GET that follows shows that a first HEAD was needless. */
    if (request->kind == PLAIN_GET && past->awaits_get) {
        past->awaits_get = false;
        if (!blame(causes, prediction, request, CAUSE_HEAD_BEFORE_GET, &one_head,
                   &past->head_reliefs))
            return false;
    }
    if (cost->tally.calls == 0)
        return true;
    if (request->kind == PLAIN_HEAD && !past->has_had_head) {
        past->awaits_get = true;
        past->head_reliefs = *reliefs;
    }
    enum cause cause = cause_of(request);
    return cause == NO_CAUSE || blame(causes, prediction, request, cause, cost, reliefs);
}

void causes_free(struct causes *causes) {
    for (enum cause cause = 0; cause < CAUSES; cause++) {
        text_free(&causes->of[cause].worst.path);
        text_free(&causes->of[cause].worst_cached.path);
    }
}
