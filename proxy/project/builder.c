#include "proxy/project/builder.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/saved_text.h"

/* Containers may share a host name or a kernel and still not see each other's processes. */
static uint32_t this_machine(void) {
    char host[256] = "", processes[64] = "";
    gethostname(host, sizeof host - 1);
    if (readlink("/proc/self/ns/pid", processes, sizeof processes - 1) < 0)
        processes[0] = '\0';
    struct text scope = {0};
    read_whole_file("/proc/sys/kernel/random/boot_id", KIB, &scope, &(struct err){0});
    text_printf(&scope, "%s %s", host, processes);
    uint32_t hash = XXH32(scope.ptr, scope.len, 0);
    text_free(&scope);
    return hash;
}

struct builder builder_self(void) {
    return (struct builder){clock_wall() / MILLISECOND, this_machine(), (uint64_t)getpid()};
}

struct file_name builder_file_name(const struct builder *builder, uint64_t number) {
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%" PRIu64 "-%" PRIu64 "-%" PRIu64 "-%04" PRIu64 ".hfile",
             builder->started, builder->machine, builder->process, number);
    return name;
}

bool builder_of_file(struct bytes name, struct builder *out) {
    return bytes_to_u64(bytes_split(&name, '-'), &out->started) &&
           bytes_to_u64(bytes_split(&name, '-'), &out->machine) &&
           bytes_to_u64(bytes_split(&name, '-'), &out->process) &&
           bytes_find(name, BYTES(".hfile")) != BYTES_NOT_FOUND;
}

bool builder_equal(const struct builder *a, const struct builder *b) {
    return a->started == b->started && a->machine == b->machine && a->process == b->process;
}

enum builder_life builder_life(const struct builder *builder) {
    if (builder->machine != this_machine() || builder->process > INT32_MAX)
        return BUILDER_ELSEWHERE;
    pid_t process = (pid_t)builder->process;
    bool is_gone = process == getpid() || (kill(process, 0) != 0 && errno == ESRCH);
    return is_gone ? BUILDER_GONE : BUILDER_RUNNING;
}
