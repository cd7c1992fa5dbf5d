/* Errors as S3 writes them, in both directions. */
#pragma once

#include "base/text.h"

unsigned s3_error_status(const struct err *err);
void s3_error_write(struct text *out, const struct err *err, struct bytes resource,
                    const char *request_id);

struct s3_error {
    char code[48];
    char message[256];
    char region[32]; /* Where the bucket is, if the body says. */
};

/* What the body lacks, as a HEAD's does, is made up from the status. */
struct s3_error s3_error_read(unsigned status, struct bytes body);
