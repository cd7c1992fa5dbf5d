#include "proxy/front/parts.h"

#include "base/multipart.h"

bool parts_resolve(struct parts *parts, const struct byte_ranges *asked, uint64_t object_size,
                   struct arena *arena) {
    parts->count = max_u64(asked->count, 1);
    parts->object_size = object_size;
    if (!parts->items)
        parts->items = arena_alloc(arena, parts->count, sizeof *parts->items);
    for (size_t i = 0; parts->items && i < parts->count; i++)
        parts->items[i] = asked->count ? byte_range_resolve(asked->items[i], object_size)
                                       : (struct range){0, object_size};
    return parts->items != NULL;
}

size_t parts_satisfiable(const struct parts *parts) {
    size_t count = 0;
    for (size_t i = 0; i < parts->count; i++)
        count += range_size(parts->items[i]) > 0;
    return count;
}

struct range parts_first(const struct parts *parts) {
    for (size_t i = 0; i < parts->count; i++)
        if (range_size(parts->items[i]))
            return parts->items[i];
    return (struct range){0};
}

bool parts_distinct_size(const struct parts *parts, uint64_t *size) {
    *size = range_size(parts->items[0]);
    if (parts->count == 1)
        return true;
    struct ranges copy = {0};
    if (!array_reserve(&copy, parts->count))
        return false;
    for (size_t i = 0; i < parts->count; i++)
        copy.items[copy.count++] = parts->items[i];
    ranges_normalize(&copy);
    *size = ranges_size(&copy);
    array_free(&copy);
    return true;
}

void parts_frame(struct parts *parts, const char *boundary, const char *content_type) {
    parts->boundary = boundary;
    parts->content_type = content_type;
}

/* What precedes a part, or with `index` past the last, what ends the body. */
static void write_framing(struct parts *parts, size_t index) {
    struct text *out = &parts->framing;
    out->len = parts->framing_sent = 0;
    if (index < parts->count && range_size(parts->items[index]) == 0)
        return;
    text_puts(out, parts->is_in_part ? MULTIPART_PART_END : "");
    parts->is_in_part = index < parts->count;
    if (parts->is_in_part)
        multipart_part_head(out, parts->boundary, parts->content_type, parts->items[index],
                            parts->object_size);
    else
        multipart_end(out, parts->boundary);
}

/* This also grows `framing` to its largest, so that nothing can fail once the length is out. */
uint64_t parts_body_length(struct parts *parts) {
    uint64_t length = 0;
    for (size_t i = 0; i < parts->count; i++)
        length += range_size(parts->items[i]);
    for (size_t i = 0; parts->boundary && i <= parts->count; i++) {
        write_framing(parts, i);
        length += parts->framing.len;
    }
    parts->framing.len = 0;
    return length;
}

bool parts_next_window(struct parts *parts, uint64_t size, struct ranges *wanted) {
    for (size_t i = parts->current; i < parts->count && size > 0; i++) {
        struct range taken = parts->items[i];
        taken.end = taken.start + min_u64(range_size(taken), size);
        size -= range_size(taken);
        parts->window_last = i;
        parts->window_end = taken.end;
        if (!array_push(wanted, taken))
            return false;
    }
    ranges_normalize(wanted);
    return true;
}

/* Consumes up to `room` of the bytes that come next. */
static struct bytes take_next(struct parts *parts, const struct extents *window, size_t room) {
    for (;; parts->current++) {
        if (parts->boundary && parts->framed == parts->current)
            write_framing(parts, parts->framed++);
        struct bytes framing =
            bytes_head(bytes_skip(text_bytes(&parts->framing), parts->framing_sent), room);
        parts->framing_sent += framing.len;
        if (framing.len || parts->current == parts->count)
            return framing;
        struct range *part = &parts->items[parts->current];
        if (range_size(*part) == 0)
            continue;
        uint64_t end = parts->current < parts->window_last    ? part->end
                       : parts->current == parts->window_last ? parts->window_end
                                                              : part->start;
        struct range ready = range_overlap(*part, (struct range){0, end});
        struct bytes run = bytes_head(extents_run(window, ready).bytes, room);
        part->start += run.len;
        return run;
    }
}

size_t parts_read(struct parts *parts, const struct extents *window, uint8_t *out, size_t room) {
    size_t written = 0;
    for (struct bytes next; written < room && (next = take_next(parts, window, room - written)).len;
         written += next.len)
        memcpy(out + written, next.ptr, next.len);
    return written;
}

void parts_free(struct parts *parts) {
    text_free(&parts->framing);
    *parts = (struct parts){0};
}
