#include "base/exact_size.h"

#include <inttypes.h>
#include <stdio.h>

struct human exact_size(uint64_t size) {
    static const char *const names[] = {"", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; size > 0 && size % 1024 == 0 && unit + 1 < COUNT_OF(names); unit++)
        size /= 1024;
    struct human result;
    snprintf(result.text, sizeof result.text, "%" PRIu64 "%s", size, names[unit]);
    return result;
}
