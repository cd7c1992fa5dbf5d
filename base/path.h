/* Object keys and paths. */
#pragma once

#include "base/bytes.h"

/* Relative, without a NUL, and without an empty, `.` or `..` segment. The empty path is safe. */
bool path_is_safe(struct bytes path);

/* What follows the last slash. */
struct bytes path_file_name(struct bytes path);

struct bytes path_without_last_slashes(struct bytes path);
