#include "proxy/disk/object_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/units.h"
#include "proxy/http/headers.h"

enum {
    CHUNKS_AT_ONCE = 6,         /* Open files for each reader. A run is no longer than these. */
    MOST_CHUNKS_REMOVED = 4096, /* With their description. Any more wait for eviction. */
};

#define LONGEST_LIST ((uint64_t)MAX_ENTRIES * ENTRY_SIZE)

/* What a write may take beyond its bytes: partly filled blocks, a description, a subfolder. */
#define WRITE_OVERHEAD (32 * KIB)

/* Replaces `out` with the file from `offset` on, or with nothing if that is over `most` long. */
static bool read_rest(int fd, const struct stat *status, uint64_t offset, uint64_t most,
                      struct text *out, enum disk_patience patience) {
    uint64_t size = max_u64((uint64_t)status->st_size, offset) - offset;
    out->len = 0;
    if (size == 0 || size > most)
        return size == 0;
    uint8_t *room = text_room(out, size);
    out->len = room && read_all_at(fd, room, size, offset, patience) ? size : 0;
    return out->len == size;
}

bool object_files_describe(const struct cache_dir *dir, struct disk_id name,
                           struct description *description, struct arena *arena,
                           enum disk_patience patience) {
    struct cache_path path = description_path(name);
    struct stat status;
    int fd = cache_dir_use(dir, &path, &status, patience);
    if (fd < 0)
        return false;
    struct text file = {0};
    bool ok = read_rest(fd, &status, 0, MAX_DESCRIPTION, &file, patience) &&
              description_read(text_bytes(&file), name, description, arena);
    text_free(&file);
    close(fd);
    return ok;
}

/* Some chunks in a row, and those of their pieces that are wanted. */
struct open_chunks {
    const struct cache_dir *dir;
    const struct description *description;
    enum disk_patience patience;
    uint64_t first;
    int fds[CHUNKS_AT_ONCE]; /* -1 where there is no file. */
    size_t count;
    struct stored_pieces pieces;
};

static bool open_chunks(struct open_chunks *chunks, struct range wanted) {
    struct text list = {0};
    bool ok = true;
    while (ok && (chunks->first + chunks->count) * CHUNK_SIZE < wanted.end) {
        uint64_t number = chunks->first + chunks->count;
        struct cache_path path = chunk_path(chunks->description->id, number);
        struct range chunk = chunk_range(number, chunks->description->size);
        struct stat status;
        int fd = chunks->fds[chunks->count++] =
            cache_dir_use(chunks->dir, &path, &status, chunks->patience);
        if (fd >= 0 &&
            read_rest(fd, &status, range_size(chunk), LONGEST_LIST, &list, chunks->patience))
            ok = piece_entries_read(text_bytes(&list), chunk, wanted, &chunks->pieces);
    }
    ok = ok && !list.failed;
    text_free(&list);
    return ok;
}

/* Reads pieces that adjoin within one chunk, and checks each. */
static bool read_pieces(const struct open_chunks *chunks, const struct stored_piece *pieces,
                        size_t count, uint8_t *out) {
    struct range all = {pieces[0].range.start, pieces[count - 1].range.end};
    int fd = chunks->fds[all.start / CHUNK_SIZE - chunks->first];
    if (!read_all_at(fd, out, range_size(all), all.start % CHUNK_SIZE, chunks->patience))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct range range = pieces[i].range;
        struct bytes content = bytes_of(out + (range.start - all.start), range_size(range));
        if (piece_checksum(chunks->description->id, range.start, content) != pieces[i].checksum)
            return false;
    }
    return true;
}

/* How many of the pieces to read at once: few enough to check while the CPU's cache has them. */
static size_t count_for_one_read(const struct stored_piece *pieces, size_t count) {
    const uint64_t step = CHUNK_SIZE / 4;
    size_t n = 1;
    while (n < count && pieces[n].range.start / step == pieces[0].range.start / step)
        n++;
    return n;
}

/* Reads pieces that adjoin into one buffer, and hands that on unless one of them is damaged. */
static bool read_run(const struct open_chunks *chunks, const struct stored_piece *pieces,
                     size_t count, struct run_receiver *receiver, struct err *err) {
    struct range run = {pieces[0].range.start, pieces[count - 1].range.end};
    struct buf *content = receiver->new_buffer(receiver, range_size(run), err);
    if (!content)
        return false;
    size_t done = 0, n;
    for (; done < count; done += n) {
        n = count_for_one_read(pieces + done, count - done);
        if (!read_pieces(chunks, pieces + done, n,
                         content->data + (pieces[done].range.start - run.start)))
            break;
    }
    if (done < count && chunks->patience == MAY_WAIT) {
        struct cache_path path =
            chunk_path(chunks->description->id, pieces[done].range.start / CHUNK_SIZE);
        receiver->damaged_chunks += unlinkat(chunks->dir->fd, path.text, 0) == 0;
    }
    receiver->bytes_read += range_size(run);
    bool ok = done < count || receiver->take(receiver, run, content) || err_no_memory(err);
    buf_release(content);
    return ok;
}

static bool read_runs(const struct open_chunks *chunks, struct run_receiver *receiver,
                      struct err *err) {
    const struct stored_piece *pieces = chunks->pieces.items;
    for (size_t first = 0, end = 0; first < chunks->pieces.count; first = end) {
        while (++end < chunks->pieces.count && pieces[end].range.start == pieces[end - 1].range.end)
            continue;
        if (!read_run(chunks, pieces + first, end - first, receiver, err))
            return false;
    }
    return true;
}

bool object_files_read(const struct cache_dir *dir, const struct description *description,
                       struct range wanted, struct run_receiver *receiver, struct err *err) {
    wanted = range_overlap(wanted, (struct range){0, description->size});
    bool ok = true;
    while (ok && range_size(wanted)) {
        struct open_chunks chunks = {dir, description, receiver->patience,
                                     .first = wanted.start / CHUNK_SIZE};
        uint64_t end = min_u64(wanted.end, (chunks.first + CHUNKS_AT_ONCE) * CHUNK_SIZE);
        ok = (open_chunks(&chunks, (struct range){wanted.start, end}) || err_no_memory(err)) &&
             read_runs(&chunks, receiver, err);
        for (size_t i = 0; i < chunks.count; i++)
            if (chunks.fds[i] >= 0)
                close(chunks.fds[i]);
        array_free(&chunks.pieces);
        wanted.start = end;
    }
    return ok;
}

/* Bytes of an object that lie within one chunk, on their way to its file. */
struct chunk_write {
    int fd;
    struct disk_id id;
    struct range chunk, range;
    struct bytes content;
    struct text entries; /* For what has been written. */
};

static bool fill_hole(struct chunk_write *write, struct range hole) {
    struct bytes content =
        bytes_head(bytes_skip(write->content, hole.start - write->range.start), range_size(hole));
    if (!write_all_at(write->fd, content, hole.start - write->chunk.start))
        return false;
    for (uint64_t start = hole.start; content.len;) {
        struct bytes piece = bytes_head(content, PIECE_SIZE - start % PIECE_SIZE);
        piece_entry_write(&write->entries,
                          (struct stored_piece){{start, start + piece.len},
                                                piece_checksum(write->id, start, piece)});
        content = bytes_skip(content, piece.len);
        start += piece.len;
    }
    return true;
}

static bool fill_holes(struct chunk_write *write, const struct stored_pieces *present) {
    uint64_t start = write->range.start;
    for (size_t i = 0; i <= present->count; i++) {
        struct range next = i < present->count ? present->items[i].range
                                               : (struct range){write->range.end, write->range.end};
        if (next.start > start && !fill_hole(write, (struct range){start, next.start}))
            return false;
        start = next.end;
    }
    return true;
}

/* A torn last entry is written over. A chunk whose list is full takes no more. */
static bool add_to_open_chunk(struct chunk_write *write, const struct stat *status) {
    uint64_t length = range_size(write->chunk);
    struct text list = {0};
    struct stored_pieces present = {0};
    bool ok = read_rest(write->fd, status, length, LONGEST_LIST, &list, MAY_WAIT) &&
              piece_entries_read(text_bytes(&list), write->chunk, write->range, &present) &&
              fill_holes(write, &present) && !write->entries.failed;
    size_t whole = list.len - list.len % ENTRY_SIZE;
    if (ok && whole + write->entries.len <= LONGEST_LIST)
        ok = write_all_at(write->fd, text_bytes(&write->entries), length + whole);
    text_free(&list);
    text_free(&write->entries);
    array_free(&present);
    return ok;
}

/* Some more goes than is needed, so that the next writes need no search. */
static void make_room(struct cache_dir *dir, uint64_t size) {
    uint64_t needed = size + WRITE_OVERHEAD;
    if (dir->used + needed > dir->limit)
        cache_dir_shrink(dir, dir->limit -
                                  min_u64(dir->limit, needed + min_u64(dir->limit / 32, 64 * MIB)));
}

static bool add_to_chunks(struct cache_dir *dir, const struct description *description,
                          uint64_t offset, struct bytes content) {
    bool ok = true;
    while (ok && content.len) {
        struct chunk_write write = {
            .id = description->id,
            .chunk = chunk_range(offset / CHUNK_SIZE, description->size),
            .content = bytes_head(content, CHUNK_SIZE - offset % CHUNK_SIZE),
        };
        write.range = (struct range){offset, offset + write.content.len};
        assert(range_covers(write.chunk, write.range));
        make_room(dir, write.content.len);
        struct cache_path path = chunk_path(description->id, offset / CHUNK_SIZE);
        struct stat status;
        write.fd = cache_dir_create(dir, &path, &status);
        if (write.fd < 0)
            return false;
        ok = add_to_open_chunk(&write, &status);
        cache_dir_finish(dir, &path, write.fd, &status);
        offset = write.range.end;
        content = bytes_skip(content, write.content.len);
    }
    return ok;
}

static void remove_chunks(struct cache_dir *dir, const struct description *description) {
    for (uint64_t n = 0; n * CHUNK_SIZE < description->size && n < MOST_CHUNKS_REMOVED; n++) {
        struct cache_path path = chunk_path(description->id, n);
        cache_dir_remove(dir, &path);
    }
}

static bool have_same_header(const struct description *a, const struct description *b,
                             const char *name) {
    return bytes_is(bytes_str(header_get(&a->headers, name)), header_get(&b->headers, name));
}

static bool write_description(struct cache_dir *dir, struct disk_id name,
                              const struct description *description) {
    struct cache_path path = description_path(name);
    struct text file = {0};
    description_write(&file, name, description);
    make_room(dir, file.len);
    bool ok = !file.failed && cache_dir_replace(dir, &path, text_bytes(&file));
    text_free(&file);
    return ok;
}

/* For two descriptions of one version, of which `seen` is not the older. */
static bool is_worth_rewriting(const struct cache_dir *dir, const struct description *stored,
                               const struct description *seen) {
    return seen->confirmed_at - stored->confirmed_at > SECOND ||
           stored->confirmed_at < dir->trusted_since ||
           stored->has_estimated_time != seen->has_estimated_time ||
           !have_same_header(stored, seen, "last-modified");
}

/* `stored` is NULL if there is no description. */
static bool add_version(struct cache_dir *dir, struct disk_id name, struct description seen,
                        const struct description *stored, uint64_t offset, struct bytes content) {
    bool is_same = stored && stored->size == seen.size && have_same_header(stored, &seen, "etag");
    bool is_older = stored && seen.confirmed_at < stored->confirmed_at;
    if (is_older && !is_same)
        return true;
    if (stored && !is_same)
        remove_chunks(dir, stored);
    if (is_same)
        seen.id = stored->id;
    else if (getrandom(&seen.id, sizeof seen.id, 0) < 0)
        return false;

    bool is_news = !is_same || (!is_older && is_worth_rewriting(dir, stored, &seen));
    if ((is_news && !write_description(dir, name, &seen)) ||
        !add_to_chunks(dir, &seen, offset, content))
        return false;
    /* Without their description the chunks are lost, so it must not be evicted before them. */
    utimensat(dir->fd, description_path(name).text, NULL, AT_SYMLINK_NOFOLLOW);
    return true;
}

bool object_files_add(struct cache_dir *dir, struct disk_id name, const struct description *seen,
                      uint64_t offset, struct bytes content) {
    struct arena arena = {0};
    struct description stored;
    bool is_stored = object_files_describe(dir, name, &stored, &arena, MAY_WAIT);
    bool ok = add_version(dir, name, *seen, is_stored ? &stored : NULL, offset, content);
    arena_free(&arena);
    return ok;
}

bool object_files_remove(struct cache_dir *dir, struct disk_id name) {
    struct arena arena = {0};
    struct description stored;
    bool is_stored = object_files_describe(dir, name, &stored, &arena, MAY_WAIT);
    struct cache_path path = description_path(name);
    bool ok = cache_dir_remove(dir, &path);
    if (ok && is_stored)
        remove_chunks(dir, &stored);
    arena_free(&arena);
    return ok;
}
