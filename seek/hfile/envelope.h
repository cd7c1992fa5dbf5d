/* What wraps every block of an HFile: a header, compression and checksums. */
#pragma once

#include "base/shared.h"
#include "seek/codec/codec.h"

/* How one file's blocks are wrapped. */
struct wrapping {
    enum codec codec;
    bool has_checksums; /* False only in version 2.0, whose headers are shorter. */
};

struct envelope {
    struct bytes whole;   /* The header, the payload and the checksums. */
    struct bytes payload; /* Still compressed. */
    size_t plain_size;    /* Within MAX_BLOCK_SIZE. */
};

/* Checks the magic, header and checksums of the block that `stored` starts with. */
bool envelope_open(struct wrapping wrapping, struct bytes stored, const char *magic,
                   struct envelope *envelope, struct err *err);

/* The same for a block that must fill `stored`, as an index entry promises. */
bool envelope_open_exactly(struct wrapping wrapping, struct bytes stored, const char *magic,
                           struct envelope *envelope, struct err *err);

/* Appends a block with CRC-32C checksums. `previous` is the offset of the last block that had this
 * magic, or UINT64_MAX. */
bool envelope_write(struct text *out, enum codec codec, const char *magic, uint64_t previous,
                    struct bytes plain, struct err *err);
