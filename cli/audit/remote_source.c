/* S3 delivers access logs as a great many small objects, so they are fetched in batches. */
#include "cli/audit/sources.h"
#include "cli/progress.h"
#include "cli/storage.h"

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

struct batch {
    struct want wants[BATCH_PIECES];
    size_t count;
    uint64_t size;
    struct arena keys;
};

static bool add_piece(struct download *download, struct batch *batch, struct err *err) {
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
    struct batch batch = {0};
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
