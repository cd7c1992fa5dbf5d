/* zstd content encoding of an answer, part by part. Start it zeroed. */
#pragma once

#include "base/text.h"

struct encoder {
    struct ZSTD_CCtx_s *context; /* NULL while the answer goes as it is. */
};

bool accepts_zstd(const char *accept_encoding);

/* Encodes the first part in place, if that pays. Otherwise it and all later parts stay as is. */
void encoder_begin(struct encoder *encoder, struct text *part, bool is_last);

bool encoder_continue(struct encoder *encoder, struct text *part, bool is_last, struct err *err);

void encoder_free(struct encoder *encoder); /* Leaves it zeroed. */
