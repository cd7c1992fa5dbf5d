/* A table's small structured files, JSON or Avro, as one kind of tree. */
#pragma once

#include <jansson.h>

#include "base/budget.h"
#include "base/bytes.h"

struct document {
    json_t *root; /* NULL for an empty file. Jansson's getters all accept NULL. */
    struct budget *budget;
    uint64_t charged;
};

/* Free the document after a failure too. */
bool document_parse(struct document *document, struct bytes file, struct budget *budget,
                    struct err *err);
void document_free(struct document *document);

/* Empty unless it is a string. */
static inline struct bytes document_string(const json_t *value) {
    return bytes_of(json_string_value(value), json_string_length(value));
}

static inline struct bytes document_member(const json_t *object, const char *name) {
    return document_string(json_object_get(object, name));
}
