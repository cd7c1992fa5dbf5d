#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/audit/sources.h"
#include "cli/progress.h"

enum { CHUNK = 256 * KIB };

struct source {
    struct log_reader *reader;
    uint64_t size; /* Of all its files. A pipe's is unknown, and counts as 0. */
    struct progress progress;
};

typedef bool file_action(struct source *source, const FTSENT *file, struct err *err);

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

static bool read_stream(struct source *source, int fd, const char *name, struct err *err) {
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

static bool read_file(struct source *source, const FTSENT *file, struct err *err) {
    int fd = open(file->fts_path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return err_set(err, ERR_SYSTEM, "cannot open %s: %m", file->fts_path);
    bool ok = read_stream(source, fd, file->fts_path, err);
    close(fd);
    return ok;
}

static bool add_size(struct source *source, const FTSENT *file, struct err *err) {
    (void)err;
    if (file->fts_info == FTS_F)
        source->size += (uint64_t)file->fts_statp->st_size;
    return true;
}

static bool visit(FTS *tree, FTSENT *entry, file_action *action, struct source *source,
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

static bool walk(const char *path, file_action *action, struct source *source, struct err *err) {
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
    struct source source = {.reader = reader};
    bool is_standard = strcmp(path, "-") == 0;
    if (!is_standard && !walk(path, add_size, &source, err))
        return false;
    progress_start(&source.progress, "bytes", source.size);
    bool ok = is_standard ? read_stream(&source, STDIN_FILENO, "standard input", err)
                          : walk(path, read_file, &source, err);
    progress_end(&source.progress);
    return ok;
}
