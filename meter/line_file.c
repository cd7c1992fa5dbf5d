#include "meter/line_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATIENCE_MS = 1000 };

bool line_file_open(struct line_file *file, const char *path, struct err *err) {
    const int flags = O_RDWR | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC;
    int fd =
        strcmp(path, "-") == 0 ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, flags, 0644);
    if (fd < 0)
        return err_set(err, ERR_SYSTEM, "cannot open %s: %m", path);
    struct stat status;
    *file = (struct line_file){.fd = fd};
    file->is_regular = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    return true;
}

void line_file_close(struct line_file *file) {
    close(file->fd);
    text_free(&file->owed);
}

/* The length of the whole lines that start `text`. */
static size_t whole_lines(struct bytes text) {
    const uint8_t *newline = text.ptr ? memrchr(text.ptr, '\n', text.len) : NULL;
    return newline ? (size_t)(newline - text.ptr) + 1 : 0;
}

/* Up to PIPE_BUF bytes go into a ready pipe without blocking, and in one piece among the writes
 * of others. */
static ssize_t write_to_pipe(int fd, struct bytes text) {
    int ready = poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, PATIENCE_MS);
    if (ready == 0)
        errno = EAGAIN;
    if (ready <= 0)
        return -1;
    struct bytes piece = bytes_head(text, PIPE_BUF);
    size_t whole = whole_lines(piece);
    return write(fd, piece.ptr, whole ? whole : piece.len);
}

static size_t write_most(const struct line_file *file, struct bytes text) {
    struct bytes rest = text;
    while (rest.len) {
        ssize_t n =
            file->is_regular ? write(file->fd, rest.ptr, rest.len) : write_to_pipe(file->fd, rest);
        if (n > 0)
            rest = bytes_skip(rest, (size_t)n);
        else if (n == 0 || errno != EINTR)
            break;
    }
    return text.len - rest.len;
}

/* A crash may have cut the last line short. It must not swallow the next. */
static void end_inherited_line(struct line_file *file) {
    off_t size = file->is_regular ? lseek(file->fd, 0, SEEK_END) : 0;
    char last;
    if (size > 0 && pread(file->fd, &last, 1, size - 1) == 1 && last != '\n')
        text_putc(&file->owed, '\n');
}

static bool pay_what_is_owed(struct line_file *file) {
    size_t paid = write_most(file, text_bytes(&file->owed));
    file->owed.len -= paid;
    if (paid > 0)
        memmove(file->owed.ptr, file->owed.ptr + paid, file->owed.len);
    return file->owed.len == 0;
}

/* Removes our last `size` bytes, unless someone else has written after them. */
static bool take_back(const struct line_file *file, size_t size) {
    struct stat status;
    off_t end = file->is_regular ? lseek(file->fd, 0, SEEK_CUR) : -1;
    return end >= 0 && fstat(file->fd, &status) == 0 && status.st_size == end &&
           ftruncate(file->fd, end - (off_t)size) == 0 && lseek(file->fd, 0, SEEK_END) >= 0;
}

bool line_file_write(struct line_file *file, struct bytes *lines) {
    if (!file->is_begun)
        end_inherited_line(file);
    file->is_begun = true;
    if (!pay_what_is_owed(file))
        return false;
    size_t written = write_most(file, *lines);
    int cause = errno;
    size_t whole = whole_lines(bytes_head(*lines, written));
    *lines = bytes_skip(*lines, whole);
    if (written > whole && !take_back(file, written - whole)) {
        text_put(&file->owed, bytes_skip(bytes_split(lines, '\n'), written - whole));
        text_putc(&file->owed, '\n');
    }
    errno = cause;
    return lines->len == 0;
}
