#include "proxy/storage/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static const char *scratch_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static bool scratch_failed(const char *action, struct err *err) {
    return err_set(err, ERR_SYSTEM,
                   "cannot %s a temporary file in %s: %s; make room there or set TMPDIR", action,
                   scratch_folder(), strerror(errno));
}

int open_unnamed_file(const char *folder) {
    int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0)
        return fd;
    /* Some file systems have no O_TMPFILE. */
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/keyhole-XXXXXX", folder);
    fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

FILE *scratch_open(struct err *err) {
    int fd = open_unnamed_file(scratch_folder());
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w+");
    if (!file) {
        scratch_failed("create", err);
        if (fd >= 0)
            close(fd);
    }
    return file;
}

bool scratch_write(FILE *file, struct bytes bytes, struct err *err) {
    return bytes.len == 0 || fwrite(bytes.ptr, bytes.len, 1, file) == 1 ||
           scratch_failed("write", err);
}

bool scratch_rewind(FILE *file, struct err *err) {
    return (fflush(file) == 0 && fseek(file, 0, SEEK_SET) == 0) || scratch_failed("write", err);
}

static struct scratch_file *open_scratch(struct err *err) {
    return (struct scratch_file *)scratch_open(err);
}

static bool write_scratch(struct scratch_file *file, struct bytes bytes, struct err *err) {
    return scratch_write(scratch_stream(file), bytes, err);
}

static bool rewind_scratch(struct scratch_file *file, struct err *err) {
    return scratch_rewind(scratch_stream(file), err);
}

static bool read_scratch(struct scratch_file *file, void *out, size_t size, struct err *err) {
    errno = EIO; /* What an early end amounts to. */
    return size == 0 || fread(out, size, 1, scratch_stream(file)) == 1 ||
           scratch_failed("read", err);
}

static void close_scratch(struct scratch_file *file) {
    if (file)
        fclose(scratch_stream(file));
}

const struct scratch_ops temporary_files = {open_scratch, write_scratch, rewind_scratch,
                                            read_scratch, close_scratch};
