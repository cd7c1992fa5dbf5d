#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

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
