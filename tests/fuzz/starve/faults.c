#include "tests/fuzz/starve/faults.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <microhttpd.h>

#include "base/params.h"

/* Any call of an arena may be the one that needs a new chunk, so these fail too. Loops make very
 * many of them, all alike: only the first few from each place count. */
enum { ARENA_VISITS = 6, PLACES = 1024 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct plan {
    uint64_t left; /* Until the first failure. */
    enum fault_span span;
    const void *failed_at;
    struct place {
        const void *address;
        unsigned visits;
    } places[PLACES];
} plan;
static _Thread_local bool is_exempt;

void faults_begin(uint64_t nth, enum fault_span span) {
    is_exempt = true;
    pthread_mutex_lock(&lock);
    plan = (struct plan){.left = nth, .span = span};
    pthread_mutex_unlock(&lock);
}

uintptr_t faults_end(void) {
    pthread_mutex_lock(&lock);
    const void *failed_at = plan.failed_at;
    plan.left = 0;
    plan.failed_at = NULL;
    pthread_mutex_unlock(&lock);
    Dl_info program;
    return failed_at && dladdr(failed_at, &program)
               ? (uintptr_t)failed_at - (uintptr_t)program.dli_fbase - 1
               : 0;
}

static unsigned visit(const void *address) {
    size_t i = (uintptr_t)address % PLACES;
    while (plan.places[i].address && plan.places[i].address != address)
        i = (i + 1) % PLACES;
    plan.places[i].address = address;
    return ++plan.places[i].visits;
}

static bool fails(const void *caller, struct arena *arena) {
    if (is_exempt)
        return false;
    pthread_mutex_lock(&lock);
    bool is_first = plan.left > 0 && (!arena || visit(caller) <= ARENA_VISITS) && --plan.left == 0;
    if (is_first)
        plan.failed_at = caller;
    bool failed = is_first || (plan.failed_at && plan.span == FAIL_FROM_THEN_ON);
    pthread_mutex_unlock(&lock);
    if (failed)
        errno = ENOMEM;
    if (failed && arena)
        arena->failed = true;
    return failed;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker chose these
 * names, and `type` is a type. */
#define WRAP(type, name, parameters, arguments, arena)                                             \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters {                                                                \
        return fails(__builtin_return_address(0), arena) ? 0 : __real_##name arguments;            \
    }

/* clang-format off */
WRAP(void *, malloc, (size_t size), (size), NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), NULL)
WRAP(void *, reallocarray, (void *old, size_t count, size_t size), (old, count, size), NULL)
WRAP(char *, strdup, (const char *string), (string), NULL)
WRAP(void *, arena_alloc, (struct arena *arena, size_t count, size_t size),
     (arena, count, size), arena)
WRAP(char *, arena_string, (struct arena *arena, struct bytes value), (arena, value), arena)
WRAP(bool, params_add,
     (struct params *params, struct arena *arena, struct bytes name, struct bytes value),
     (params, arena, name, value), arena)
WRAP(struct MHD_Response *, MHD_create_response_from_buffer,
     (size_t size, void *buffer, enum MHD_ResponseMemoryMode mode), (size, buffer, mode), NULL)
WRAP(struct MHD_Response *, MHD_create_response_from_callback,
     (uint64_t size, size_t block, MHD_ContentReaderCallback reader, void *context,
      MHD_ContentReaderFreeCallback release), (size, block, reader, context, release), NULL)
/* clang-format on */

PRINTF_LIKE(2) char *__wrap_arena_printf(struct arena *arena, const char *format, ...);

char *__wrap_arena_printf(struct arena *arena, const char *format, ...) {
    if (fails(__builtin_return_address(0), arena))
        return NULL;
    va_list args;
    va_start(args, format);
    char *string;
    if (vasprintf(&string, format, args) < 0)
        abort();
    va_end(args);
    char *copy = __real_arena_string(arena, bytes_str(string));
    free(string);
    return copy;
}
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */
