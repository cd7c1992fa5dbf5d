#include "lake/projection_usage.h"

const char *mismatch_word(enum mismatch mismatch) {
    static const char *const words[] = {
        [MISMATCH_NONE] = "",
        [MISMATCH_COMPACTED] = "compacted",
        [MISMATCH_ROLLBACK] = "rollback",
        [MISMATCH_CHANGED] = "changed",
        [MISMATCH_DELETED] = "deleted",
        [MISMATCH_REORDERED] = "reordered",
        [MISMATCH_SCHEMA] = "schema",
        [MISMATCH_RECREATED] = "recreated",
        [MISMATCH_VERSION] = "version",
        [MISMATCH_DAMAGED] = "damaged",
        [MISMATCH_UNREADABLE] = "unreadable",
    };
    return words[mismatch];
}

void projection_usage_note(struct projection_usage *usage, enum projection_outcome outcome) {
    if (outcome > usage->outcome)
        usage->outcome = outcome;
}

void projection_usage_disable(struct projection_usage *usage, enum mismatch reason) {
    if (usage->outcome != PROJECTION_DISABLED)
        usage->reason = reason;
    usage->outcome = PROJECTION_DISABLED;
}

bool projection_usage_hold(struct projection_usage *usage, struct shared *value, struct err *err) {
    if (array_push(&usage->held, value))
        return true;
    shared_release(value);
    return err_no_memory(err);
}

void projection_usage_free(struct projection_usage *usage) {
    for (size_t i = 0; i < usage->held.count; i++)
        shared_release(usage->held.items[i]);
    array_free(&usage->held);
    *usage = (struct projection_usage){0};
}

enum mismatch mismatch_of_failure(const struct err *err) {
    switch (err->kind) {
    case ERR_WOULD_BLOCK:
    case ERR_MEMORY:
    case ERR_CANCELLED:
        return MISMATCH_NONE;
    case ERR_NOT_HFILE:
    case ERR_CORRUPT:
    case ERR_UNSUPPORTED:
    case ERR_LIMIT:
    case ERR_NOT_FOUND:
    case ERR_CHANGED:
        return MISMATCH_DAMAGED;
    default:
        return MISMATCH_UNREADABLE;
    }
}
