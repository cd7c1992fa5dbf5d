#include "proxy/http/s3_xml.h"

#include <expat.h>
#include <limits.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/encode.h"
#include "base/escape.h"

enum { MAX_DEPTH = 16, NAME_SIZE = 48 };

void xml_put(struct text *out, const char *name, struct bytes value) {
    text_printf(out, "<%s>", name);
    text_xml(out, value);
    text_printf(out, "</%s>", name);
}

struct xml_reader {
    XML_Parser parser;
    xml_visitor *visit;
    void *context;
    struct text text;
    size_t depth;
    struct {
        char name[NAME_SIZE];
        size_t start;
    } open[MAX_DEPTH + 1];
    bool is_refused;
};

static void refuse(struct xml_reader *reader) {
    reader->is_refused = true;
    XML_StopParser(reader->parser, XML_FALSE);
}

static void on_start(void *context, const char *name, const char **attributes) {
    (void)attributes;
    struct xml_reader *reader = context;
    if (reader->depth == MAX_DEPTH) {
        refuse(reader);
        return;
    }
    reader->depth++;
    snprintf(reader->open[reader->depth].name, NAME_SIZE, "%s", name);
    reader->open[reader->depth].start = (size_t)XML_GetCurrentByteIndex(reader->parser);
    reader->text.len = 0;
}

static void on_text(void *context, const char *text, int len) {
    text_put(&((struct xml_reader *)context)->text, bytes_of(text, (size_t)len));
}

static void on_end(void *context, const char *name) {
    struct xml_reader *reader = context;
    if (reader->is_refused || reader->text.failed)
        return;
    struct xml_element element = {
        .parent = reader->open[reader->depth - 1].name,
        .name = name,
        .text = bytes_of(text_str(&reader->text), reader->text.len),
        .start = reader->open[reader->depth].start,
        .end = (size_t)(XML_GetCurrentByteIndex(reader->parser) +
                        XML_GetCurrentByteCount(reader->parser)),
    };
    reader->visit(reader->context, &element);
    reader->depth--;
    reader->text.len = 0;
}

/* S3 uses none, and entities could make two parsers read one document differently. */
static void on_doctype(void *context, const char *name, const char *system_id,
                       const char *public_id, int has_subset) {
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    refuse(context);
}

static bool parse(struct xml_reader *reader, struct bytes document, struct err *err) {
    XML_SetUserData(reader->parser, reader);
    XML_SetElementHandler(reader->parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader->parser, on_text);
    XML_SetStartDoctypeDeclHandler(reader->parser, on_doctype);
    int len = (int)min_u64(document.len, INT_MAX);
    bool parsed = XML_Parse(reader->parser, (const char *)document.ptr, len, true) == XML_STATUS_OK;
    enum XML_Error code = XML_GetErrorCode(reader->parser);
    if (reader->text.failed || code == XML_ERROR_NO_MEMORY)
        return err_no_memory(err);
    return parsed || err_set(err, ERR_INVALID, "malformed XML: %s", XML_ErrorString(code));
}

bool xml_visit(struct bytes document, xml_visitor *visit, void *context, struct err *err) {
    struct xml_reader reader = {
        .parser = XML_ParserCreate(NULL), .visit = visit, .context = context};
    if (!reader.parser)
        return err_no_memory(err);
    bool ok = parse(&reader, document, err);
    XML_ParserFree(reader.parser);
    text_free(&reader.text);
    return ok;
}

struct s3_name {
    unsigned status;
    const char *code;
};

static struct s3_name name_of_kind(enum err_kind kind) {
    switch (kind) {
    case ERR_INVALID:
        return (struct s3_name){400, "InvalidArgument"};
    case ERR_LIMIT:
        return (struct s3_name){413, "LimitExceeded"};
    case ERR_NOT_HFILE:
        return (struct s3_name){422, "NotAnHFile"};
    case ERR_CORRUPT:
        return (struct s3_name){422, "CorruptObject"};
    case ERR_UNSUPPORTED:
        return (struct s3_name){422, "UnsupportedFormat"};
    case ERR_STALE_INDEX:
        return (struct s3_name){409, "StaleIndex"};
    case ERR_DENIED:
        return (struct s3_name){403, "AccessDenied"};
    case ERR_NOT_FOUND:
        return (struct s3_name){404, "NoSuchKey"};
    case ERR_MEMORY:
        return (struct s3_name){503, "SlowDown"};
    case ERR_CHANGED:
        return (struct s3_name){502, "ObjectChanged"};
    case ERR_ORIGIN:
        return (struct s3_name){502, "BadGateway"};
    case ERR_TIMEOUT:
        return (struct s3_name){504, "GatewayTimeout"};
    default:
        return (struct s3_name){500, "InternalError"};
    }
}

unsigned s3_error_status(const struct err *err) {
    return err->status ? err->status : name_of_kind(err->kind).status;
}

void s3_error_write(struct text *out, const struct err *err, struct bytes resource,
                    const char *request_id) {
    text_puts(out, XML_DECLARATION "<Error>");
    xml_put(out, "Code", bytes_str(err->status ? err->code : name_of_kind(err->kind).code));
    xml_put(out, "Message", bytes_str(err->msg));
    xml_put(out, "Resource", resource);
    xml_put(out, "RequestId", bytes_str(request_id));
    text_puts(out, "</Error>\n");
}

static void take_error_field(void *context, const struct xml_element *element) {
    struct s3_error *error = context;
    if (strcmp(element->name, "Code") == 0)
        snprintf(error->code, sizeof error->code, "%.*s", BYTES_ARG(element->text));
    else if (strcmp(element->name, "Message") == 0)
        snprintf(error->message, sizeof error->message, "%.*s", BYTES_ARG(element->text));
    else if (strcmp(element->name, "Region") == 0)
        snprintf(error->region, sizeof error->region, "%.*s", BYTES_ARG(element->text));
}

static const char *usual_code(unsigned status) {
    switch (status) {
    case 403:
        return "AccessDenied";
    case 404:
        return "NoSuchKey";
    case 412:
        return "PreconditionFailed";
    case 416:
        return "InvalidRange";
    default:
        return "OriginError";
    }
}

struct s3_error s3_error_read(unsigned status, struct bytes body) {
    struct s3_error error = {.code = ""};
    snprintf(error.code, sizeof error.code, "%s", usual_code(status));
    snprintf(error.message, sizeof error.message, "the origin answered %u", status);
    struct err not_xml = {0};
    if (body.len)
        xml_visit(body, take_error_field, &error, &not_xml);
    return error;
}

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

/* Some stores list an empty ETag, or one without the quotes that If-Match needs. */
static const char *listed_etag(struct bytes text, struct arena *arena) {
    if (text.len == 0 || bytes_is(text, "\"\""))
        return NULL;
    return bytes_ends_with(text, BYTES("\"")) ? arena_string(arena, text)
                                              : arena_printf(arena, "\"%.*s\"", BYTES_ARG(text));
}

static void take_entry_field(struct page_reader *page, struct bytes name, struct bytes text) {
    struct moment modified;
    if (bytes_is(name, "Key") || bytes_is(name, "Prefix"))
        page->entry.name = arena_string(page->arena, text);
    else if (bytes_is(name, "ETag"))
        page->entry.etag = listed_etag(text, page->arena);
    else if (bytes_is(name, "Size"))
        page->is_malformed |= !bytes_to_u64(text, &page->entry.size);
    else if (bytes_is(name, "LastModified") && parse_moment(text, &modified) &&
             modified.seconds > 0)
        page->entry.modified = (uint64_t)modified.seconds * SECOND + modified.nanoseconds;
    else if (bytes_is(name, "StorageClass") && !bytes_is(text, "STANDARD"))
        page->entry.storage_class = arena_string(page->arena, text);
}

static bool is_entry(struct bytes name) {
    return bytes_is(name, "Contents") || bytes_is(name, "CommonPrefixes");
}

static void take_page_element(void *context, const struct xml_element *element) {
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

static bool no_page(struct err *err) {
    return err_set(err, ERR_ORIGIN, "the origin's reply is no ListObjectsV2 page");
}

bool listing_entries_read(struct bytes document, const char *prefix, struct arena *arena,
                          struct listed_entries *entries, bool *is_truncated,
                          const char **next_token, struct err *err) {
    struct page_reader page = {.arena = arena, .entries = entries};
    size_t first = entries->count;
    struct err xml_err = {0};
    bool ok = xml_visit(document, take_page_element, &page, &xml_err);
    if (xml_err.kind == ERR_MEMORY)
        return err_no_memory(err);
    if (!arena_ok(arena, err))
        return false;
    ok = ok && page.is_listing && !page.is_malformed;
    for (size_t i = first; ok && i < entries->count; i++)
        ok = finish_name(&page, &entries->items[i], bytes_str(prefix));
    *next_token = page.is_truncated ? page.next_token : NULL;
    *is_truncated = page.is_truncated;
    return ok || no_page(err);
}

bool listing_page_read(struct bytes document, const char *prefix, struct arena *arena,
                       struct listed_entries *entries, const char **next_token, struct err *err) {
    bool is_truncated;
    return listing_entries_read(document, prefix, arena, entries, &is_truncated, next_token, err) &&
           (*next_token || !is_truncated || no_page(err));
}
