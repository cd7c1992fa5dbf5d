#include "seek/store.h"

void wants_release(struct want *wants, size_t count) {
    for (size_t i = 0; i < count; i++)
        slice_release(&wants[i].got);
}
