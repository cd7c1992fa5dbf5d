#include "base/multipart.h"

#include <inttypes.h>

void multipart_part_head(struct text *out, const char *boundary, const char *content_type,
                         struct range range, uint64_t object_size) {
    text_printf(out,
                "--%s\r\nContent-Type: %s\r\n"
                "Content-Range: bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64 "\r\n\r\n",
                boundary, content_type, range.start, range.end - 1, object_size);
}

void multipart_end(struct text *out, const char *boundary) {
    text_printf(out, "--%s--\r\n", boundary);
}
