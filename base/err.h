/* An error has a kind for the program and a message for the operator. Start it zeroed; there is
 * nothing to free. Functions that can fail return false or NULL and fill in their last argument. */
#pragma once

#include <stdbool.h>

#include "base/util.h"

enum err_kind {
    ERR_NONE,
    ERR_INVALID,     /* The request or an argument is wrong. */
    ERR_LIMIT,       /* A documented limit was passed. */
    ERR_NOT_HFILE,   /* The object is something else. */
    ERR_CORRUPT,     /* The object is damaged. */
    ERR_UNSUPPORTED, /* The object is sound, in a form that we do not read. */
    ERR_STALE_INDEX, /* An index lags its table. */
    ERR_DENIED,      /* Not authorised, by us or by the origin. */
    ERR_NOT_FOUND,   /* No such bucket, object or file. */
    ERR_REFUSED,     /* Another final refusal: see `status` and `code`. */
    ERR_CHANGED,     /* The object changed while it was read; starting again may succeed. */
    ERR_MEMORY,      /* The budget or the system has no memory to give. */
    ERR_ORIGIN,      /* The origin failed, and retries ran out. */
    ERR_TIMEOUT,     /* The origin was too slow, and retries ran out. */
    ERR_CANCELLED,   /* Nobody wants the answer any more. */
    ERR_WOULD_BLOCK, /* Not possible on an event loop; start again on a worker. */
    ERR_SYSTEM,      /* A local file, socket or thread failed. */
};

struct err {
    enum err_kind kind;
    unsigned status; /* With `code`, an S3 error that overrides the kind's own. Usually 0. */
    char code[48];
    unsigned retry_after;   /* The seconds that the origin asked clients to wait, or 0. */
    bool concerns_operator; /* Worth a line in the log, though its status is under 500. */
    bool is_delete_marker;  /* The origin said so with its 404. */
    char msg[400];
};

/* These keep the first cause, since later failures are usually its consequences. They return
 * false so that a caller can end with `return err_set(...)`. Quote untrusted text with quoted(). */
#define err_set(err, ...) (err_record((err), __VA_ARGS__), false)
#define err_set_s3(err, ...) (err_record_s3((err), __VA_ARGS__), false)
#define err_no_memory(err) err_set((err), ERR_MEMORY, "out of memory")

/* Puts "context: " before the message of an error that is already set. */
#define err_wrap(err, ...) (err_add_context((err), __VA_ARGS__), false)

/* The macros above exist so that compilers and analysers can see the `false`. */
PRINTF_LIKE(3) void err_record(struct err *err, enum err_kind kind, const char *format, ...);
PRINTF_LIKE(5)
void err_record_s3(struct err *err, enum err_kind kind, unsigned status, const char *code,
                   const char *format, ...);
PRINTF_LIKE(2) void err_add_context(struct err *err, const char *format, ...);

static inline void err_clear(struct err *err) {
    err->kind = ERR_NONE;
    err->status = err->retry_after = 0;
    err->concerns_operator = err->is_delete_marker = false;
    err->code[0] = err->msg[0] = '\0';
}
