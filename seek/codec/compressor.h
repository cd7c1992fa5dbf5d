/* The compression libraries behind one signature, without any framing. */
#pragma once

#include "base/bytes.h"

enum outcome { OUTCOME_DONE, OUTCOME_FAILED, OUTCOME_NO_MEMORY };

/* Transforms all of `in`. `*size` is the room at `out`, and then how much of it was used.
 * Both sizes are below 2 GiB. */
typedef enum outcome transform(struct bytes in, uint8_t *out, size_t *size);

struct compressor {
    transform *encode;
    transform *decode;
};

extern const struct compressor copy_compressor, gzip_compressor, zstd_compressor, snappy_compressor,
    lz4_compressor, bzip2_compressor;
