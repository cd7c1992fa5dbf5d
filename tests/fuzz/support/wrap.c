/* The linker sends calls of some functions here, in the fuzz targets only. */

#include "audit/reuse.h"
#include "base/arena.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker and ASan chose these names. */
void __asan_poison_memory_region(const volatile void *start, size_t size);
void *__real_arena_alloc(struct arena *arena, size_t count, size_t item_size);
void *__wrap_arena_alloc(struct arena *arena, size_t count, size_t item_size);
char *__wrap_arena_string(struct arena *arena, struct bytes value);
void __wrap_arena_clear(struct arena *arena);
unsigned __wrap_crc32_iscsi(uint8_t *data, int size, unsigned initial);
struct reuse *__real_reuse_new(uint32_t items);
struct reuse *__wrap_reuse_new(uint32_t items);

/* An arena packs values end to end, which hides overruns. This leaves a poisoned gap after each. */
void *__wrap_arena_alloc(struct arena *arena, size_t count, size_t item_size) {
    enum { GAP = 16 };
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size) || size > SIZE_MAX / 2)
        return __real_arena_alloc(arena, count, item_size);
    size_t padded = (size / GAP + 2) * GAP;
    uint8_t *value = __real_arena_alloc(arena, padded, 1);
    if (value)
        __asan_poison_memory_region(value + size, padded - size);
    return value;
}

char *__wrap_arena_string(struct arena *arena, struct bytes value) {
    char *copy = __wrap_arena_alloc(arena, value.len + 1, 1);
    return copy && value.len ? memcpy(copy, value.ptr, value.len) : copy;
}

/* Memory that was kept for reuse would still have its gaps, and would hide a use after the
 * clearing. */
void __wrap_arena_clear(struct arena *arena) {
    arena_free(arena);
}

/* Every CRC-32C is the same, so a changed block gets past its checksum to the parser. */
unsigned __wrap_crc32_iscsi(uint8_t *data, int size, unsigned initial) {
    if (size > 0) /* The sanitizer does not see what the real one reads. */
        (void)(*(volatile uint8_t *)data + *(volatile uint8_t *)(data + size - 1));
    return initial;
}

/* An audit's tables would take longer to set up than an input to read, and would never fill. */
struct reuse *__wrap_reuse_new(uint32_t items) {
    return __real_reuse_new((uint32_t)min_u64(items, 4));
}
/* NOLINTEND(bugprone-reserved-identifier) */
