/* Text as editors and spreadsheets save it. Every file that people write is read through here. */
#pragma once

#include "base/text.h"

/* Sets `*utf8` to `saved` without its byte order mark, or to its conversion from UTF-16, which is
 * kept in `storage`. Other bytes are left as they are. */
bool saved_text_decode(struct bytes saved, struct text *storage, struct bytes *utf8,
                       struct err *err);

/* The same for a stream, except that a UTF-8 mark stays. Start it zeroed. */
struct text_decoder {
    bool is_begun;
    struct text utf16; /* If that is the encoding: its mark, then what is still to convert. */
    struct text converted;
};

/* The first chunk that is not empty must hold a whole mark, if there is one. `*utf8` is valid until
 * the next call, and no longer than the chunk is. */
bool text_decoder_feed(struct text_decoder *decoder, struct bytes chunk, struct bytes *utf8,
                       struct err *err);
bool text_decoder_is_whole(const struct text_decoder *decoder); /* Whether it may end here. */
void text_decoder_free(struct text_decoder *decoder);

/* Takes the next line from `*rest`, without its LF, CRLF or lone CR. False at the end. */
bool saved_text_line(struct bytes *rest, struct bytes *line);

/* Appends the file at `path`, or standard input for "-", as it is. Refuses more than `limit`. */
bool read_whole_file(const char *path, uint64_t limit, struct text *out, struct err *err);
