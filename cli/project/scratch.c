#include "cli/project/scratch.h"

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

/* For file systems without O_TMPFILE. */
static int open_and_unlink(void) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/keyhole-XXXXXX", scratch_folder());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

FILE *scratch_open(struct err *err) {
    int fd = open(scratch_folder(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        fd = open_and_unlink();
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

bool scratch_read(FILE *file, void *out, size_t size, struct err *err) {
    errno = EIO; /* What an early end amounts to. */
    return size == 0 || fread(out, size, 1, file) == 1 || scratch_failed("read", err);
}
