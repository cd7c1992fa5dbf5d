/* The compression of HFile blocks, in the framings that Hadoop and HBase write. Any thread. */
#pragma once

#include "base/text.h"

/* The values are the ids in an HFile's trailer. */
enum codec {
    CODEC_LZO,
    CODEC_GZ,
    CODEC_NONE,
    CODEC_SNAPPY,
    CODEC_LZ4,
    CODEC_BZIP2,
    CODEC_ZSTD,
    CODEC_LZMA,
    CODEC_BROTLI,
};

/* Both accept only codecs that we read and write, and name any other in the error. */
bool codec_from_id(uint64_t id, enum codec *codec, struct err *err);
bool codec_from_name(struct bytes name, enum codec *codec, struct err *err); /* Any letter case. */

const char *codec_name(enum codec codec); /* As HBase spells it: GZ, NONE, ZSTD. */

/* Fills exactly `plain_size` bytes. A payload that holds more or fewer is corrupt. */
bool codec_decode(enum codec codec, struct bytes stored, uint8_t *plain, size_t plain_size,
                  struct err *err);

/* Appends to `out`. The same input gives the same output. */
bool codec_encode(enum codec codec, struct bytes plain, struct text *out, struct err *err);
