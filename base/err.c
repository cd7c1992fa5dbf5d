#include "base/err.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void err_record(struct err *err, enum err_kind kind, const char *format, ...) {
    if (err->kind != ERR_NONE)
        return;
    err->kind = kind;
    va_list args;
    va_start(args, format);
    vsnprintf(err->msg, sizeof err->msg, format, args);
    va_end(args);
}

void err_record_s3(struct err *err, enum err_kind kind, unsigned status, const char *code,
                   const char *format, ...) {
    if (err->kind != ERR_NONE)
        return;
    err->kind = kind;
    err->status = status;
    snprintf(err->code, sizeof err->code, "%s", code);
    va_list args;
    va_start(args, format);
    vsnprintf(err->msg, sizeof err->msg, format, args);
    va_end(args);
}

void err_add_context(struct err *err, const char *format, ...) {
    char context[sizeof err->msg / 2];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);

    char cause[sizeof err->msg];
    memcpy(cause, err->msg, sizeof cause);
    snprintf(err->msg, sizeof err->msg, "%s: %s", context, cause);
}
