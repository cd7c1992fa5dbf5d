#include "proxy/event/pool.h"

#include <stdlib.h>

#include "base/thread.h"

struct pool {
    const char *thread_name;
    unsigned limit;
    int niceness;

    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct link tasks;
    unsigned busy_count;
    bool is_stopping;
    unsigned thread_count;
    pthread_t threads[];
};

static bool add_thread(struct pool *pool, struct err *err);

static void *work(void *argument) {
    struct pool *pool = argument;
    if (pool->niceness)
        thread_lower_priority(pool->niceness);
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_stopping || !list_is_empty(&pool->tasks)) {
        struct link *link = list_pop(&pool->tasks);
        if (!link) {
            pthread_cond_wait(&pool->has_work, &pool->lock);
            continue;
        }
        /* A thread has the priority of the one that starts it, so submitters start none. */
        if (++pool->busy_count == pool->thread_count && pool->thread_count < pool->limit &&
            !pool->is_stopping)
            add_thread(pool, &(struct err){0});
        pthread_mutex_unlock(&pool->lock);
        struct task *task = CONTAINER_OF(link, struct task, link);
        task->run(task);
        pthread_mutex_lock(&pool->lock);
        pool->busy_count--;
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static bool add_thread(struct pool *pool, struct err *err) {
    if (!thread_start(&pool->threads[pool->thread_count], pool->thread_name, work, pool, err))
        return false;
    pool->thread_count++;
    return true;
}

struct pool *pool_new(const char *thread_name, unsigned limit, int niceness, struct err *err) {
    struct pool *pool = calloc(1, sizeof *pool + limit * sizeof pool->threads[0]);
    if (!pool) {
        (void)err_no_memory(err);
        return NULL;
    }
    pool->thread_name = thread_name;
    pool->limit = limit;
    pool->niceness = niceness;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_work, NULL);
    list_init(&pool->tasks);
    if (!add_thread(pool, err)) {
        pool_free(pool);
        return NULL;
    }
    return pool;
}

void pool_submit(struct pool *pool, struct task *task) {
    pthread_mutex_lock(&pool->lock);
    list_append(&pool->tasks, &task->link);
    pthread_cond_signal(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
}

void pool_free(struct pool *pool) {
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->is_stopping = true;
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    for (unsigned i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->has_work);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}
