#include "meter/ledger.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "meter/line_file.h"

enum {
    MOST_QUEUED = 16 * MIB,  /* Bytes. As much again may be on its way to the file. */
    BATCH_PAUSE_MS = 10,     /* Lets lines gather, so that a write serves many requests. */
    COMPLAINT_PERIOD_S = 60, /* A full disk must not flood the log, which may be on it. */
};

struct ledger {
    char *path;
    pthread_t writer;

    pthread_mutex_t lock; /* Guards this group. */
    pthread_cond_t has_work;
    struct text queued;
    uint64_t queued_lines;
    struct ledger_counts counts;
    struct line_file reopened;
    bool has_reopened, closing;

    /* The writer's own. */
    struct line_file file;
    struct text batch;
    uint64_t dropped_at_complaint, next_complaint;
};

void ledger_append(struct ledger *ledger, struct bytes line) {
    pthread_mutex_lock(&ledger->lock);
    size_t before = ledger->queued.len;
    if (before + line.len <= MOST_QUEUED)
        text_put(&ledger->queued, line);
    ledger->queued.failed = false; /* A write is whole or absent, so the next may try again. */
    bool is_queued = ledger->queued.len > before;
    ++*(is_queued ? &ledger->queued_lines : &ledger->counts.dropped);
    pthread_mutex_unlock(&ledger->lock);
    if (is_queued && before == 0)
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

/* Waits for work, and swaps the queue with the empty batch. False when no more will come. */
static bool take_batch(struct ledger *ledger, uint64_t *lines) {
    pthread_mutex_lock(&ledger->lock);
    while (ledger->queued.len == 0 && !ledger->has_reopened && !ledger->closing)
        pthread_cond_wait(&ledger->has_work, &ledger->lock);
    struct text empty = ledger->batch;
    ledger->batch = ledger->queued;
    ledger->queued = empty;
    ledger->queued.len = 0;
    *lines = ledger->queued_lines;
    ledger->queued_lines = 0;

    struct line_file old = ledger->file;
    bool rotates = ledger->has_reopened, closing = ledger->closing;
    if (rotates)
        ledger->file = ledger->reopened;
    ledger->has_reopened = false;
    pthread_mutex_unlock(&ledger->lock);
    if (rotates)
        line_file_close(&old);
    return !closing;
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
    for (;;) {
        uint64_t lines;
        bool more = take_batch(ledger, &lines);
        write_batch(ledger, lines);
        if (!more)
            return NULL;
        nanosleep(&(struct timespec){.tv_nsec = BATCH_PAUSE_MS * MILLISECOND}, NULL);
    }
}

/* The writer takes no signals, so a closed pipe or a file size limit is an error like any other. */
static bool start_writer(struct ledger *ledger, struct err *err) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(&ledger->writer, NULL, run_writer, ledger);
    bool ok = errno == 0 || err_set(err, ERR_SYSTEM, "cannot start a thread: %m");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return ok;
}

static void ledger_free(struct ledger *ledger) {
    text_free(&ledger->queued);
    text_free(&ledger->batch);
    free(ledger->path);
    free(ledger);
}

struct ledger *ledger_open(const char *path, struct err *err) {
    struct ledger *ledger = malloc(sizeof *ledger);
    if (!ledger) {
        (void)err_no_memory(err);
        return NULL;
    }
    *ledger = (struct ledger){.path = strdup(path),
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .has_work = PTHREAD_COND_INITIALIZER};
    if ((ledger->path || err_no_memory(err)) && line_file_open(&ledger->file, path, err)) {
        if (start_writer(ledger, err))
            return ledger;
        line_file_close(&ledger->file);
    }
    err_add_context(err, "ledger");
    ledger_free(ledger);
    return NULL;
}

void ledger_reopen(struct ledger *ledger) {
    struct line_file file;
    struct err err = {0};
    if (strcmp(ledger->path, "-") == 0)
        return;
    if (!line_file_open(&file, ledger->path, &err)) {
        log_line("ledger: %s; the old file stays in use", err.msg);
        return;
    }
    pthread_mutex_lock(&ledger->lock);
    if (ledger->has_reopened)
        line_file_close(&ledger->reopened);
    ledger->reopened = file;
    ledger->has_reopened = true;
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
