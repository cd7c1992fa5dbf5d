/* Undoes gzip or zstd as the bytes stream by, and passes anything else through. */
#pragma once

#include "base/bytes.h"
#include "base/err.h"

struct unpacker;

/* Takes the next bytes, which last for the call. */
typedef bool chunk_sink(void *context, struct bytes chunk, struct err *err);

/* `start` shows the format: the stream's first four bytes or more. Feed it like the rest. */
struct unpacker *unpacker_new(struct bytes start, chunk_sink *sink, void *context, struct err *err);
void unpacker_free(struct unpacker *unpacker); /* Accepts NULL. */

bool unpacker_feed(struct unpacker *unpacker, struct bytes chunk, struct err *err);

/* In place of that, for a caller that sets the pace and needs no sink: while there is work, a step
 * takes some of `*input` and gives up to 128 KiB, valid until the next step. */
bool unpacker_has_work(const struct unpacker *unpacker, struct bytes input);
bool unpacker_step(struct unpacker *unpacker, struct bytes *input, struct bytes *output,
                   struct err *err);

/* Whether the stream may end here. */
bool unpacker_is_whole(const struct unpacker *unpacker);
