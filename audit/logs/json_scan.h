/* Reads JSON in place, a value at a time. An audit reads millions of lines, and building a tree
 * for each takes ten times as long. A mistake sets `failed`, which stays set and ends all loops:
 * read a whole line, then check once. */
#pragma once

#include "base/text.h"

#define JSON_NO_AMOUNT UINT64_MAX

struct json_scan {
    const uint8_t *at, *end;
    struct text *strings; /* Holds those with escapes. Needs room for the whole input. */
    bool failed;
    const uint8_t *mistake; /* Where it failed. */
};

/* for (bool first = true; json_scan_member(scan, &first, &name);) reads or skips each value. */
bool json_scan_member(struct json_scan *scan, bool *first, struct bytes *name);
bool json_scan_element(struct json_scan *scan, bool *first);

bool json_scan_is_string(struct json_scan *scan); /* Whether one is next. */
uint64_t json_scan_count(struct json_scan *scan); /* A whole number, not negative. */
struct bytes json_scan_string(struct json_scan *scan);
void json_scan_skip(struct json_scan *scan);

/* Says where a member of an object goes in a struct. Unknown members and nulls are skipped. */
struct json_field {
    struct bytes name;
    enum {
        JSON_FIELD_SKIPPED,
        JSON_FIELD_COUNT,  /* uint64_t */
        JSON_FIELD_AMOUNT, /* uint64_t, from any number; JSON_NO_AMOUNT if that is negative. */
        JSON_FIELD_STRING, /* struct bytes */
        JSON_FIELD_FLAG,   /* bool */
        JSON_FIELD_CUSTOM,
    } type;
    size_t offset;
    void (*take)(struct json_scan *scan, void *member); /* For JSON_FIELD_CUSTOM. */
};

#define JSON_NAME(name)                                                                            \
    { (const uint8_t *)(name), sizeof(name) - 1 }
#define JSON_FIELD(name, type, owner, member)                                                      \
    { JSON_NAME(name), JSON_FIELD_##type, offsetof(struct owner, member), NULL }
#define JSON_SKIPPED(name)                                                                         \
    { JSON_NAME(name), JSON_FIELD_SKIPPED, 0, NULL }
#define JSON_CUSTOM(name, take, offset)                                                            \
    { JSON_NAME(name), JSON_FIELD_CUSTOM, (offset), (take) }

/* It is fastest when the fields are listed in the order in which they are written. */
void json_scan_object(struct json_scan *scan, const struct json_field *fields, size_t count,
                      void *target);

static inline struct json_scan json_scan_over(struct bytes text, struct text *strings) {
    return (struct json_scan){.at = text.ptr, .end = text.ptr + text.len, .strings = strings};
}

bool json_scan_fail(struct json_scan *scan); /* For mistakes that the caller sees. False. */

/* Whether all of `text` was read without a mistake. `what` names it in the message. */
bool json_scan_done(struct json_scan *scan, struct bytes text, const char *what, struct err *err);
