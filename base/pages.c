#include "base/pages.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/list.h"

#define USUAL_SPARE (8 * MIB)

/* Written at the start of a mapping that is not in use. */
struct spare {
    struct link link;
    size_t length;
};

static struct {
    pthread_mutex_t lock;
    struct link mappings; /* Oldest first. */
    size_t length, most;
} spares = {PTHREAD_MUTEX_INITIALIZER, {&spares.mappings, &spares.mappings}, 0, USUAL_SPARE};

void pages_keep_spare(size_t most) {
    spares.most = max_u64(most, USUAL_SPARE);
}

static struct spare *spare_of(struct link *link) {
    return CONTAINER_OF(link, struct spare, link);
}

/* Eight lengths in each doubling, so that buffers of about one size can share mappings. */
static size_t length_for(size_t size) {
    size_t step = 4 * KIB;
    while (step * 16 < size)
        step *= 2;
    return (max_u64(size, 1) + step - 1) & -step;
}

/* Call with the lock held. */
static struct spare *unlist(struct spare *spare) {
    link_remove(&spare->link);
    spares.length -= spare->length;
    return spare;
}

/* Unmaps the oldest spares until at most `most` bytes are left, after giving up the lock. */
static void unlock_and_trim(size_t most) {
    struct link surplus;
    list_init(&surplus);
    while (spares.length > most)
        list_append(&surplus, &unlist(spare_of(spares.mappings.next))->link);
    pthread_mutex_unlock(&spares.lock);
    for (struct link *link; (link = list_pop(&surplus));)
        munmap(link, spare_of(link)->length);
}

/* The newest is the likeliest to be in the CPU's cache. If none fits, others make way for the fresh
 * mapping, so that keeping more than the usual does not raise the peak. */
static void *take_spare(size_t length) {
    pthread_mutex_lock(&spares.lock);
    struct link *link = spares.mappings.previous;
    while (link != &spares.mappings && spare_of(link)->length != length)
        link = link->previous;
    void *memory = link == &spares.mappings ? NULL : unlist(spare_of(link));
    unlock_and_trim(memory ? spares.most : max_u64(spares.length, USUAL_SPARE + length) - length);
    return memory;
}

void pages_prepare(void *memory, size_t size) {
    size_t into_page = (uintptr_t)memory % (size_t)getpagesize();
    /* A kernel before 5.14 refuses, and the pages then come by faults. */
    madvise((char *)memory - into_page, into_page + min_u64(size, PAGES_AT_ONCE),
            MADV_POPULATE_WRITE);
}

static void *map_fresh(size_t length, size_t size) {
    void *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    pages_prepare(memory, size);
    return memory;
}

void *pages_take(size_t size) {
    if (size > SIZE_MAX / 4)
        return NULL;
    size_t length = length_for(size);
    void *memory = take_spare(length);
    return memory ? memory : map_fresh(length, size);
}

void pages_give(void *memory, size_t size) {
    size_t length = length_for(size);
    if (length > spares.most) {
        munmap(memory, length);
        return;
    }
    struct spare *given = memory;
    *given = (struct spare){.length = length};
    pthread_mutex_lock(&spares.lock);
    list_append(&spares.mappings, &given->link);
    spares.length += length;
    unlock_and_trim(spares.most);
}
