/* The fixed-size end of an HFile, which says where everything else is. */
#pragma once

#include "seek/hfile/envelope.h"

struct trailer {
    unsigned major, minor;
    struct wrapping wrapping;
    uint64_t file_info_offset;
    uint64_t load_on_open_offset; /* The root index, the meta index and the file info start here, */
    uint64_t offset;              /* and end where the trailer starts. */
    uint64_t root_count, meta_count, cell_count;
    unsigned index_levels;
    bool claims_byte_order; /* By the comparator that it names. */
    bool is_native;         /* Written by Hudi's own writer, not by HBase's. */
};

/* `tail` is the end of a file of `file_size` bytes: all of it, or at least TRAILER_SIZE. */
bool trailer_parse(struct bytes tail, uint64_t file_size, struct trailer *trailer, struct err *err);

/* What a trailer also states, though no lookup needs it. */
struct trailer_extras {
    uint64_t index_size, blocks_size; /* Before compression. */
    uint64_t last_data_offset;        /* UINT64_MAX if there is no data block. */
};

/* Appends the codec, offsets and counts of `trailer`, as HBase writes version 3.3. */
void trailer_write(const struct trailer *trailer, const struct trailer_extras *extras,
                   struct text *out);
