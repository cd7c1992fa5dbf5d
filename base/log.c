#include "base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/escape.h"

void log_line(const char *format, ...) {
    char message[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    struct text line = {0};
    text_printable(&line, bytes_str(message));
    fprintf(stderr, "keyhole: %s\n", line.failed ? "out of memory" : text_str(&line));
    text_free(&line);
}

bool log_is_due(_Atomic uint64_t *quiet_until, uint64_t interval) {
    uint64_t now = clock_monotonic(), until = atomic_load(quiet_until);
    return now >= until && atomic_compare_exchange_strong(quiet_until, &until, now + interval);
}
