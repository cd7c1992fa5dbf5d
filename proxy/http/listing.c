#include "proxy/http/listing.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/encode.h"

bool listing_query_read(struct listing_query *query, const struct params *params, struct err *err) {
    bool is_v2 = bytes_is(params_value(params, "list-type"), "2");
    struct bytes encoding = params_value(params, "encoding-type");
    *query = (struct listing_query){
        .params = params,
        .prefix = params_value(params, "prefix"),
        .delimiter = params_value(params, "delimiter"),
        .after = params_value(params, is_v2 ? "start-after" : "marker"),
        .token = is_v2 ? params_value(params, "continuation-token") : BYTES(""),
        .max_keys = LISTING_PAGE_SIZE,
        .is_v2 = is_v2,
        .encodes_names = bytes_is_nocase(encoding, "url"),
    };
    if (encoding.len && !query->encodes_names)
        return err_set(err, ERR_INVALID, "encoding-type must be url");
    struct bytes max_keys = params_value(params, "max-keys");
    if (max_keys.len && !bytes_to_u64(max_keys, &query->max_keys))
        return err_set(err, ERR_INVALID, "max-keys must be a whole number");
    query->max_keys = min_u64(query->max_keys, LISTING_PAGE_SIZE);
    return true;
}

struct bytes listing_group_of(const struct listing_query *query, struct bytes key) {
    size_t at = query->delimiter.len
                    ? bytes_find(bytes_skip(key, query->prefix.len), query->delimiter)
                    : BYTES_NOT_FOUND;
    return bytes_head(key,
                      at == BYTES_NOT_FOUND ? 0 : query->prefix.len + at + query->delimiter.len);
}

bool page_writer_open(struct page_writer *page, const struct params *params, const char *token_mark,
                      struct err *err) {
    *page = (struct page_writer){.token_mark = token_mark};
    if (!listing_query_read(&page->query, params, err))
        return false;
    struct bytes token = page->query.token;
    if (token.len == 0)
        text_put(&page->last, page->query.after);
    else if (!bytes_strip(&token, bytes_str(token_mark)) || !text_base64_decode(&page->last, token))
        return err_set(err, ERR_INVALID, "The continuation token provided is incorrect");
    return text_ok(&page->last, err);
}

void page_writer_free(struct page_writer *page) {
    text_free(&page->last);
    text_free(&page->contents);
    text_free(&page->common_prefixes);
}

static bool is_in_listed_group(const struct page_writer *page, struct bytes key) {
    struct bytes group = listing_group_of(&page->query, key);
    return group.len && bytes_equal(group, text_bytes(&page->last));
}

bool page_writer_wants(const struct page_writer *page, struct bytes key) {
    return bytes_starts_with(key, page->query.prefix) &&
           bytes_compare(key, text_bytes(&page->last)) > 0 && !is_in_listed_group(page, key);
}

bool page_writer_wants_within(const struct page_writer *page, struct bytes folder) {
    return bytes_starts_with(folder, page->query.prefix) &&
           bytes_compare(folder, bytes_head(text_bytes(&page->last), folder.len)) >= 0 &&
           !is_in_listed_group(page, folder);
}

static void write_name(const struct page_writer *page, struct text *out, const char *element,
                       struct bytes name) {
    if (!page->query.encodes_names) {
        xml_put(out, element, name);
        return;
    }
    text_printf(out, "<%s>", element);
    text_percent_encode_path(out, name);
    text_printf(out, "</%s>", element);
}

static void write_contents(struct page_writer *page, struct bytes key,
                           const struct listed *object) {
    struct text *out = &page->contents;
    text_puts(out, "<Contents>");
    write_name(page, out, "Key", key);
    xml_put(out, "LastModified", bytes_str(format_iso_time(object->modified).text));
    xml_put(out, "ETag", bytes_str(object->etag));
    text_printf(out, "<Size>%" PRIu64 "</Size>", object->size);
    xml_put(out, "StorageClass",
            bytes_str(object->storage_class ? object->storage_class : "STANDARD"));
    text_puts(out, "</Contents>");
}

bool page_writer_add(struct page_writer *page, struct bytes key, const struct listed *object) {
    if (page->count == page->query.max_keys) {
        page->is_truncated = page->count > 0;
        return false;
    }
    struct bytes group = listing_group_of(&page->query, key);
    if (group.len) {
        text_puts(&page->common_prefixes, "<CommonPrefixes>");
        write_name(page, &page->common_prefixes, "Prefix", group);
        text_puts(&page->common_prefixes, "</CommonPrefixes>");
    } else {
        write_contents(page, key, object);
    }
    page->count++;
    page->last.len = 0;
    text_put(&page->last, group.len ? group : key);
    return true;
}

static void write_position(const struct page_writer *page, struct text *out) {
    const struct listing_query *query = &page->query;
    if (!query->is_v2) {
        write_name(page, out, "Marker", query->after);
        if (page->is_truncated)
            write_name(page, out, "NextMarker", text_bytes(&page->last));
        return;
    }
    if (params_find(query->params, "start-after"))
        write_name(page, out, "StartAfter", query->after);
    if (params_find(query->params, "continuation-token"))
        xml_put(out, "ContinuationToken", query->token);
    if (page->is_truncated) {
        text_printf(out, "<NextContinuationToken>%s", page->token_mark);
        text_base64(out, text_bytes(&page->last));
        text_puts(out, "</NextContinuationToken>");
    }
    text_printf(out, "<KeyCount>%" PRIu64 "</KeyCount>", page->count);
}

bool page_writer_finish(const struct page_writer *page, const char *bucket, struct text *out,
                        struct err *err) {
    const struct listing_query *query = &page->query;
    if (!text_ok(&page->last, err) || !text_ok(&page->contents, err) ||
        !text_ok(&page->common_prefixes, err))
        return false;
    text_puts(out, XML_DECLARATION "<ListBucketResult xmlns=\"" S3_NAMESPACE "\">");
    xml_put(out, "Name", bytes_str(bucket));
    write_name(page, out, "Prefix", query->prefix);
    write_position(page, out);
    text_printf(out, "<MaxKeys>%" PRIu64 "</MaxKeys>", query->max_keys);
    if (query->delimiter.len)
        write_name(page, out, "Delimiter", query->delimiter);
    if (query->encodes_names)
        xml_put(out, "EncodingType", BYTES("url"));
    xml_put(out, "IsTruncated", bytes_str(page->is_truncated ? "true" : "false"));
    text_put(out, text_bytes(&page->contents));
    text_put(out, text_bytes(&page->common_prefixes));
    text_puts(out, "</ListBucketResult>");
    return text_ok(out, err);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct listed *)a)->name, ((const struct listed *)b)->name);
}

void listed_entries_sort(struct listed_entries *entries) {
    array_sort(entries, by_name);
}

bool seen_page_read(struct seen_page *page, const struct params *params, struct bytes document,
                    struct err *err) {
    *page = (struct seen_page){0};
    if (!listing_query_read(&page->query, params, err) ||
        !listing_entries_read(document, "", &page->arena, &page->entries, &page->is_truncated,
                              &page->next_token, err))
        return false;
    listed_entries_sort(&page->entries);
    return true;
}

void seen_page_free(struct seen_page *page) {
    array_free(&page->entries);
    arena_free(&page->arena);
}

/* A token does not show where its page starts, so only the first entry does. */
struct bytes seen_page_start(const struct seen_page *page) {
    const struct listing_query *query = &page->query;
    if (query->token.len && page->entries.count)
        return bytes_str(page->entries.items[0].name);
    return bytes_compare(query->after, query->prefix) > 0 ? query->after : query->prefix;
}

/* MinIO calls a full page complete if its one key equals the prefix, whatever follows. */
bool seen_page_has_ended(const struct seen_page *page, struct bytes key) {
    size_t count = page->entries.count;
    bool may_go_on = page->is_truncated || count >= page->query.max_keys;
    if (!bytes_starts_with(key, page->query.prefix))
        return true;
    if (count == 0)
        return may_go_on || page->query.token.len > 0;
    return may_go_on && bytes_compare(key, bytes_str(page->entries.items[count - 1].name)) > 0;
}

enum presence seen_page_find(const struct seen_page *page, struct bytes key,
                             const struct listed **object) {
    struct bytes group = listing_group_of(&page->query, key);
    struct bytes name = group.len ? group : key;
    if (seen_page_has_ended(page, key) || bytes_compare(name, seen_page_start(page)) < 0 ||
        bytes_compare(name, page->query.after) <= 0)
        return KEY_UNCOVERED;
    *object = page->entries.count ? bsearch(&name, page->entries.items, page->entries.count,
                                            sizeof **object, listed_order)
                                  : NULL;
    if (!*object)
        return KEY_ABSENT;
    return group.len ? KEY_IN_GROUP : KEY_PRESENT;
}
