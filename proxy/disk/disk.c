#include "proxy/disk/disk.h"

#include <errno.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/map.h"
#include "meter/metrics.h"
#include "proxy/auth/sha256.h"
#include "proxy/event/pool.h"
#include "proxy/http/headers.h"

enum { READING_THREADS = 8, NAME_SLOTS = 4096 };

#define PAUSE_AFTER_STALL (10 * SECOND)
#define LONGEST_CATCH_UP SECOND
#define BETWEEN_COMPLAINTS (60 * SECOND)

/* What is known in memory of all names that hash alike. */
struct name_slot {
    atomic_uint generation;
    /* Forgotten objects whose files are still there. One that cannot be removed stays counted, so
     * that it is never served. */
    atomic_uint unremoved;
};

struct disk {
    struct cache_dir dir;
    const char *origin;
    bool keeps_kms;
    uint64_t backlog_limit;
    struct pool *readers, *writer;

    struct task count; /* Counts one subfolder and queues itself again, so writes get their turn. */
    unsigned counted;
    atomic_bool is_closing;

    _Atomic uint64_t backlog; /* In bytes. */
    _Atomic uint64_t progress_at, unresponsive_until, quiet_until;
    pthread_mutex_t lock; /* Only for `progressed`. */
    pthread_cond_t progressed;

    _Atomic uint64_t bytes_read, bytes_written, bytes_dropped, damaged_chunks, errors;
    struct name_slot slots[NAME_SLOTS];
};

/* A put, or without an `owner` a removal. */
struct disk_change {
    struct task task;
    struct disk *disk;
    struct description seen;
    struct shared *owner;
    uint64_t offset;
    struct slice content;
    size_t name_len;
    uint8_t name[];
};

static struct name_slot *slot_of(struct disk *disk, struct bytes name) {
    return &disk->slots[map_hash(name) % NAME_SLOTS];
}

/* The hash is a strong one, since clients choose keys and must not reach each other's objects. */
static bool hash_name(const struct disk *disk, struct bytes name, struct disk_id *id) {
    struct sha256 sha = {0};
    struct hash hash;
    struct err err = {0};
    bool ok = sha256_start(&sha, &err) &&
              sha256_add(&sha, bytes_of(&disk->dir.salt, sizeof disk->dir.salt), &err) &&
              sha256_add(&sha, bytes_of(disk->origin, strlen(disk->origin) + 1), &err) &&
              sha256_add(&sha, name, &err) && sha256_finish(&sha, &hash, &err);
    sha256_free(&sha);
    if (ok)
        memcpy(id->raw, hash.raw, sizeof id->raw);
    return ok;
}

/* Only a strong ETag can tell later whether the bytes are still the object's. */
static bool may_keep(const struct disk *disk, const struct params *headers) {
    struct bytes etag = bytes_str(header_get(headers, "etag"));
    struct bytes encryption = bytes_str(header_get(headers, "x-amz-server-side-encryption"));
    return etag.len > 0 && !bytes_starts_with(etag, BYTES("W/")) &&
           (disk->keeps_kms || !bytes_starts_with(encryption, BYTES("aws:kms")));
}

static void note_failure(struct disk *disk) {
    bool is_full = errno == ENOSPC || errno == EDQUOT;
    disk->errors++;
    if (log_is_due(&disk->quiet_until, BETWEEN_COMPLAINTS))
        log_line("cannot write to --cache-dir (%m): what it lacks comes from memory or the origin");
    /* Otherwise a volume that is smaller than the limit would keep its first files for ever. */
    if (is_full)
        cache_dir_shrink(&disk->dir, disk->dir.used - disk->dir.used / 32);
}

static uint64_t weight_of(const struct disk_change *change) {
    return sizeof *change + change->name_len + (change->owner ? change->owner->cost : 0) +
           change->content.bytes.len;
}

static void apply_change(struct task *task) {
    struct disk_change *change = CONTAINER_OF(task, struct disk_change, task);
    struct disk *disk = change->disk;
    struct bytes name = bytes_of(change->name, change->name_len);
    struct disk_id id;
    bool ok = hash_name(disk, name, &id) &&
              (change->owner ? object_files_add(&disk->dir, id, &change->seen, change->offset,
                                                change->content.bytes)
                             : object_files_remove(&disk->dir, id));
    if (!ok)
        note_failure(disk);
    else if (change->owner)
        disk->bytes_written += change->content.bytes.len;
    else
        slot_of(disk, name)->unremoved--;

    uint64_t weight = weight_of(change);
    shared_release(change->owner);
    slice_release(&change->content);
    free(change);
    pthread_mutex_lock(&disk->lock);
    disk->backlog -= weight;
    disk->progress_at = clock_monotonic();
    pthread_cond_broadcast(&disk->progressed);
    pthread_mutex_unlock(&disk->lock);
}

/* NULL if the backlog is over `limit`, or if memory runs out. */
static struct disk_change *change_new(struct disk *disk, struct bytes name, uint64_t limit) {
    struct disk_change *change = disk->backlog < limit ? malloc(sizeof *change + name.len) : NULL;
    if (change) {
        *change =
            (struct disk_change){.task.run = apply_change, .disk = disk, .name_len = name.len};
        memcpy(change->name, name.ptr, name.len);
    }
    return change;
}

static void queue_change(struct disk *disk, struct disk_change *change) {
    if (atomic_fetch_add(&disk->backlog, weight_of(change)) == 0)
        disk->progress_at = clock_monotonic();
    pool_submit(disk->writer, &change->task);
}

void disk_put(struct disk *disk, struct bytes name, const struct description *seen,
              struct shared *owner, uint64_t offset, struct slice content) {
    if (!may_keep(disk, &seen->headers))
        return;
    struct disk_change *change = change_new(disk, name, disk->backlog_limit);
    if (!change) {
        disk->bytes_dropped += content.bytes.len;
        return;
    }
    change->seen = *seen;
    change->owner = shared_retain(owner);
    change->offset = offset;
    change->content = slice_part(content, 0, content.bytes.len);
    queue_change(disk, change);
}

void disk_forget(struct disk *disk, struct bytes name) {
    struct name_slot *slot = slot_of(disk, name);
    slot->unremoved++;
    slot->generation++;
    /* Puts leave room for removals, even if the last of them went well past their limit. */
    struct disk_change *change = change_new(disk, name, 2 * disk->backlog_limit + 32 * MIB);
    if (change)
        queue_change(disk, change);
}

unsigned disk_generation(struct disk *disk, struct bytes name) {
    return slot_of(disk, name)->generation;
}

bool disk_is_behind(struct disk *disk) {
    return disk->backlog > disk->backlog_limit / 2 &&
           disk->progress_at + LONGEST_CATCH_UP > clock_monotonic();
}

void disk_catch_up(struct disk *disk) {
    uint64_t due = clock_monotonic() + LONGEST_CATCH_UP;
    const struct timespec until = {(time_t)(due / SECOND), (long)(due % SECOND)};
    pthread_mutex_lock(&disk->lock);
    while (disk_is_behind(disk) &&
           pthread_cond_clockwait(&disk->progressed, &disk->lock, CLOCK_MONOTONIC, &until) == 0)
        continue;
    pthread_mutex_unlock(&disk->lock);
}

void disk_note_stall(struct disk *disk) {
    disk->errors++;
    disk->unresponsive_until = clock_monotonic() + PAUSE_AFTER_STALL;
    if (log_is_due(&disk->quiet_until, BETWEEN_COMPLAINTS))
        log_line("--cache-dir does not respond: reads go to the origin until it does");
}

bool disk_is_responsive(struct disk *disk) {
    return clock_monotonic() >= disk->unresponsive_until;
}

void disk_submit(struct disk *disk, struct task *task) {
    pool_submit(disk->readers, task);
}

bool disk_describe(struct disk *disk, struct bytes name, struct description *description,
                   struct arena *arena, enum disk_patience patience) {
    struct disk_id id;
    if (slot_of(disk, name)->unremoved > 0 || !hash_name(disk, name, &id) ||
        !object_files_describe(&disk->dir, id, description, arena, patience))
        return false;
    if (description->confirmed_at < disk->dir.trusted_since)
        description->confirmed_at = 0;
    if (may_keep(disk, &description->headers))
        return true;
    disk_forget(disk, name); /* An earlier process was allowed more. */
    return false;
}

bool disk_read(struct disk *disk, const struct description *description, struct range wanted,
               struct run_receiver *receiver, struct err *err) {
    receiver->damaged_chunks = receiver->bytes_read = 0;
    bool ok = object_files_read(&disk->dir, description, wanted, receiver, err);
    disk->bytes_read += receiver->bytes_read;
    disk->damaged_chunks += receiver->damaged_chunks;
    return ok;
}

void disk_write_metrics(struct disk *disk, struct text *out) {
    metric_gauge(out, "disk_bytes", disk->dir.used, "Space that the disk cache takes.");
    metric_gauge(out, "disk_limit_bytes", disk->dir.limit, "The --cache-dir-size.");
    metric_gauge(out, "disk_backlog_bytes", disk->backlog,
                 "Waiting to be written to the disk cache.");
    metric_counter(out, "disk_read_bytes_total", disk->bytes_read, "Read from the disk cache.");
    metric_counter(out, "disk_written_bytes_total", disk->bytes_written,
                   "Written to the disk cache.");
    metric_counter(out, "disk_dropped_bytes_total", disk->bytes_dropped,
                   "Not written, because the disk could not keep up.");
    metric_counter(out, "disk_evictions_total", disk->dir.evictions, "Files removed to make room.");
    metric_counter(out, "disk_damaged_chunks_total", disk->damaged_chunks,
                   "Chunks that failed their checksum or could not be read.");
    metric_counter(out, "disk_errors_total", disk->errors,
                   "Writes that failed and reads that stalled.");
}

static void count_next_subfolder(struct task *task) {
    struct disk *disk = CONTAINER_OF(task, struct disk, count);
    if (disk->is_closing)
        return;
    cache_dir_count(&disk->dir, disk->counted++);
    if (disk->counted < SUBFOLDERS)
        pool_submit(disk->writer, task);
    else
        cache_dir_shrink(&disk->dir, disk->dir.limit);
}

struct disk *disk_open(const struct disk_config *config, const char *origin, uint64_t backlog_limit,
                       struct err *err) {
    struct disk *disk = calloc(1, sizeof *disk);
    if (!disk) {
        (void)err_no_memory(err);
        return NULL;
    }
    disk->origin = origin;
    disk->keeps_kms = config->keeps_kms;
    disk->backlog_limit = backlog_limit;
    disk->count.run = count_next_subfolder;
    pthread_mutex_init(&disk->lock, NULL);
    pthread_cond_init(&disk->progressed, NULL);
    if (!cache_dir_open(&disk->dir, config->folder, config->size, err) ||
        !(disk->readers = pool_new("keyhole-read", READING_THREADS, 0, err)) ||
        !(disk->writer = pool_new("keyhole-write", 1, 0, err))) {
        disk_close(disk);
        return NULL;
    }
    pool_submit(disk->writer, &disk->count);
    return disk;
}

void disk_stop_reading(struct disk *disk) {
    if (disk) {
        pool_free(disk->readers);
        disk->readers = NULL;
    }
}

void disk_close(struct disk *disk) {
    if (!disk)
        return;
    disk->is_closing = true;
    disk_stop_reading(disk);
    pool_free(disk->writer);
    bool is_consistent = true;
    for (size_t i = 0; i < NAME_SLOTS; i++)
        is_consistent &= disk->slots[i].unremoved == 0;
    cache_dir_close(&disk->dir, is_consistent);
    pthread_cond_destroy(&disk->progressed);
    pthread_mutex_destroy(&disk->lock);
    free(disk);
}
