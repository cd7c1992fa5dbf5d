#include "meter/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"

enum {
    MOST_QUEUED = 16 * MIB,  /* Bytes. As much again may be on its way to the file. */
    FULL_BATCH = 1 * MIB,    /* Lines gather until there is this much, */
    GATHERING_MS = 100,      /* or for this long, since waking the writer costs more than a line. */
    COMPLAINT_PERIOD_S = 60, /* A full disk must not flood the log, which may be on it. */
    PIPE_WAIT_MS = 1000,
};

/* A file or pipe that only ever gains whole lines, even when the disk fills. Only the writer thread
 * uses it, with SIGPIPE and SIGXFSZ blocked. */
struct line_file {
    int fd;
    bool is_regular;
    bool has_been_written;
    struct text unwritten; /* The rest of a line whose start could not be taken back. */
};

static bool line_file_open(struct line_file *file, const char *path, struct err *err) {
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

static void line_file_close(struct line_file *file) {
    close(file->fd);
    text_free(&file->unwritten);
}

/* The length of the whole lines that start `text`. */
static size_t whole_lines(struct bytes text) {
    const uint8_t *newline = text.ptr ? memrchr(text.ptr, '\n', text.len) : NULL;
    return newline ? (size_t)(newline - text.ptr) + 1 : 0;
}

/* Up to PIPE_BUF bytes go into a ready pipe without blocking, and in one piece among the writes
 * of others. */
static ssize_t write_to_pipe(int fd, struct bytes text) {
    int ready = poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, PIPE_WAIT_MS);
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

/* A crash may have cut the file's last line short. Without a newline there, our first line would
 * become part of it. */
static void end_inherited_line(struct line_file *file) {
    off_t size = file->is_regular ? lseek(file->fd, 0, SEEK_END) : 0;
    char last;
    if (size > 0 && pread(file->fd, &last, 1, size - 1) == 1 && last != '\n')
        text_putc(&file->unwritten, '\n');
}

static bool finish_open_line(struct line_file *file) {
    size_t written = write_most(file, text_bytes(&file->unwritten));
    file->unwritten.len -= written;
    if (written > 0)
        memmove(file->unwritten.ptr, file->unwritten.ptr + written, file->unwritten.len);
    return file->unwritten.len == 0;
}

/* Removes our last `size` bytes, unless someone else has written after them. */
static bool take_back(const struct line_file *file, size_t size) {
    struct stat status;
    off_t end = file->is_regular ? lseek(file->fd, 0, SEEK_CUR) : -1;
    return end >= 0 && fstat(file->fd, &status) == 0 && status.st_size == end &&
           ftruncate(file->fd, end - (off_t)size) == 0 && lseek(file->fd, 0, SEEK_END) >= 0;
}

/* Removes what it writes from the front of `*lines`. It is false, with `errno` set, if any are
 * left; EAGAIN means that a pipe's reader took nothing for PIPE_WAIT_MS. */
static bool line_file_write(struct line_file *file, struct bytes *lines) {
    if (!file->has_been_written)
        end_inherited_line(file);
    file->has_been_written = true;
    if (!finish_open_line(file))
        return false;
    size_t written = write_most(file, *lines);
    int cause = errno;
    size_t whole = whole_lines(bytes_head(*lines, written));
    *lines = bytes_skip(*lines, whole);
    if (written > whole && !take_back(file, written - whole)) {
        text_put(&file->unwritten, bytes_skip(bytes_split(lines, '\n'), written - whole));
        text_putc(&file->unwritten, '\n');
    }
    errno = cause;
    return lines->len == 0;
}

struct ledger {
    char *path;
    pthread_t writer;

    pthread_mutex_t lock; /* Guards the fields down to `closing`. */
    pthread_cond_t has_work;
    struct text queued;
    uint64_t queued_lines;
    struct ledger_counts counts;
    bool must_reopen, closing;

    /* Only the writer thread touches these. */
    struct line_file file;
    struct text batch;
    uint64_t dropped_at_complaint, next_complaint;
};

void ledger_append(struct ledger *ledger, struct bytes line) {
    pthread_mutex_lock(&ledger->lock);
    size_t before = ledger->queued.len;
    if (before + line.len <= MOST_QUEUED)
        line_buffer_put(&ledger->queued, line);
    size_t after = ledger->queued.len;
    bool is_queued = after > before;
    ++*(is_queued ? &ledger->queued_lines : &ledger->counts.dropped);
    pthread_mutex_unlock(&ledger->lock);
    if (is_queued && (before == 0 || (before < FULL_BATCH && after >= FULL_BATCH)))
        pthread_cond_signal(&ledger->has_work);
}

struct ledger_counts ledger_counts(struct ledger *ledger) {
    pthread_mutex_lock(&ledger->lock);
    struct ledger_counts counts = ledger->counts;
    pthread_mutex_unlock(&ledger->lock);
    return counts;
}

static bool is_closing(struct ledger *ledger) {
    pthread_mutex_lock(&ledger->lock);
    bool closing = ledger->closing;
    pthread_mutex_unlock(&ledger->lock);
    return closing;
}

static bool is_urgent(const struct ledger *ledger) {
    return ledger->queued.len >= FULL_BATCH || ledger->must_reopen || ledger->closing;
}

/* With the lock held. */
static void wait_for_batch(struct ledger *ledger) {
    while (ledger->queued.len == 0 && !is_urgent(ledger))
        pthread_cond_wait(&ledger->has_work, &ledger->lock);
    uint64_t due = clock_monotonic() + GATHERING_MS * MILLISECOND;
    struct timespec until = {(time_t)(due / SECOND), (long)(due % SECOND)};
    while (!is_urgent(ledger) &&
           pthread_cond_timedwait(&ledger->has_work, &ledger->lock, &until) == 0)
        continue;
}

/* Only the writer does this, so once the new file exists no line goes to the old one. */
static void reopen_file(struct ledger *ledger) {
    struct line_file file;
    struct err err = {0};
    if (!line_file_open(&file, ledger->path, &err)) {
        log_line("ledger: %s; the old file stays in use", err.msg);
        return;
    }
    line_file_close(&ledger->file);
    ledger->file = file;
}

static void complain(struct ledger *ledger, uint64_t dropped, const char *cause) {
    uint64_t now = clock_monotonic();
    if (dropped == ledger->dropped_at_complaint || now < ledger->next_complaint)
        return;
    log_line("ledger %s: %s; records are being dropped (%" PRIu64 " so far), reads go on",
             ledger->path, cause, dropped);
    ledger->dropped_at_complaint = dropped;
    ledger->next_complaint = now + COMPLAINT_PERIOD_S * SECOND;
}

static void write_batch(struct ledger *ledger, uint64_t lines) {
    char message[128];
    const char *cause = "it is written more slowly than requests arrive";
    struct bytes rest = text_bytes(&ledger->batch);
    while (!line_file_write(&ledger->file, &rest)) {
        if (errno != EAGAIN) {
            cause = strerror_r(errno, message, sizeof message);
            break;
        }
        if (is_closing(ledger))
            break;
        complain(ledger, ledger_counts(ledger).dropped, cause);
    }
    uint64_t lost = 0;
    for (; rest.len; lost++)
        bytes_split(&rest, '\n');

    pthread_mutex_lock(&ledger->lock);
    ledger->counts.written += lines - lost;
    uint64_t dropped = ledger->counts.dropped += lost;
    pthread_mutex_unlock(&ledger->lock);
    complain(ledger, dropped, cause);
}

static void *run_writer(void *argument) {
    struct ledger *ledger = argument;
    for (bool closing = false; !closing;) {
        pthread_mutex_lock(&ledger->lock);
        wait_for_batch(ledger);
        struct text spare = ledger->batch;
        ledger->batch = ledger->queued;
        ledger->queued = spare;
        uint64_t lines = ledger->queued_lines;
        bool reopens = ledger->must_reopen;
        closing = ledger->closing;
        ledger->queued.len = ledger->queued_lines = 0;
        ledger->must_reopen = false;
        pthread_mutex_unlock(&ledger->lock);

        write_batch(ledger, lines);
        if (reopens)
            reopen_file(ledger);
    }
    return NULL;
}

static void ledger_free(struct ledger *ledger) {
    pthread_cond_destroy(&ledger->has_work);
    text_free(&ledger->queued);
    text_free(&ledger->batch);
    free(ledger->path);
    free(ledger);
}

static void init_monotonic(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

struct ledger *ledger_open(const char *path, struct err *err) {
    struct ledger *ledger = malloc(sizeof *ledger);
    if (!ledger) {
        (void)err_no_memory(err);
        return NULL;
    }
    *ledger = (struct ledger){.path = strdup(path), .lock = PTHREAD_MUTEX_INITIALIZER};
    init_monotonic(&ledger->has_work);
    if ((ledger->path || err_no_memory(err)) && line_file_open(&ledger->file, path, err)) {
        if (thread_start(&ledger->writer, "keyhole-ledger", run_writer, ledger, err))
            return ledger;
        line_file_close(&ledger->file);
    }
    err_add_context(err, "ledger");
    ledger_free(ledger);
    return NULL;
}

void ledger_reopen(struct ledger *ledger) {
    if (strcmp(ledger->path, "-") == 0)
        return;
    pthread_mutex_lock(&ledger->lock);
    ledger->must_reopen = true;
    pthread_mutex_unlock(&ledger->lock);
    pthread_cond_signal(&ledger->has_work);
}

void ledger_close(struct ledger *ledger) {
    if (!ledger)
        return;
    pthread_mutex_lock(&ledger->lock);
    ledger->closing = true;
    pthread_mutex_unlock(&ledger->lock);
    pthread_cond_signal(&ledger->has_work);
    pthread_join(ledger->writer, NULL);
    if (ledger->counts.dropped > 0)
        log_line("ledger %s is incomplete: %" PRIu64 " of %" PRIu64 " records were dropped",
                 ledger->path, ledger->counts.dropped,
                 ledger->counts.dropped + ledger->counts.written);
    line_file_close(&ledger->file);
    ledger_free(ledger);
}
