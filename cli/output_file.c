#include "cli/output_file.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static bool cannot_write(const struct output_file *file, struct err *err) {
    return err_set(err, ERR_SYSTEM, "cannot write %s%s: %m",
                   file->storage ? "a temporary copy of " : "",
                   file->stream == stdout ? "standard output" : file->location);
}

/* A local file's key is its absolute path without the first slash. */
static bool name_local_file(struct output_file *file, struct err *err) {
    char path[PATH_MAX];
    if (realpath(file->location, path))
        text_puts(&file->key, path + 1);
    else if (file->location[0] == '/')
        text_puts(&file->key, file->location + 1);
    else if (getcwd(path, sizeof path))
        text_printf(&file->key, "%s/%s", path + 1, file->location);
    else
        return cannot_write(file, err);
    return true;
}

bool output_file_open(struct output_file *file, const char *location,
                      const struct fetch_config *config, struct err *err) {
    file->location = location;
    bool is_standard = strcmp(location, "-") == 0, is_url = strstr(location, "://") != NULL;
    struct stat status;
    if (is_standard || (stat(location, &status) == 0 && !S_ISREG(status.st_mode))) {
        file->stream = is_standard ? stdout : fopen(location, "we");
        return file->stream || cannot_write(file, err);
    }
    if (!is_url && !name_local_file(file, err))
        return false;
    file->storage = storage_open(is_url ? location : "/", config, err);
    if (!file->storage)
        return false;
    if (is_url)
        text_puts(&file->key, file->storage->key);
    if (!text_ok(&file->key, err))
        return false;
    if (file->key.len == 0)
        return err_set(err, ERR_INVALID, "%s names no object: use s3://BUCKET/KEY", location);
    file->stream = tmpfile();
    return file->stream || cannot_write(file, err);
}

bool output_file_write(void *file, struct bytes bytes, struct err *err) {
    FILE *stream = ((struct output_file *)file)->stream;
    return bytes.len == 0 || fwrite(bytes.ptr, bytes.len, 1, stream) == 1 ||
           cannot_write(file, err);
}

bool output_file_commit(struct output_file *file, struct err *err) {
    if (fflush(file->stream) != 0)
        return cannot_write(file, err);
    return !file->storage || storage_put(file->storage, text_str(&file->key), fileno(file->stream),
                                         (uint64_t)ftello(file->stream), err);
}

void output_file_close(struct output_file *file) {
    if (file->stream && file->stream != stdout)
        fclose(file->stream);
    storage_close(file->storage);
    text_free(&file->key);
}
