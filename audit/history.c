#include "audit/history.h"

enum {
    MOST_NAMES = 32 * 1024,
    MOST_RANGES = 512 * 1024,
    MOST_RANGES_EACH = 1024, /* Further ranges of one object pass for new each time. */
};

void history_init(struct history *history) {
    *history = (struct history){0};
    list_init(&history->by_use);
}

static size_t range_capacity(const struct past *past) {
    return past->read.capacity + past->read_again.capacity;
}

static void past_free(struct past *past) {
    array_free(&past->read);
    array_free(&past->read_again);
    free(past);
}

static int compare_files(const struct past *a, const struct past *b) {
    int order = compare_u64(b->bytes_read_again, a->bytes_read_again);
    if (order == 0)
        order = compare_u64(b->reads, a->reads);
    return order ? order : bytes_compare(a->name, b->name);
}

/* Takes over `past`, and keeps it if it is among the files to show. */
static void offer_file(struct history *history, struct past *past) {
    size_t at = history->file_count;
    while (at > 0 && past->reads > 0 && compare_files(past, history->files[at - 1]) < 0)
        at--;
    if (past->reads == 0 || at == MOST_FILES_SHOWN) {
        past_free(past);
        return;
    }
    if (history->file_count == MOST_FILES_SHOWN)
        past_free(history->files[--history->file_count]);
    for (size_t i = history->file_count++; i > at; i--)
        history->files[i] = history->files[i - 1];
    history->files[at] = past;
}

static void forget_oldest(struct history *history) {
    struct past *past = CONTAINER_OF(list_pop(&history->by_use), struct past, use);
    map_remove(&history->by_name, past->name);
    history->ranges -= range_capacity(past);
    offer_file(history, past);
}

void history_trim(struct history *history) {
    while (history->by_name.count > MOST_NAMES || history->ranges > MOST_RANGES) {
        forget_oldest(history);
        history->forgotten++;
    }
}

void history_finish(struct history *history) {
    while (!list_is_empty(&history->by_use))
        forget_oldest(history);
}

void history_free(struct history *history) {
    history_finish(history);
    for (size_t i = 0; i < history->file_count; i++)
        past_free(history->files[i]);
    map_free(&history->by_name);
    text_free(&history->name);
}

static struct past *add_name(struct history *history, struct bytes name) {
    struct past *past = malloc(sizeof *past + room_for_name(name));
    if (!past)
        return NULL;
    if (name.len > 0)
        memcpy(past + 1, name.ptr, name.len);
    *past = (struct past){.name = bytes_of(past + 1, name.len), .size = UINT64_MAX};
    if (map_put(&history->by_name, past->name, past))
        return past;
    free(past);
    return NULL;
}

static struct past *use_name(struct history *history, struct bytes name) {
    struct past *past = map_get(&history->by_name, name);
    if (!past)
        past = add_name(history, name);
    if (past) {
        link_remove(&past->use);
        list_append(&history->by_use, &past->use);
    }
    return past;
}

struct past *history_find(const struct history *history, struct bytes path) {
    return map_get(&history->by_name, bytes_head(path, LONGEST_NAME));
}

struct past *history_of_object(struct history *history, struct bytes path) {
    return use_name(history, bytes_head(path, LONGEST_NAME));
}

struct past *history_of_listing(struct history *history, struct bytes path, uint64_t page) {
    history->name.len = 0;
    text_put(&history->name, bytes_head(path, LONGEST_NAME));
    text_putc(&history->name, '\0');
    text_be64(&history->name, page);
    return history->name.failed ? NULL : use_name(history, text_bytes(&history->name));
}

/* Joins `range` with those that it overlaps or touches. */
static bool include_range(struct ranges *ranges, struct range range) {
    size_t first = range.start > 0 ? ranges_search(ranges, range.start - 1) : 0, end = first;
    for (; end < ranges->count && ranges->items[end].start <= range.end; end++)
        range = (struct range){min_u64(range.start, ranges->items[end].start),
                               max_u64(range.end, ranges->items[end].end)};
    if (end == first && ranges->count == MOST_RANGES_EACH)
        return true;
    if (end == first && !array_reserve(ranges, 1))
        return false;
    memmove(&ranges->items[first + 1], &ranges->items[end], (ranges->count - end) * sizeof range);
    ranges->items[first] = range;
    ranges->count = ranges->count + 1 - (end - first);
    return true;
}

static bool add_range(struct past *past, struct range range) {
    const struct ranges *read = &past->read;
    for (size_t i = ranges_search(read, range.start);
         i < read->count && read->items[i].start < range.end; i++) {
        struct range again = range_overlap(read->items[i], range);
        past->bytes_read_again += range_size(again);
        if (!include_range(&past->read_again, again))
            return false;
    }
    return include_range(&past->read, range);
}

bool past_has_length(const struct past *past, uint64_t length) {
    /* Readers cut a long file into pieces of one round size, which are no repeats. */
    if (length % (64 * KIB) == 0 && past->bytes_read < past->size)
        return false;
    for (size_t i = 0; i < RECENT_LENGTHS; i++)
        if (past->lengths[i] == length)
            return true;
    return false;
}

bool history_add_read(struct history *history, struct past *past, struct range range,
                      uint64_t length) {
    size_t capacity = range_capacity(past);
    bool ok = true;
    if (range_size(range) > 0)
        ok = add_range(past, range);
    else if (past_has_length(past, length) || ranges_size(&past->read) >= past->size)
        past->bytes_read_again += length;
    else
        past->lengths[past->reads % RECENT_LENGTHS] = length;
    past->reads++;
    past->bytes_read += length;
    history->ranges += range_capacity(past) - capacity;
    return ok;
}

void history_add_write(struct history *history, struct past *past) {
    history->ranges -= range_capacity(past);
    array_free(&past->read);
    array_free(&past->read_again);
    size_t kept = offsetof(struct past, size);
    memset((char *)past + kept, 0, sizeof *past - kept);
    past->size = UINT64_MAX;
}
