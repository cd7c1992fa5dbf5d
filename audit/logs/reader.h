/* Records from ledgers and stores' logs, plain or compressed, one source after another. It is fed
 * bytes and does no I/O. Start it zeroed but for the sink and its context. */
#pragma once

#include "audit/logs/csv_log.h"
#include "audit/logs/lines.h"
#include "seek/codec/unpack.h"

/* One kind of trouble that was passed over. */
struct skipped {
    uint64_t count;
    struct err first; /* Names the source and the line. */
};

struct log_reader {
    bool (*sink)(void *context, struct log_record *, struct err *);
    void *context;

    uint64_t records;
    uint64_t other_entries; /* Those that were understood, and are no requests to a store. */
    struct skipped bad_lines;
    struct skipped torn_ends; /* Sources that stop within a line or a compressed frame. */

    const char *name;
    struct unpacker *unpacker;
    struct line_splitter lines;
    struct csv_log csv;
    struct text open_row; /* The first lines of a CSV row that has several. */
    uint64_t open_row_number;
    bool is_torn;
    struct record_scratch scratch;
};

/* `name` is for messages, and is borrowed until the source ends. */
void log_reader_begin(struct log_reader *reader, const char *name);

/* A source's first chunk holds at least four bytes, unless it has fewer. */
bool log_reader_feed(struct log_reader *reader, struct bytes chunk, struct err *err);
bool log_reader_end(struct log_reader *reader, struct err *err);

void log_reader_free(struct log_reader *reader);
