#include "proxy/project/keeper.h"

#include <sys/random.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "meter/metrics.h"
#include "proxy/project/workspace.h"
#include "proxy/proxy.h"

/* A build takes this share of --memory-limit for what it reads, and at most as much for sorting. */
enum { MEMORY_SHARE = 8 };
enum { LOWEST_PRIORITY = 19, MOST_DOUBLINGS = 4 };

/* Appended files of this size cost a query more than any number of calls. */
#define MAX_NEWER_BYTES (16 * MIB)

/* How long a build that is told to stop has to remove its files and its lease. */
#define TIME_TO_CLEAR_UP (3 * SECOND)

enum kept_state { KEPT_UNKNOWN, KEPT_MISSING, KEPT_DISABLED, KEPT_STALE, KEPT_FRESH };

struct kept_figures {
    uint64_t state;
    uint64_t built; /* Nanoseconds since 1970, or 0. */
    uint64_t newer_files, builds, failures;
};

struct keeper_entry {
    const struct kept_projection *config;
    struct projection_spec spec;
    struct storage_workspace storage;
    const char *label; /* The source and the projection's name. */
    uint64_t due;      /* Monotonic. */
    unsigned failures_in_a_row;
    struct kept_figures figures; /* The thread writes them under the lock. */
};

struct keeper {
    struct proxy *proxy;
    struct fetch_config config;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_stopping, has_stopped;

    size_t count;
    struct keeper_entry entries[];
};

static uint64_t random_bits(void) {
    uint64_t bits = clock_monotonic();
    (void)!getrandom(&bits, sizeof bits, 0);
    return bits;
}

/* One look at one projection */

static bool needs_build(const struct keeper_entry *entry, const struct projection_status *status) {
    return !status->manifest || status->reason || status->has_other_types ||
           status->newer_files >= entry->config->max_newer ||
           status->newer_bytes >= MAX_NEWER_BYTES;
}

static bool survey(struct keeper *keeper, struct keeper_entry *entry, bool *is_build_due,
                   struct err *err) {
    struct project project;
    struct projection_status status;
    bool ok = project_open(&project, &entry->storage.workspace, &entry->spec, err) &&
              project_status(&project, &status, err);
    pthread_mutex_lock(&keeper->lock);
    struct kept_figures *figures = &entry->figures;
    figures->state = KEPT_UNKNOWN;
    if (ok) {
        figures->state = status.reason        ? KEPT_DISABLED
                         : !status.manifest   ? KEPT_MISSING
                         : status.newer_files ? KEPT_STALE
                                              : KEPT_FRESH;
        figures->built = status.manifest ? status.manifest->built : 0;
        figures->newer_files = status.newer_files;
    }
    pthread_mutex_unlock(&keeper->lock);
    *is_build_due = ok && needs_build(entry, &status);
    project_close(&project);
    return ok;
}

/* While requests need the memory, the build waits for the next look. */
static bool build(struct keeper *keeper, struct keeper_entry *entry, struct build_summary *summary,
                  struct err *err) {
    struct budget *budget = &keeper->proxy->fetch->budget;
    uint64_t memory = keeper->config.memory_limit + entry->spec.sort_memory;
    if (!budget_take(budget, memory))
        return true;
    struct project project;
    bool ok = project_open(&project, &entry->storage.workspace, &entry->spec, err) &&
              project_build(&project, summary, err);
    project_close(&project);
    budget_give(budget, memory);
    return ok;
}

static bool survey_and_build(struct keeper *keeper, struct keeper_entry *entry, struct err *err) {
    struct build_summary summary = {0};
    bool is_build_due;
    if (!survey(keeper, entry, &is_build_due, err) ||
        (is_build_due && !build(keeper, entry, &summary, err)))
        return false;
    if (summary.has_changed) {
        log_line("built %s: %s records in %s", entry->label, human_count(summary.records).text,
                 human_size(summary.size).text);
        pthread_mutex_lock(&keeper->lock);
        entry->figures.builds++;
        pthread_mutex_unlock(&keeper->lock);
    }
    return !summary.is_published || survey(keeper, entry, &is_build_due, err);
}

static bool look_on_a_bill(struct keeper *keeper, struct keeper_entry *entry, struct err *err) {
    struct storage *source = entry->storage.source, *target = entry->storage.target;
    struct bill *bill =
        proxy_background_bill(keeper->proxy, "project", source->bucket, source->key);
    if (!bill)
        return err_no_memory(err);
    storage_charge_to(source, bill);
    storage_charge_to(target, bill);
    bool ok = survey_and_build(keeper, entry, err);
    storage_charge_to(source, NULL);
    storage_charge_to(target, NULL);
    bill_release(bill);
    return ok;
}

/* The pause grows with each failure. Its random part separates replicas that gave way to each
 * other. */
static void look(struct keeper *keeper, struct keeper_entry *entry) {
    struct err err = {0};
    bool has_failed = !look_on_a_bill(keeper, entry, &err) && err.kind != ERR_CANCELLED;
    if (has_failed)
        log_line("cannot keep %s fresh: %s", entry->label, err.msg);
    entry->failures_in_a_row = has_failed ? entry->failures_in_a_row + 1 : 0;
    uint64_t pause = entry->config->interval << min_u64(entry->failures_in_a_row, MOST_DOUBLINGS);
    entry->due = clock_monotonic() + pause - random_bits() % (pause / 4 + 1);
    pthread_mutex_lock(&keeper->lock);
    entry->figures.failures += has_failed;
    pthread_mutex_unlock(&keeper->lock);
}

/* The thread */

/* Call it with the lock held. It may return early. */
static void wait_for_change(struct keeper *keeper, uint64_t deadline) {
    struct timespec until = {(time_t)(deadline / SECOND), (long)(deadline % SECOND)};
    pthread_cond_timedwait(&keeper->changed, &keeper->lock, &until);
}

static void *run_keeper(void *argument) {
    struct keeper *keeper = argument;
    thread_lower_priority(LOWEST_PRIORITY);
    pthread_mutex_lock(&keeper->lock);
    while (!keeper->is_stopping) {
        struct keeper_entry *next = keeper->entries;
        for (size_t i = 1; i < keeper->count; i++)
            next = keeper->entries[i].due < next->due ? &keeper->entries[i] : next;
        if (next->due > clock_monotonic()) {
            wait_for_change(keeper, next->due);
            continue;
        }
        pthread_mutex_unlock(&keeper->lock);
        look(keeper, next);
        pthread_mutex_lock(&keeper->lock);
    }
    keeper->has_stopped = true;
    pthread_cond_broadcast(&keeper->changed);
    pthread_mutex_unlock(&keeper->lock);
    return NULL;
}

static void end_thread(struct keeper *keeper) {
    for (size_t i = 0; i < keeper->count; i++) {
        atomic_store(&keeper->entries[i].storage.workspace.is_cancelled, true);
        storage_cancel(keeper->entries[i].storage.source);
    }
    uint64_t deadline = clock_monotonic() + TIME_TO_CLEAR_UP;
    pthread_mutex_lock(&keeper->lock);
    keeper->is_stopping = true;
    pthread_cond_broadcast(&keeper->changed);
    while (!keeper->has_stopped && clock_monotonic() < deadline)
        wait_for_change(keeper, deadline);
    pthread_mutex_unlock(&keeper->lock);
    for (size_t i = 0; i < keeper->count; i++)
        storage_cancel(keeper->entries[i].storage.target);
    pthread_join(keeper->thread, NULL);
}

void keeper_stop(struct keeper *keeper) {
    if (!keeper)
        return;
    if (keeper->has_thread)
        end_thread(keeper);
    for (size_t i = 0; i < keeper->count; i++)
        storage_workspace_close(&keeper->entries[i].storage);
    pthread_cond_destroy(&keeper->changed);
    pthread_mutex_destroy(&keeper->lock);
    free(keeper);
}

static bool open_entry(struct keeper *keeper, struct keeper_entry *entry,
                       const struct kept_projection *config, struct err *err) {
    struct storage_workspace *storage = &entry->storage;
    entry->config = config;
    entry->spec = config->spec;
    entry->spec.sort_memory = min_u64(config->spec.sort_memory, keeper->config.memory_limit);
    entry->spec.takes_lease = true;
    if (!storage_workspace_open(storage, config->source, keeper->config.projections,
                                &keeper->config, err))
        return false;
    storage->alias = INT32_MAX + 1ULL + (random_bits() >> 16);
    const char *name =
        projection_name(entry->spec.index, &entry->spec.by, entry->spec.buckets, &storage->arena);
    entry->label = name ? arena_printf(&storage->arena, "%s %s", storage->source->url, name) : NULL;
    if (!entry->label)
        return err_no_memory(err);
    for (const struct keeper_entry *earlier = keeper->entries; earlier < entry; earlier++)
        if (strcmp(earlier->label, entry->label) == 0)
            return err_set(err, ERR_INVALID, "%s is given twice", entry->label);
    return true;
}

struct keeper *keeper_start(struct proxy *proxy, const struct kept_projection *projections,
                            size_t count, struct err *err) {
    assert(count > 0 && proxy->config->fetch.projections);
    struct keeper *keeper = calloc(1, sizeof *keeper + count * sizeof *keeper->entries);
    if (!keeper) {
        (void)err_no_memory(err);
        return NULL;
    }
    keeper->proxy = proxy;
    keeper->config = proxy->config->fetch;
    keeper->config.memory_limit /= MEMORY_SHARE;
    keeper->count = count;
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&keeper->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&keeper->lock, NULL);

    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = open_entry(keeper, &keeper->entries[i], &projections[i], err);
    keeper->has_thread =
        ok && thread_start(&keeper->thread, "keyhole-project", run_keeper, keeper, err);
    if (keeper->has_thread)
        return keeper;
    keeper_stop(keeper);
    return NULL;
}

/* Metrics */

static void write_figure(const struct keeper *keeper, struct text *out, const char *type,
                         const char *name, size_t offset, const char *help) {
    metric_begin(out, type, name, help);
    for (const struct keeper_entry *entry = keeper->entries;
         entry < keeper->entries + keeper->count; entry++) {
        uint64_t value;
        memcpy(&value, (const char *)&entry->figures + offset, sizeof value);
        metric_sample(out, name, "projection", entry->label, value);
    }
}

void keeper_write_metrics(struct keeper *keeper, struct text *out) {
    uint64_t now = clock_wall();
    pthread_mutex_lock(&keeper->lock);
    write_figure(keeper, out, "gauge", "projection_state", offsetof(struct kept_figures, state),
                 "At the last look: 0 unknown, 1 missing, 2 disabled, 3 stale, 4 fresh.");
    write_figure(keeper, out, "gauge", "projection_newer_files",
                 offsetof(struct kept_figures, newer_files),
                 "Logs or files that a query may read on top of it.");
    write_figure(keeper, out, "counter", "projection_builds_total",
                 offsetof(struct kept_figures, builds), "Builds that this server published.");
    write_figure(keeper, out, "counter", "projection_failures_total",
                 offsetof(struct kept_figures, failures), "Looks and builds that failed.");
    metric_begin(out, "gauge", "projection_age_seconds", "Since it was built, if it exists.");
    for (size_t i = 0; i < keeper->count; i++) {
        uint64_t built = keeper->entries[i].figures.built;
        if (built > 0)
            metric_sample(out, "projection_age_seconds", "projection", keeper->entries[i].label,
                          (now - min_u64(now, built)) / SECOND);
    }
    pthread_mutex_unlock(&keeper->lock);
}
