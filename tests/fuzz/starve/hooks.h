/* The linker puts these between parts of the server: its pauses are cut short, its log is dropped,
 * and its budget is read as it stops. */
#pragma once

#include <stdint.h>

/* What the last server to stop had taken from its budget and not given back, with its cache still
 * full or after that was emptied. */
int64_t charged_at_stop(void);
