/* Java orders strings by UTF-16 unit, and older Hudi sorts its keys so. That differs from byte
 * order in putting U+E000..U+FFFF after the characters beyond them. */
#pragma once

#include "base/bytes.h"

int compare_as_java(struct bytes a, struct bytes b); /* Both are UTF-8. */

/* Whether the two orders can disagree about this key. */
bool may_sort_differently_in_java(struct bytes key);
