/* Writes an HFile front to back, laid out as HBase 2.4 does it for Hudi (version 3.3, CRC-32C).
 * It holds one block, the index above the leaves, and the bloom filter. One thread at a time. */
#pragma once

#include "seek/codec/codec.h"

/* Receives the file's bytes in order. They are valid only during the call. */
struct sink {
    bool (*write)(void *context, struct bytes bytes, struct err *err);
    void *context;
};

struct sink sink_to_text(struct text *text); /* Appends. */

struct hfile_options {
    enum codec codec;
    uint64_t block_size;       /* A data block ends once it holds this much, before compression. */
    uint64_t index_block_size; /* Likewise for the index. */
    unsigned index_levels;     /* 1 to 8. 0: as many as `index_block_size` calls for. */
    bool bloom_filter;         /* Hudi's, with minRecordKey and maxRecordKey. */
    bool whole_index_keys;     /* Index blocks by their first keys, not by shortened separators. */
    bool split_duplicates;     /* Let equal keys span blocks, which Hudi's readers do not expect. */
    struct bytes schema;       /* Avro, as JSON. Empty for none. */
    struct budget *budget;     /* May be NULL. */
};

/* Hudi's defaults: GZ, 1 MiB data blocks, 128 KiB index blocks. No bloom filter or schema. */
struct hfile_options hfile_options_default(void);

struct hfile_writer;

/* Copies `options`, but borrows what they point to until hfile_writer_finish(). */
struct hfile_writer *hfile_writer_new(const struct hfile_options *options, struct sink sink,
                                      struct err *err);

/* Keys come in ascending byte order, and may repeat. After a failure, only free the writer. */
bool hfile_writer_add(struct hfile_writer *writer, struct bytes key, struct bytes value,
                      struct err *err);

/* Writes the rest of the file. */
bool hfile_writer_finish(struct hfile_writer *writer, struct err *err);

uint64_t hfile_writer_size(const struct hfile_writer *writer); /* Given to the sink so far. */
void hfile_writer_free(struct hfile_writer *writer);           /* Accepts NULL. */
