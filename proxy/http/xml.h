/* Reads and writes the small XML documents of S3. */
#pragma once

#include "base/text.h"

#define XML_DECLARATION "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"

/* Appends <name>value</name>. */
void xml_put(struct text *out, const char *name, struct bytes value);

struct xml_element {
    const char *parent; /* "" for the root. */
    const char *name;
    struct bytes text; /* What follows its last child; a NUL follows it. */
    size_t start, end; /* Its place in the document, tags included. */
};

typedef void xml_visitor(void *context, const struct xml_element *element);

/* Visits each element as it closes. A malformed document is ERR_INVALID. */
bool xml_visit(struct bytes document, xml_visitor *visit, void *context, struct err *err);
