#include "cli/sample/output.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "proxy/storage/local_file.h"

static bool cannot_write(const char *path, struct err *err) {
    return err_set(err, ERR_SYSTEM, "cannot write %s: %s", path, strerror(errno));
}

bool output_claim(const char *folder, struct err *err) {
    make_parent_folders(folder);
    DIR *listing = mkdir(folder, 0777) == 0 || errno == EEXIST ? opendir(folder) : NULL;
    if (!listing)
        return cannot_write(folder, err);
    bool empty = true;
    for (const struct dirent *entry; empty && (entry = readdir(listing));)
        empty = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
    closedir(listing);
    return empty || err_set(err, ERR_SYSTEM, "%s is not empty: name a new folder", folder);
}

bool output_open(struct output *output, const char *folder, const char *path, struct err *err) {
    char *whole;
    if (asprintf(&whole, "%s/%s", folder, path) < 0)
        return err_no_memory(err);
    make_parent_folders(whole);
    *output = (struct output){fopen(whole, "wxe"), whole};
    return output->file || cannot_write(whole, err);
}

bool output_write(void *output, struct bytes bytes, struct err *err) {
    const struct output *self = output;
    return bytes.len == 0 || fwrite(bytes.ptr, bytes.len, 1, self->file) == 1 ||
           cannot_write(self->path, err);
}

bool output_close(struct output *output, struct err *err) {
    bool ok = !output->file || fclose(output->file) == 0 || cannot_write(output->path, err);
    free(output->path);
    *output = (struct output){0};
    return ok;
}

bool output_put(const char *folder, const char *path, const struct text *content, struct err *err) {
    struct output output = {0};
    bool ok = text_ok(content, err) && output_open(&output, folder, path, err) &&
              output_write(&output, text_bytes(content), err);
    return output_close(&output, err) && ok;
}
