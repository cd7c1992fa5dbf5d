#pragma once

#include "seek/hfile/hfile.h"

/* Describes an HFile on standard output, from its index alone. If `verifies`, it then reads and
 * checks every block. */
bool inspect_hfile(struct store *store, struct hfile_window window, bool verifies, struct err *err);
