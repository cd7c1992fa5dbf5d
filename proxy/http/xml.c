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

struct walk {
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

static void refuse(struct walk *walk) {
    walk->is_refused = true;
    XML_StopParser(walk->parser, XML_FALSE);
}

static void on_start(void *context, const char *name, const char **attributes) {
    (void)attributes;
    struct walk *walk = context;
    if (walk->depth == MAX_DEPTH) {
        refuse(walk);
        return;
    }
    walk->depth++;
    snprintf(walk->open[walk->depth].name, NAME_SIZE, "%s", name);
    walk->open[walk->depth].start = (size_t)XML_GetCurrentByteIndex(walk->parser);
    walk->text.len = 0;
}

static void on_text(void *context, const char *text, int len) {
    text_put(&((struct walk *)context)->text, bytes_of(text, (size_t)len));
}

static void on_end(void *context, const char *name) {
    struct walk *walk = context;
    if (walk->is_refused || walk->text.failed)
        return;
    struct xml_element element = {
        .parent = walk->open[walk->depth - 1].name,
        .name = name,
        .text = bytes_of(text_str(&walk->text), walk->text.len),
        .start = walk->open[walk->depth].start,
        .end =
            (size_t)(XML_GetCurrentByteIndex(walk->parser) + XML_GetCurrentByteCount(walk->parser)),
    };
    walk->visit(walk->context, &element);
    walk->depth--;
    walk->text.len = 0;
}

/* S3 uses none, and entities could make two parsers read one document differently. */
static void on_doctype(void *context, const char *name, const char *system_id,
                       const char *public_id, int has_subset) {
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    refuse(context);
}

static bool parse(struct walk *walk, struct bytes document, struct err *err) {
    XML_SetUserData(walk->parser, walk);
    XML_SetElementHandler(walk->parser, on_start, on_end);
    XML_SetCharacterDataHandler(walk->parser, on_text);
    XML_SetStartDoctypeDeclHandler(walk->parser, on_doctype);
    int len = (int)min_u64(document.len, INT_MAX);
    bool parsed = XML_Parse(walk->parser, (const char *)document.ptr, len, true) == XML_STATUS_OK;
    enum XML_Error code = XML_GetErrorCode(walk->parser);
    if (walk->text.failed || code == XML_ERROR_NO_MEMORY)
        return err_no_memory(err);
    return parsed || err_set(err, ERR_INVALID, "malformed XML: %s", XML_ErrorString(code));
}

bool xml_visit(struct bytes document, xml_visitor *visit, void *context, struct err *err) {
    struct walk walk = {.parser = XML_ParserCreate(NULL), .visit = visit, .context = context};
    if (!walk.parser)
        return err_no_memory(err);
    bool ok = parse(&walk, document, err);
    XML_ParserFree(walk.parser);
    text_free(&walk.text);
    return ok;
}
