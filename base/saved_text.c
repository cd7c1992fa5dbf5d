#include "base/saved_text.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <unistd.h>

#include "base/units.h"

enum { UNIT = 2 }; /* Of UTF-16, and the length of its mark. */

static bool is_marked_utf16(struct bytes saved) {
    return bytes_starts_with(saved, BYTES("\xff\xfe")) ||
           bytes_starts_with(saved, BYTES("\xfe\xff"));
}

static bool convert_utf16(struct bytes saved, struct text *out, struct err *err) {
    /* A unit of two bytes becomes at most three. */
    size_t room_left = saved.len / 2 * 3, saved_left = saved.len;
    char *room = (char *)text_room(out, room_left);
    if (!room)
        return text_ok(out, err);
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return err_set(err, ERR_SYSTEM, "cannot convert UTF-16 here: save the text as UTF-8");
    char *from = (char *)saved.ptr, *to = room;
    bool ok = iconv(converter, &from, &saved_left, &to, &room_left) != (size_t)-1;
    iconv_close(converter);
    out->len += (size_t)(to - room);
    return ok || err_set(err, ERR_INVALID, "the text is marked as UTF-16 but breaks at byte %zu",
                         saved.len - saved_left);
}

bool saved_text_decode(struct bytes saved, struct text *storage, struct bytes *utf8,
                       struct err *err) {
    if (is_marked_utf16(saved)) {
        if (!convert_utf16(saved, storage, err))
            return false;
        saved = text_bytes(storage);
    }
    while (bytes_strip(&saved, BYTES("\xef\xbb\xbf")))
        continue;
    *utf8 = saved;
    return true;
}

/* UTF-16 is converted as far as the last whole character, and the rest kept behind the mark. */
bool text_decoder_feed(struct text_decoder *decoder, struct bytes chunk, struct bytes *utf8,
                       struct err *err) {
    struct text *held = &decoder->utf16;
    bool is_utf16 = decoder->is_begun ? held->len > 0 : is_marked_utf16(chunk);
    decoder->is_begun |= chunk.len > 0;
    *utf8 = chunk;
    if (!is_utf16)
        return true;
    text_put(held, chunk);
    if (!text_ok(held, err))
        return false;
    size_t whole = held->len - held->len % UNIT;
    bool is_little_endian = held->ptr[0] == 0xff;
    if ((held->ptr[whole - UNIT + is_little_endian] & 0xfc) == 0xd8)
        whole -= UNIT; /* The first of a surrogate pair. */

    decoder->converted.len = 0;
    if (!convert_utf16(bytes_of(held->ptr, whole), &decoder->converted, err))
        return false;
    *utf8 = text_bytes(&decoder->converted);
    memmove(held->ptr + UNIT, held->ptr + whole, held->len - whole);
    held->len -= whole - UNIT;
    return true;
}

bool text_decoder_is_whole(const struct text_decoder *decoder) {
    return decoder->utf16.len <= UNIT;
}

void text_decoder_free(struct text_decoder *decoder) {
    text_free(&decoder->utf16);
    text_free(&decoder->converted);
}

bool saved_text_line(struct bytes *rest, struct bytes *line) {
    if (rest->len == 0)
        return false;
    size_t len = 0;
    while (len < rest->len && rest->ptr[len] != '\n' && rest->ptr[len] != '\r')
        len++;
    *line = bytes_head(*rest, len);
    *rest = bytes_skip(*rest, len);
    bytes_strip(rest, BYTES("\r"));
    bytes_strip(rest, BYTES("\n"));
    return true;
}

static bool read_all(int fd, const char *path, uint64_t limit, struct text *out, struct err *err) {
    enum { CHUNK = 64 * 1024 };
    for (uint64_t total = 0; total <= limit;) {
        uint8_t *room = text_room(out, CHUNK);
        if (!room)
            return text_ok(out, err);
        ssize_t n = read(fd, room, CHUNK);
        if (n == 0)
            return true;
        if (n < 0 && errno != EINTR)
            return err_set(err, ERR_SYSTEM, "cannot read %s: %m", path);
        if (n > 0) {
            out->len += (size_t)n;
            total += (uint64_t)n;
        }
    }
    return err_set(err, ERR_LIMIT, "%s is over the limit of %s", path, human_size(limit).text);
}

bool read_whole_file(const char *path, uint64_t limit, struct text *out, struct err *err) {
    if (strcmp(path, "-") == 0)
        return read_all(STDIN_FILENO, "standard input", limit, out, err);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return err_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_SYSTEM, "cannot open %s: %m",
                       path);
    bool ok = read_all(fd, path, limit, out, err);
    close(fd);
    return ok;
}
