/* Text as editors and spreadsheets save it. Every file that people write is read through here. */
#pragma once

#include "base/text.h"

/* Sets `*utf8` to `saved` without its byte order mark, or to its conversion from UTF-16, which is
 * kept in `storage`. Other bytes are left as they are. */
bool saved_text_decode(struct bytes saved, struct text *storage, struct bytes *utf8,
                       struct err *err);

/* Takes the next line from `*rest`, without its LF, CRLF or lone CR. False at the end. */
bool saved_text_line(struct bytes *rest, struct bytes *line);

/* Appends the file at `path`, or standard input for "-", as it is. Refuses more than `limit`. */
bool read_whole_file(const char *path, uint64_t limit, struct text *out, struct err *err);
