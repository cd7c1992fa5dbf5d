/* Runs the measured command. */
#pragma once

#include "base/err.h"
#include "cli/measure/bypass.h"

/* Call before any thread starts, so that signals wait for child_run() to pass them on. */
void child_hold_signals(void);
void child_release_signals(void);

/* Points the S3 clients in `argv` at `url`, and waits. With `needs_no_account` it gives them
 * placeholder credentials if they have none. Sets `*status` as a shell would, even on failure. */
bool child_run(char *const *argv, const char *url, bool needs_no_account,
               struct bypass_watch *watch, int *status, struct err *err);
