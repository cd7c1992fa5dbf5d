/* Makes allocations fail, on every thread but the one that asks for it. The linker sends our own
 * calls here; what a library allocates by itself is out of reach. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum fault_span { FAIL_ONCE, FAIL_FROM_THEN_ON };

/* Fails the `nth` allocation from now, counting from 1. */
void faults_begin(uint64_t nth, enum fault_span span);

/* The call that failed first, as an offset for addr2line, or 0 if there were too few. */
uintptr_t faults_end(void);
