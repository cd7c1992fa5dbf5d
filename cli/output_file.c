#include "cli/output_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include "proxy/storage/local_file.h"
#include "proxy/storage/scratch.h"

static bool cannot_write(const char *location, struct err *err) {
    return err_set(err, ERR_SYSTEM, "cannot write %s: %m",
                   strcmp(location, "-") == 0 ? "standard output" : location);
}

static bool is_pipe_or_device(const char *location) {
    struct stat status;
    return stat(location, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

static bool is_temporary(const struct output_file *file) {
    return file->storage || file->path;
}

static bool aim_at_object(struct output_file *file, const struct fetch_config *config,
                          struct err *err) {
    file->storage = storage_open(file->location, config, err);
    if (!file->storage)
        return false;
    if (!*file->storage->key)
        return err_set(err, ERR_INVALID, "%s names no object: use s3://BUCKET/KEY", file->location);
    return storage_check_put(file->storage, file->storage->key, err);
}

/* A link stays, and what it leads to is replaced. */
static bool aim_at_path(struct output_file *file, struct err *err) {
    struct stat status;
    bool is_link = lstat(file->location, &status) == 0 && S_ISLNK(status.st_mode);
    file->path = is_link ? realpath(file->location, NULL) : strdup(file->location);
    if (file->path)
        return local_file_check(file->path, err);
    if (!is_link)
        return err_no_memory(err);
    return err_set(err, ERR_SYSTEM,
                   "cannot write %s: the link leads to no file (%m): name the file itself, or - "
                   "for standard output",
                   file->location);
}

bool output_file_open(struct output_file *file, const char *location,
                      const struct fetch_config *config, struct err *err) {
    file->location = location;
    if (strcmp(location, "-") == 0)
        file->stream = stdout;
    else if (is_pipe_or_device(location))
        file->stream = fopen(location, "we");
    else if (strstr(location, "://") ? aim_at_object(file, config, err) : aim_at_path(file, err))
        file->stream = scratch_open(err);
    return file->stream || cannot_write(location, err);
}

bool output_file_check(const char *location, const struct fetch_config *config, struct err *err) {
    /* Opening a pipe waits for its reader, and closing it sends that reader away. */
    if (is_pipe_or_device(location))
        return access(location, W_OK) == 0 || cannot_write(location, err);
    struct output_file file = {0};
    bool ok = output_file_open(&file, location, config, err);
    output_file_close(&file);
    return ok;
}

bool output_file_write(void *output, struct bytes bytes, struct err *err) {
    const struct output_file *file = output;
    if (is_temporary(file))
        return scratch_write(file->stream, bytes, err);
    return bytes.len == 0 || fwrite(bytes.ptr, bytes.len, 1, file->stream) == 1 ||
           cannot_write(file->location, err);
}

bool output_file_commit(struct output_file *file, struct err *err) {
    if (!is_temporary(file))
        return fflush(file->stream) == 0 || cannot_write(file->location, err);
    uint64_t size = (uint64_t)ftello(file->stream);
    int fd = fileno(file->stream);
    return scratch_rewind(file->stream, err) &&
           (file->path ? local_file_put(file->path, fd, size, err)
                       : storage_put(file->storage, file->storage->key, fd, size, err));
}

void output_file_close(struct output_file *file) {
    if (file->stream && file->stream != stdout)
        fclose(file->stream);
    storage_close(file->storage);
    free(file->path);
}
