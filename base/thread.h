#pragma once

#include <pthread.h>

#include "base/err.h"

/* Starts a named thread with every signal blocked, so that signals reach only the main thread, and
 * a closed socket or a limit on file size is an error like any other. */
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                  struct err *err);

/* Makes the calling thread nicer than its process, for good: it cannot take that back. */
void thread_lower_priority(int steps);

unsigned cores_available(void);
