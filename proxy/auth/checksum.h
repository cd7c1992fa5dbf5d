/* The checksums that S3 clients put after a body, computed as it streams. */
#pragma once

#include "base/text.h"

struct checksum; /* One thread at a time. */

/* `header` is a name such as x-amz-checksum-crc32. */
struct checksum *checksum_new(struct bytes header, struct err *err);
void checksum_free(struct checksum *checksum); /* Accepts NULL. */

bool checksum_add(struct checksum *checksum, struct bytes content, struct err *err);
bool checksum_finish(struct checksum *checksum, struct err *err);

const char *checksum_header(const struct checksum *checksum);
const char *checksum_value(const struct checksum *checksum);   /* In Base64, once finished. */
size_t checksum_value_length(const struct checksum *checksum); /* Known from the start. */
