/* Reads JSON in place, a value at a time. An audit reads millions of lines, and building a tree
 * for each takes ten times as long. A mistake sets `failed`, which stays set and ends all loops:
 * read a whole line, then check once. */
#pragma once

#include "base/text.h"

struct json_scan {
    const uint8_t *at, *end;
    struct text *strings; /* Holds those with escapes. Needs room for the whole input. */
    bool failed;
    const uint8_t *mistake; /* Where it failed. */
};

/* for (bool first = true; json_scan_member(scan, &first, &name);) reads or skips each value. */
bool json_scan_member(struct json_scan *scan, bool *first, struct bytes *name);
bool json_scan_element(struct json_scan *scan, bool *first);

bool json_scan_null(struct json_scan *scan); /* Takes a null if one is next. */
bool json_scan_bool(struct json_scan *scan);
uint64_t json_scan_count(struct json_scan *scan); /* A whole number, not negative. */
struct bytes json_scan_string(struct json_scan *scan);
void json_scan_skip(struct json_scan *scan);

bool json_scan_fail(struct json_scan *scan); /* For mistakes that the caller sees. False. */
bool json_scan_done(struct json_scan *scan); /* All was read, and without a mistake. */
