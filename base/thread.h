#pragma once

#include <pthread.h>

#include "base/err.h"

/* Starts a named thread with every signal blocked, so that signals reach only the main thread, and
 * a closed socket or a limit on file size is an error like any other. */
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                  struct err *err);

unsigned cores_available(void);
