/* Preloaded into keyhole, to give it name servers, authorities and a disk that a test controls.
 *
 * Every name under .test has the loopback addresses in $FAKE_ADDRESSES, and is never sent to a real
 * name server. A lookup of a name that starts with "slow" creates the file $FAKE_LOOKUP_GATE, and
 * lasts until that is deleted. Paths under /etc/ssl/certs lead to the folder $FAKE_CERTS. While the
 * file $FAKE_FULL_DISK exists every pwrite() fails, and while $FAKE_STALLED_DISK does every pread()
 * waits. */
#undef _FILE_OFFSET_BITS /* It would rename the functions that are defined here. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static int exists(const char *path) {
    return path && access(path, F_OK) == 0;
}

static void wait_while_exists(const char *path) {
    while (exists(path))
        usleep(5000);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */
int getaddrinfo(const char *name, const char *port, const struct addrinfo *hints,
                struct addrinfo **found) {
    const char *addresses = getenv("FAKE_ADDRESSES"), *gate = getenv("FAKE_LOOKUP_GATE");
    if (!name || !strstr(name, ".test"))
        return REAL(getaddrinfo)(name, port, hints, found);
    if (gate && strncmp(name, "slow", strlen("slow")) == 0) {
        close(creat(gate, 0600));
        wait_while_exists(gate);
    }
    char list[256], *rest = list;
    snprintf(list, sizeof list, "%s", addresses ? addresses : "127.0.0.1");
    struct addrinfo numeric = *hints, **end = found;
    numeric.ai_flags = AI_NUMERICHOST;
    for (const char *address; (address = strsep(&rest, ","));) {
        int error = REAL(getaddrinfo)(address, port, &numeric, end);
        if (error)
            return error;
        while (*end)
            end = &(*end)->ai_next;
    }
    return 0;
}

static const char *redirect(const char *path, char room[static PATH_MAX]) {
    static const char system_folder[] = "/etc/ssl/certs";
    const char *folder = getenv("FAKE_CERTS");
    if (!folder || strncmp(path, system_folder, strlen(system_folder)) != 0)
        return path;
    snprintf(room, PATH_MAX, "%s%s", folder, path + strlen(system_folder));
    return room;
}

FILE *fopen(const char *path, const char *mode) {
    char room[PATH_MAX];
    return REAL(fopen)(redirect(path, room), mode);
}

FILE *fopen64(const char *path, const char *mode) {
    return fopen(path, mode);
}

int stat(const char *path, struct stat *status) {
    char room[PATH_MAX];
    return fstatat(AT_FDCWD, redirect(path, room), status, 0);
}

ssize_t pwrite64(int fd, const void *content, size_t size, off64_t offset) {
    if (!exists(getenv("FAKE_FULL_DISK")))
        return REAL(pwrite64)(fd, content, size, offset);
    errno = ENOSPC;
    return -1;
}

ssize_t pread64(int fd, void *room, size_t size, off64_t offset) {
    wait_while_exists(getenv("FAKE_STALLED_DISK"));
    return REAL(pread64)(fd, room, size, offset);
}

ssize_t preadv64v2(int fd, const struct iovec *parts, int count, off64_t offset, int flags) {
    if (!exists(getenv("FAKE_STALLED_DISK")) || !(flags & RWF_NOWAIT))
        return REAL(preadv64v2)(fd, parts, count, offset, flags);
    errno = EAGAIN;
    return -1;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
