/* Lines for the operator, on standard error. */
#pragma once

#include "base/util.h"

/* Writes "keyhole: ...\n" in one piece, with control characters escaped. Any thread may call it. */
PRINTF_LIKE(1) void log_line(const char *format, ...);
