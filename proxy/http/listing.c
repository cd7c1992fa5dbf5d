#include "proxy/http/listing.h"

#include "base/clock.h"
#include "base/encode.h"
#include "proxy/http/xml.h"

bool is_listing_parameter(struct bytes name) {
    static const char *const names[] = {
        "list-type",   "prefix",        "delimiter",   "max-keys",           "marker",
        "start-after", "encoding-type", "fetch-owner", "continuation-token",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (bytes_is(name, names[i]))
            return true;
    return bytes_starts_with(name, BYTES("x-")); /* S3 ignores these. */
}

struct page_reader {
    struct arena *arena;
    struct listed_entries *entries;
    struct listed entry;
    const char *next_token;
    bool is_listing, is_truncated, is_url_encoded, is_malformed;
};

static void take_entry_field(struct page_reader *page, struct bytes name, struct bytes text) {
    time_t modified;
    if (bytes_is(name, "Key") || bytes_is(name, "Prefix"))
        page->entry.name = arena_string(page->arena, text);
    else if (bytes_is(name, "ETag"))
        page->entry.etag = arena_string(page->arena, text);
    else if (bytes_is(name, "Size"))
        page->is_malformed |= !bytes_to_u64(text, &page->entry.size);
    else if (bytes_is(name, "LastModified") && parse_iso_time(text, &modified))
        page->entry.modified = modified > 0 ? (uint64_t)modified * SECOND : 0;
}

static bool is_entry(struct bytes name) {
    return bytes_is(name, "Contents") || bytes_is(name, "CommonPrefixes");
}

static void take_element(void *context, const struct xml_element *element) {
    struct page_reader *page = context;
    struct bytes name = bytes_str(element->name);
    if (is_entry(bytes_str(element->parent))) {
        take_entry_field(page, name, element->text);
    } else if (is_entry(name)) {
        page->is_malformed |= !page->entry.name;
        page->arena->failed |= !array_push(page->entries, page->entry);
        page->entry = (struct listed){0};
    } else if (bytes_is(name, "NextContinuationToken") && element->text.len) {
        page->next_token = arena_string(page->arena, element->text);
    } else if (bytes_is(name, "IsTruncated")) {
        page->is_truncated = bytes_is(element->text, "true");
    } else if (bytes_is(name, "EncodingType")) {
        page->is_url_encoded = bytes_is(element->text, "url");
    } else if (bytes_is(name, "ListBucketResult")) {
        page->is_listing = true;
    }
}

/* Decoding waits until here because a page may name its encoding after its entries. */
static bool finish_name(const struct page_reader *page, struct listed *entry, struct bytes prefix) {
    char *name = (char *)entry->name;
    if (page->is_url_encoded)
        name[percent_decode((uint8_t *)name, bytes_str(name), true)] = '\0';
    if (!bytes_starts_with(bytes_str(name), prefix))
        return false;
    entry->name += prefix.len;
    return true;
}

bool listing_page_read(struct bytes document, const char *prefix, struct arena *arena,
                       struct listed_entries *entries, const char **next_token, struct err *err) {
    struct page_reader page = {.arena = arena, .entries = entries};
    size_t first = entries->count;
    struct err xml_err = {0};
    bool ok = xml_visit(document, take_element, &page, &xml_err);
    if (xml_err.kind == ERR_MEMORY)
        return err_no_memory(err);
    if (!arena_ok(arena, err))
        return false;
    ok = ok && page.is_listing && !page.is_malformed && (page.next_token || !page.is_truncated);
    for (size_t i = first; ok && i < entries->count; i++)
        ok = finish_name(&page, &entries->items[i], bytes_str(prefix));
    *next_token = page.is_truncated ? page.next_token : NULL;
    return ok || err_set(err, ERR_ORIGIN, "the origin's reply is no ListObjectsV2 page");
}
