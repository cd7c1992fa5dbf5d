/* The constants of the HFile format that its reader and writer share, and our limits on it. */
#pragma once

#include "base/cursor.h"
#include "base/text.h"

#define MAGIC_TRAILER "TRABLK\"$"
#define MAGIC_DATA "DATABLK*"
#define MAGIC_ENCODED_DATA "DATABLKE"
#define MAGIC_META "METABLKc"
#define MAGIC_FILE_INFO "FILEINF2"
#define MAGIC_ROOT_INDEX "IDXROOT2" /* The meta index has it too. */
#define MAGIC_INTERMEDIATE_INDEX "IDXINTE2"
#define MAGIC_LEAF_INDEX "IDXLEAF2"
#define MAGIC_PROTOBUF "PBUF"

#define INFO_LAST_KEY "hfile.LASTKEY"
#define INFO_KEY_VALUE_VERSION "KEY_VALUE_VERSION"
#define INFO_SCHEMA "schema"
#define INFO_BLOOM_TYPE "bloomFilterTypeCode"
#define META_BLOOM "bloomFilter"

/* What follows the row in a key of Hudi's: no family, the latest timestamp, and the type "put". */
#define KEY_SUFFIX "\x00\x7f\xff\xff\xff\xff\xff\xff\xff\x04"

enum {
    MAGIC_SIZE = 8,
    TRAILER_SIZE = 4096,   /* In version 3, */
    TRAILER_SIZE_V2 = 212, /* and in version 2. */
    HEADER_SIZE = 33,      /* Of a block, */
    HEADER_SIZE_V2_0 = 24, /* and of one without checksum fields. */
    CELL_HEADER_SIZE = 8,  /* The lengths of a cell's key and value. */
    ROW_LENGTH_SIZE = 2,   /* Every key opens with the length of its row. */
    CHILD_SIZE = 12,       /* An index entry's offset and size. */
    MID_KEY_SIZE = 16,     /* Follows the root's entries when the index has more levels. */
    KEY_SUFFIX_SIZE = sizeof KEY_SUFFIX - 1,
};

enum checksum_type { CHECKSUM_NONE, CHECKSUM_CRC32, CHECKSUM_CRC32C };

enum trailer_field {
    TRAILER_FILE_INFO_OFFSET = 1,
    TRAILER_LOAD_ON_OPEN_OFFSET,
    TRAILER_INDEX_SIZE,
    TRAILER_PLAIN_SIZE,
    TRAILER_ROOT_COUNT,
    TRAILER_META_COUNT,
    TRAILER_CELL_COUNT,
    TRAILER_INDEX_LEVELS,
    TRAILER_FIRST_DATA_OFFSET,
    TRAILER_LAST_DATA_OFFSET,
    TRAILER_COMPARATOR,
    TRAILER_CODEC,
    TRAILER_ENCRYPTION_KEY,
};

enum { MAX_INDEX_LEVELS = 8, MAX_ROW_SIZE = INT16_MAX };
#define MAX_BLOCK_SIZE (256 * MIB)
/* Room for a largest block that did not compress, with its header and checksums. */
#define MAX_STORED_BLOCK_SIZE (MAX_BLOCK_SIZE + MAX_BLOCK_SIZE / 4)

/* The row that a key opens with. False if the key is too short to hold it. */
static inline bool key_row(struct bytes key, struct bytes *row) {
    struct cursor c = cursor_over(key);
    *row = cursor_take(&c, cursor_be16(&c));
    return !c.overrun;
}

static inline void key_write(struct text *out, struct bytes row, struct bytes suffix) {
    text_be16(out, (uint16_t)row.len);
    text_put(out, row);
    text_put(out, suffix);
}

static inline size_t common_prefix_length(struct bytes a, struct bytes b) {
    size_t length = 0;
    while (length < a.len && length < b.len && a.ptr[length] == b.ptr[length])
        length++;
    return length;
}
