#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* The first chunk is small enough for malloc's per-thread cache. */
enum { FIRST_CHUNK = 1000, LARGEST_CHUNK = 256 * 1024 };

struct arena_chunk {
    struct arena_chunk *previous;
    alignas(max_align_t) uint8_t data[];
};

static bool add_chunk(struct arena *arena, size_t needed) {
    size_t size = max_u64(needed, min_u64(FIRST_CHUNK + arena->size, LARGEST_CHUNK));
    if (size > SIZE_MAX / 2 || !budget_take(arena->budget, size))
        return false;
    struct arena_chunk *chunk = malloc(sizeof *chunk + size);
    if (!chunk) {
        budget_give(arena->budget, size);
        return false;
    }
    chunk->previous = arena->chunks;
    arena->chunks = chunk;
    arena->next = chunk->data;
    arena->left = size;
    arena->size += size;
    return true;
}

static void *take(struct arena *arena, size_t size, size_t alignment) {
    size_t padding = -(uintptr_t)arena->next & (alignment - 1);
    if (!arena->next || padding > arena->left || size > arena->left - padding) {
        if (!add_chunk(arena, size)) {
            arena->failed = true;
            return NULL;
        }
        padding = 0;
    }
    uint8_t *taken = arena->next + padding;
    arena->next = taken + size;
    arena->left -= padding + size;
    return taken;
}

void *arena_alloc(struct arena *arena, size_t count, size_t item_size) {
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size))
        size = SIZE_MAX;
    void *items = take(arena, size, alignof(max_align_t));
    return items ? memset(items, 0, size) : NULL;
}

char *arena_string(struct arena *arena, struct bytes value) {
    char *copy = take(arena, value.len + 1, 1);
    if (!copy)
        return NULL;
    if (value.len)
        memcpy(copy, value.ptr, value.len);
    copy[value.len] = '\0';
    return copy;
}

char *arena_printf(struct arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);

    char *string = take(arena, size, 1);
    if (string) {
        va_start(args, format);
        vsnprintf(string, size, format, args);
        va_end(args);
    }
    return string;
}

void arena_clear(struct arena *arena) {
    if (arena->size != FIRST_CHUNK || arena->failed) {
        arena_free(arena);
        return;
    }
    arena->next = arena->chunks->data;
    arena->left = FIRST_CHUNK;
}

void arena_free(struct arena *arena) {
    for (struct arena_chunk *chunk = arena->chunks, *previous; chunk; chunk = previous) {
        previous = chunk->previous;
        free(chunk);
    }
    if (arena->size)
        budget_give(arena->budget, arena->size);
    *arena = (struct arena){.budget = arena->budget};
}
