#include "cli/audit/sources.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/progress.h"
#include "cli/storage.h"

enum { CHUNK = 256 * KIB };

struct local_source {
    struct log_reader *reader;
    uint64_t size; /* Of all its files. A pipe's is unknown, and counts as 0. */
    struct progress progress;
};

typedef bool file_action(struct local_source *source, const FTSENT *file, struct err *err);

/* Fills the buffer unless the file ends. */
static bool read_chunk(int fd, uint8_t *buffer, size_t *len) {
    for (*len = 0; *len < CHUNK;) {
        ssize_t n = read(fd, buffer + *len, CHUNK - *len);
        if (n == 0)
            break;
        if (n < 0 && errno != EINTR)
            return false;
        *len += n > 0 ? (size_t)n : 0;
    }
    return true;
}

static bool read_stream(struct local_source *source, int fd, const char *name, struct err *err) {
    struct log_reader *reader = source->reader;
    uint8_t *buffer = malloc(CHUNK);
    bool ok = buffer || err_no_memory(err);
    log_reader_begin(reader, name);
    for (size_t len = CHUNK; ok && len == CHUNK;) {
        ok = read_chunk(fd, buffer, &len) ? log_reader_feed(reader, bytes_of(buffer, len), err)
                                          : err_set(err, ERR_SYSTEM, "cannot read %s: %m", name);
        progress_add(&source->progress, len);
    }
    free(buffer);
    return ok && log_reader_end(reader, err);
}

static bool read_file(struct local_source *source, const FTSENT *file, struct err *err) {
    int fd = open(file->fts_path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return err_set(err, ERR_SYSTEM, "cannot open %s: %m", file->fts_path);
    bool ok = read_stream(source, fd, file->fts_path, err);
    close(fd);
    return ok;
}

static bool add_size(struct local_source *source, const FTSENT *file, struct err *err) {
    (void)err;
    if (file->fts_info == FTS_F)
        source->size += (uint64_t)file->fts_statp->st_size;
    return true;
}

static bool visit(FTS *tree, FTSENT *entry, file_action *action, struct local_source *source,
                  struct err *err) {
    bool was_named = entry->fts_level == FTS_ROOTLEVEL;
    if (!was_named && entry->fts_name[0] == '.')
        return fts_set(tree, entry, FTS_SKIP) == 0;
    switch (entry->fts_info) {
    case FTS_DNR:
    case FTS_ERR:
    case FTS_NS:
        errno = entry->fts_errno;
        return err_set(err, ERR_SYSTEM, "cannot open %s: %m", entry->fts_path);
    case FTS_F:
    case FTS_SLNONE:
        return action(source, entry, err);
    case FTS_DEFAULT: /* A pipe that was merely lying in a folder would never end. */
        return !was_named || action(source, entry, err);
    default:
        return true;
    }
}

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool walk(const char *path, file_action *action, struct local_source *source,
                 struct err *err) {
    FTS *tree = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!tree)
        return err_set(err, ERR_SYSTEM, "cannot open %s: %m", path);
    bool ok = true;
    FTSENT *entry;
    while (ok && (errno = 0, entry = fts_read(tree)))
        ok = visit(tree, entry, action, source, err);
    ok = ok && (errno == 0 || err_set(err, ERR_SYSTEM, "cannot read %s: %m", path));
    fts_close(tree);
    return ok;
}

bool read_local_source(const char *path, struct log_reader *reader, struct err *err) {
    struct local_source source = {.reader = reader};
    bool is_standard = strcmp(path, "-") == 0;
    if (!is_standard && !walk(path, add_size, &source, err))
        return false;
    progress_start(&source.progress, "bytes", source.size);
    bool ok = is_standard ? read_stream(&source, STDIN_FILENO, "standard input", err)
                          : walk(path, read_file, &source, err);
    progress_end(&source.progress);
    return ok;
}

/* S3 delivers access logs as a great many small objects, so they are fetched in batches. */
enum { BATCH_PIECES = 64, PIECE_SIZE = 4 * MIB, BATCH_SIZE = 32 * MIB };

struct download {
    struct storage *storage;
    struct log_reader *reader;
    struct listing listing;
    size_t next_entry; /* With `next_offset`, where the next batch starts. */
    uint64_t next_offset;
    struct text name; /* Of the object that the reader is in. */
    struct progress progress;
};

struct download_batch {
    struct want wants[BATCH_PIECES];
    size_t count;
    uint64_t size;
    struct arena keys;
};

static bool add_piece(struct download *download, struct download_batch *batch, struct err *err) {
    const struct listing *listing = &download->listing;
    const struct listed *entry = &listing->entries[download->next_entry];
    struct range piece = {download->next_offset,
                          min_u64(download->next_offset + PIECE_SIZE, entry->size)};
    download->next_offset = piece.end < entry->size ? piece.end : 0;
    download->next_entry += piece.end == entry->size;
    if (entry->size == 0)
        return true;

    const char *key = arena_printf(&batch->keys, "%s%s", listing->prefix, entry->name);
    if (!key)
        return err_no_memory(err);
    struct object *object =
        store_object(download->storage->store, listing->bucket, key, entry->etag, entry->size, err);
    if (!object)
        return false;
    batch->wants[batch->count++] = (struct want){.object = object, .range = piece};
    batch->size += range_size(piece);
    return true;
}

static bool feed_piece(struct download *download, const struct want *want, struct err *err) {
    const struct object *object = want->object;
    if (want->range.start == 0) {
        download->name.len = 0;
        text_printf(&download->name, "s3://%s/%s", object->bucket, object->key);
        log_reader_begin(download->reader, text_str(&download->name));
    }
    progress_add(&download->progress, range_size(want->range));
    return log_reader_feed(download->reader, want->got.bytes, err) &&
           (want->range.end < object->size || log_reader_end(download->reader, err));
}

static bool read_batch(struct download *download, struct err *err) {
    struct download_batch batch = {0};
    bool ok = true;
    while (ok && download->next_entry < download->listing.count && batch.count < BATCH_PIECES &&
           batch.size < BATCH_SIZE)
        ok = add_piece(download, &batch, err);
    ok = ok && store_read(download->storage->store, batch.wants, batch.count, err);
    for (size_t i = 0; ok && i < batch.count; i++)
        ok = feed_piece(download, &batch.wants[i], err);
    wants_release(batch.wants, batch.count);
    storage_renew(download->storage);
    arena_free(&batch.keys);
    return ok;
}

static bool list_objects(struct download *download, const char *url, struct arena *arena,
                         struct err *err) {
    const struct storage *storage = download->storage;
    bool is_folder = *storage->key && bytes_ends_with(bytes_str(url), BYTES("/"));
    struct listing *listing = &download->listing;
    *listing = (struct listing){
        .bucket = storage->bucket,
        .prefix = arena_printf(arena, "%s%s", storage->key, is_folder ? "/" : ""),
        .recursive = true,
    };
    if (!arena_ok(arena, err) || !store_list(storage->store, listing, 1, arena, err))
        return false;
    if (listing->count == 0)
        return err_set(err, ERR_NOT_FOUND, "there is no object at or under %s", url);
    if (listing->entries[0].name[0] == '\0' && listing->entries[0].size > 0)
        listing->count = 1;
    return true;
}

static uint64_t size_of(const struct listing *listing) {
    uint64_t size = 0;
    for (size_t i = 0; i < listing->count; i++)
        size += listing->entries[i].size;
    return size;
}

bool read_remote_source(const char *url, const struct fetch_config *config,
                        struct log_reader *reader, struct err *err) {
    struct download download = {.storage = storage_open(url, config, err), .reader = reader};
    struct arena arena = {0};
    bool ok = download.storage && list_objects(&download, url, &arena, err);
    progress_start(&download.progress, "bytes", ok ? size_of(&download.listing) : 0);
    while (ok && download.next_entry < download.listing.count)
        ok = read_batch(&download, err);
    progress_end(&download.progress);
    storage_close(download.storage);
    text_free(&download.name);
    arena_free(&arena);
    return ok;
}
