#include "proxy/http/headers.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"

const char *header_get(const struct params *headers, const char *name) {
    for (size_t i = 0; i < headers->count; i++)
        if (bytes_is_nocase(headers->items[i].name, name))
            return (const char *)headers->items[i].value.ptr;
    return NULL;
}

void header_add(struct params *headers, struct arena *arena, const char *name, const char *value) {
    if (value)
        params_add(headers, arena, bytes_str(name), bytes_str(value));
}

bool header_starts_with(struct bytes name, const char *prefix) {
    return bytes_is_nocase(bytes_head(name, strlen(prefix)), prefix);
}

static bool is_among(struct bytes name, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (bytes_is_nocase(name, names[i]))
            return true;
    return false;
}

bool header_is_relayed(struct bytes name) {
    /* Location would lead the client around the proxy. */
    static const char *const withheld[] = {
        "connection",
        "keep-alive",
        "transfer-encoding",
        "content-length",
        "trailer",
        "upgrade",
        "date",
        "location",
        "alt-svc",
        "x-amz-request-id",
        "strict-transport-security",
    };
    return !is_among(name, withheld, COUNT_OF(withheld)) &&
           !header_starts_with(name, "x-keyhole-") && !header_starts_with(name, "proxy-");
}

static const char *const overridable[] = {
    "Content-Type",     "Content-Language", "Content-Disposition",
    "Content-Encoding", "Cache-Control",    "Expires",
};

bool header_describes_object(struct bytes name) {
    static const char *const standard[] = {"etag", "last-modified", "accept-ranges"};
    static const char *const per_reply[] = {"x-amz-request-id", "x-amz-id-2"};
    /* Clients compare checksums with the body they get, which here is any slice. */
    if (header_starts_with(name, "x-amz-"))
        return !header_starts_with(name, "x-amz-checksum-") &&
               !is_among(name, per_reply, COUNT_OF(per_reply));
    return is_among(name, standard, COUNT_OF(standard)) ||
           is_among(name, overridable, COUNT_OF(overridable));
}

const char *header_overridden_by(struct bytes parameter) {
    if (bytes_strip(&parameter, BYTES("response-")))
        for (size_t i = 0; i < COUNT_OF(overridable); i++)
            if (bytes_is_nocase(parameter, overridable[i]))
                return overridable[i];
    return NULL;
}

bool header_is_overridden(struct bytes name, const struct params *query) {
    for (size_t i = 0; i < query->count; i++) {
        const char *header = header_overridden_by(query->items[i].name);
        if (header && bytes_is_nocase(name, header))
            return true;
    }
    return false;
}

static bool parse_element(struct bytes element, struct byte_range *out) {
    if (bytes_find(element, BYTES("-")) == BYTES_NOT_FOUND)
        return false;
    struct bytes first_digits = bytes_split(&element, '-');
    uint64_t first = 0, last = UINT64_MAX;
    if (first_digits.len == 0) {
        *out = (struct byte_range){.from_end = true};
        return bytes_to_u64(element, &out->range.end);
    }
    if (!bytes_to_u64(first_digits, &first) || (element.len && !bytes_to_u64(element, &last)) ||
        last < first)
        return false;
    /* No object is that large, and origins read offsets as signed numbers. */
    first = min_u64(first, INT64_MAX - 1);
    *out = (struct byte_range){.range = {first, last < INT64_MAX ? last + 1 : UINT64_MAX}};
    return true;
}

bool byte_ranges_parse(const char *header, struct arena *arena, struct byte_ranges *out,
                       struct err *err) {
    *out = (struct byte_ranges){0};
    struct bytes rest = bytes_trim(bytes_str(header));
    if (!bytes_strip(&rest, BYTES("bytes=")))
        return true;
    size_t elements = 1;
    for (size_t i = 0; i < rest.len; i++)
        elements += rest.ptr[i] == ',';
    if (elements > MAX_RANGES)
        return err_set(err, ERR_LIMIT, "the Range header has %zu ranges, over the limit of 1,000",
                       elements);
    out->items = arena_alloc(arena, elements, sizeof *out->items);
    if (!out->items)
        return arena_ok(arena, err);
    while (rest.len) {
        struct bytes element = bytes_trim(bytes_split(&rest, ','));
        if (element.len && !parse_element(element, &out->items[out->count++])) {
            out->count = 0;
            break;
        }
    }
    return true;
}

struct range byte_range_resolve(struct byte_range asked, uint64_t size) {
    if (asked.from_end)
        return (struct range){size - min_u64(range_size(asked.range), size), size};
    return (struct range){min_u64(asked.range.start, size), min_u64(asked.range.end, size)};
}

struct range_text format_range(struct byte_range asked) {
    struct range_text out;
    if (asked.from_end)
        snprintf(out.text, sizeof out.text, "bytes=-%" PRIu64, range_size(asked.range));
    else
        snprintf(out.text, sizeof out.text, "bytes=%" PRIu64 "-%" PRIu64, asked.range.start,
                 min_u64(asked.range.end - 1, INT64_MAX));
    return out;
}

struct range_text format_content_range(struct range range, uint64_t size) {
    struct range_text out;
    if (range_size(range) == 0)
        snprintf(out.text, sizeof out.text, "bytes */%" PRIu64, size);
    else
        snprintf(out.text, sizeof out.text, "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, range.start,
                 range.end - 1, size);
    return out;
}

bool parse_content_range(const char *header, struct range *range, uint64_t *size) {
    struct bytes rest = bytes_str(header);
    uint64_t last;
    if (!bytes_strip(&rest, BYTES("bytes ")) ||
        !bytes_to_u64(bytes_split(&rest, '-'), &range->start) ||
        !bytes_to_u64(bytes_split(&rest, '/'), &last) || !bytes_to_u64(rest, size))
        return false;
    range->end = last + 1;
    return range->start <= last && last < *size && *size <= INT64_MAX;
}

static struct bytes unquoted(struct bytes etag) {
    if (bytes_strip(&etag, BYTES("\"")) && bytes_ends_with(etag, BYTES("\"")))
        etag.len--;
    return etag;
}

bool etags_equal(const char *a, const char *b) {
    return bytes_equal(unquoted(bytes_str(a)), unquoted(bytes_str(b)));
}

static bool list_holds(const char *list, const char *etag, bool weak_matches) {
    struct bytes stored = bytes_str(etag);
    if (weak_matches)
        bytes_strip(&stored, BYTES("W/"));
    for (struct bytes rest = bytes_str(list); rest.len;) {
        struct bytes element = bytes_trim(bytes_split(&rest, ','));
        if (weak_matches)
            bytes_strip(&element, BYTES("W/"));
        if (bytes_is(element, "*") || bytes_equal(unquoted(element), unquoted(stored)))
            return true;
    }
    return false;
}

/* A date that cannot be read is ignored. */
static bool read_date(const char *header, time_t *date) {
    return header && parse_http_date(header, date);
}

enum verdict conditions_evaluate(const struct conditions *conditions, const char *etag,
                                 time_t modified) {
    /* In each pair the ETag overrides the date. */
    time_t date;
    if (conditions->if_match ? !list_holds(conditions->if_match, etag, false)
                             : read_date(conditions->if_unmodified_since, &date) && modified > date)
        return VERDICT_FAILED;
    if (conditions->if_none_match
            ? list_holds(conditions->if_none_match, etag, true)
            : read_date(conditions->if_modified_since, &date) && modified <= date)
        return VERDICT_NOT_MODIFIED;
    return VERDICT_PROCEED;
}

const char *range_to_serve(const char *range, const char *if_range, const char *etag) {
    return !if_range || etags_equal(if_range, etag) ? range : NULL;
}
