#include "proxy/http/xml.h"

#include <limits.h>
#include <stdio.h>

#include <expat.h>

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
