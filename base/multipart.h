/* The framing of multipart/byteranges. Each part is its head, its bytes and MULTIPART_PART_END. */
#pragma once

#include "base/range.h"
#include "base/text.h"

#define MULTIPART_TYPE "multipart/byteranges; boundary="
#define MULTIPART_PART_END "\r\n"

void multipart_part_head(struct text *out, const char *boundary, const char *content_type,
                         struct range range, uint64_t object_size);

void multipart_end(struct text *out, const char *boundary);
