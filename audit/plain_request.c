#include "audit/plain_request.h"

#include "lake/cache_rules.h"

static bool changes_object(struct bytes op) {
    static const char *const names[] = {
        "DeleteObject",     "CopyObject",       "CompleteMultipartUpload", "REST.DELETE.OBJECT",
        "REST.COPY.OBJECT", "REST.POST.UPLOAD", "BATCH.DELETE.OBJECT",     "S3.EXPIRE.OBJECT",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (bytes_is(op, names[i]))
            return true;
    return false;
}

static enum plain_kind kind_of(const struct log_record *record) {
    bool is_get = bytes_is(record->op, "GetObject"), is_head = bytes_is(record->op, "HeadObject");
    if (record->status == 404 && (is_get || is_head))
        return PLAIN_ABSENT;
    if (record->status >= 400 && record->status < 499)
        return PLAIN_FAILURE;
    if (record->status >= 300 && record->status != 304)
        return PLAIN_OTHER;
    if (is_get || is_head) /* A GET that only revalidates is a HEAD in effect. */
        return is_head || record->status == 304 ? PLAIN_HEAD : PLAIN_GET;
    if (bytes_is(record->op, "ListObjects") || bytes_starts_with(record->op, BYTES("ListObjectsV")))
        return PLAIN_LISTING;
    if (bytes_is(record->op, "PutObject"))
        return PLAIN_PUT;
    return changes_object(record->op) ? PLAIN_OTHER_WRITE : PLAIN_OTHER;
}

/* A ledger has the ranges in its rounds. A log shows one at most. */
struct range_walk {
    size_t round, item;
    bool has_begun;
};

static bool next_range(const struct plain_request *request, struct range_walk *walk,
                       struct range *range) {
    const struct log_record *record = request->record;
    for (; walk->round < record->round_count; walk->round++, walk->item = 0) {
        const struct logged_round *round = &record->rounds[walk->round];
        if (round->why == PURPOSE_DATA && walk->item < round->wanted.count) {
            *range = round->wanted.items[walk->item++];
            walk->has_begun = true;
            return true;
        }
    }
    bool is_whole = record->totals.bytes_sent >= request->past->size;
    *range = is_whole ? (struct range){0, request->past->size} : record->range;
    bool is_first = !walk->has_begun;
    walk->has_begun = true;
    return is_first && range_size(*range) > 0;
}

static void compare_with_past(struct plain_request *request) {
    const struct past *past = request->past;
    struct range range, span = {UINT64_MAX, 0};
    bool is_held = true;
    for (struct range_walk walk = {0}; next_range(request, &walk, &range);) {
        span = (struct range){min_u64(span.start, range.start), max_u64(span.end, range.end)};
        is_held &= ranges_size_within(&past->read, range) == range_size(range);
    }
    if (span.end > 0) {
        request->span = span;
        request->repetition = is_held ? READ_REPEATS : READ_IS_NEW;
    } else if (past->reads > 0) {
        request->repetition = ranges_size(&past->read) >= past->size ? READ_REPEATS
                              : past_has_length(past, request->record->totals.bytes_sent)
                                  ? READ_LIKELY_REPEATS
                                  : READ_MAY_REPEAT;
    }
}

/* S3A asks whether a name is a file, and then whether it is a folder. A log that lacks the
 * listing's max-keys still shows that order. */
static bool follows_absent_file(struct history *history, struct bytes path) {
    struct past *file = bytes_ends_with(path, BYTES("/"))
                            ? history_find(history, bytes_head(path, path.len - 1))
                            : NULL;
    if (!file || !file->awaits_folder_probe)
        return false;
    file->awaits_folder_probe = false;
    return true;
}

bool plain_request_begin(struct plain_request *request, struct history *history,
                         const struct log_record *record, struct bytes path) {
    *request = (struct plain_request){.record = record, .path = path, .kind = kind_of(record)};
    if (request->kind == PLAIN_FAILURE || request->kind == PLAIN_OTHER)
        return true;
    if (request->kind == PLAIN_LISTING) {
        request->is_folder_probe = follows_absent_file(history, path) || record->is_probe;
        const struct past *folder = history_find(history, path);
        request->lists_unsettled_key = folder && folder->has_unsettled_key;
        request->past = history_of_listing(history, path, record->page);
        return request->past != NULL;
    }
    struct past *past = request->past = history_of_object(history, path);
    if (!past)
        return false;
    /* Another size shows a write that this log does not hold. */
    bool has_changed = request->kind == PLAIN_ABSENT
                           ? past->size != UINT64_MAX
                           : record->object_size != UINT64_MAX && past->size != UINT64_MAX &&
                                 record->object_size != past->size;
    if (has_changed || request->kind == PLAIN_PUT || request->kind == PLAIN_OTHER_WRITE)
        history_add_write(history, past);
    if (request->kind == PLAIN_PUT && record->totals.tally.bytes_uploaded > 0)
        past->size = record->totals.tally.bytes_uploaded;
    else if (record->object_size != UINT64_MAX && request->kind != PLAIN_ABSENT &&
             request->kind != PLAIN_OTHER_WRITE)
        past->size = record->object_size;
    if (request->kind == PLAIN_GET)
        compare_with_past(request);
    return true;
}

static bool add_reads(const struct plain_request *request, struct history *history) {
    if (range_size(request->span) == 0)
        return history_add_read(history, request->past, request->span,
                                request->record->totals.bytes_sent);
    struct range range;
    for (struct range_walk walk = {0}; next_range(request, &walk, &range);)
        if (!history_add_read(history, request->past, range, range_size(range)))
            return false;
    return true;
}

static bool add_listing(const struct plain_request *request, struct history *history) {
    request->past->size = request->record->totals.bytes_sent;
    if (request->is_folder_probe)
        return true;
    struct past *folder = history_of_object(history, request->path);
    if (!folder)
        return false;
    folder->listed_at = request->record->time;
    folder->has_unsettled_key = false;
    return true;
}

static bool add_write(const struct plain_request *request, struct history *history) {
    const struct log_record *record = request->record;
    request->past->was_written = request->kind == PLAIN_PUT;
    bool is_delete = record->totals.tally.calls_by_kind[CALL_WRITE] ==
                     record->totals.tally.free_calls[CALL_WRITE];
    if (request->kind == PLAIN_PUT ? !needs_exact_time(record->key) : is_delete)
        return true;
    struct past *folder = history_of_object(history, folder_of(request->path));
    if (folder)
        folder->has_unsettled_key = true;
    return folder != NULL;
}

bool plain_request_end(const struct plain_request *request, struct history *history) {
    struct past *past = request->past;
    switch (request->kind) {
    case PLAIN_GET:
        return add_reads(request, history);
    case PLAIN_LISTING:
        return add_listing(request, history);
    case PLAIN_HEAD:
        past->has_had_head = true;
        return true;
    case PLAIN_ABSENT:
        past->awaits_folder_probe = bytes_is(request->record->op, "HeadObject");
        return true;
    case PLAIN_PUT:
    case PLAIN_OTHER_WRITE:
        return add_write(request, history);
    default:
        return true;
    }
}
