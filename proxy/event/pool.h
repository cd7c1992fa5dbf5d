/* Threads for work that may block. One is kept spare, up to a limit; beyond it tasks wait their
 * turn. */
#pragma once

#include "proxy/event/loop.h"

struct pool;

/* Its threads have a priority that is `niceness` steps lower than the process's. */
struct pool *pool_new(const char *thread_name, unsigned limit, int niceness, struct err *err);
void pool_submit(struct pool *pool, struct task *task); /* Any thread. */
void pool_free(struct pool *pool); /* Runs the tasks that are left first. Accepts NULL. */
