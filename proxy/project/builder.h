/* Which build wrote a file. The file's name says so, and so a later build can tell what a dead one
 * left behind from what a running one has yet to publish, without a lock:
 *
 *   <start, ms since 1970>-<machine>-<process id>-<number>.hfile */
#pragma once

#include "base/bytes.h"

struct builder {
    uint64_t started;
    uint64_t machine; /* A hash of the scope in which `process` means something. */
    uint64_t process;
};

struct builder builder_self(void);

struct file_name {
    char text[96];
};
struct file_name builder_file_name(const struct builder *builder, uint64_t number);

/* False for a name of any other form. */
bool builder_of_file(struct bytes name, struct builder *out);

bool builder_equal(const struct builder *a, const struct builder *b);

enum builder_life {
    BUILDER_RUNNING,
    BUILDER_GONE, /* Or this very process, which knows what it still needs. */
    BUILDER_ELSEWHERE,
};
enum builder_life builder_life(const struct builder *builder);
