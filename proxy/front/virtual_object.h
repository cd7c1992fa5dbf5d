/* A whole answer, served as if it were a stored object. Start it zeroed. */
#pragma once

#include "proxy/front/object_response.h"

struct virtual_object {
    struct version *version; /* Its owner may add headers to it. */
    struct extents content;
    struct parts parts;
};

/* Hashes the content, so call it where that may take a while. Borrows `content`. */
bool virtual_object_init(struct virtual_object *object, struct bytes content,
                         const char *content_type, time_t modified, struct err *err);

/* If the body is streamed, the handler's `read` takes it from `parts` and `content`. */
void virtual_object_respond(struct virtual_object *object, struct request *request);

void virtual_object_free(struct virtual_object *object);
