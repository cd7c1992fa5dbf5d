#include "base/array.h"

#include <string.h>

#include "base/util.h"

bool array_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size) {
    size_t wanted = max_u64(max_u64(needed, 4), *capacity * 2);
    /* Copying the pointer, instead of casting its address, keeps to the aliasing rules. */
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    items = reallocarray(items, wanted, item_size);
    if (!items)
        return false;
    memcpy(items_pointer, &items, sizeof items);
    *capacity = wanted;
    return true;
}
