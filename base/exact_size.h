/* Sizes for flags that we suggest: parse_size() reads them back without loss. */
#pragma once

#include "base/units.h"

struct human exact_size(uint64_t size); /* `64KiB`, `3GiB`, `4772`. */
