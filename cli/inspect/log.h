#pragma once

#include "seek/store.h"

/* Describes each block of a log file on standard output, with the HFile in it if there is one.
 * If `verifies`, those HFiles are checked, and a torn block is an error. */
bool inspect_log(struct store *store, struct object *object, bool verifies, struct err *err);
