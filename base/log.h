/* Lines for the operator, on standard error. */
#pragma once

#include <stdbool.h>

#include "base/util.h"

/* Writes "keyhole: ...\n" in one piece, with control characters escaped. Any thread may call it. */
PRINTF_LIKE(1) void log_line(const char *format, ...);

/* True at most once an `interval`, for a line that every request could cause. */
bool log_is_due(_Atomic uint64_t *quiet_until, uint64_t interval);
