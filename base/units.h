/* Sizes and durations as people write them. */
#pragma once

#include "base/bytes.h"
#include "base/err.h"

/* Durations and clock readings are nanoseconds. */
#define MILLISECOND ((uint64_t)1000 * 1000)
#define SECOND (1000 * MILLISECOND)

/* `4096`, `64KiB`, `64k`, `1.5 MB`, in any letter case: k, m, g are binary; kB, MB, GB decimal. */
bool parse_size(struct bytes text, uint64_t *size, struct err *err);

/* `0`, `2ms`, `1.5s`, `5m`, `2h`, `7d`. */
bool parse_duration(struct bytes text, uint64_t *nanoseconds, struct err *err);

/* A whole number; `_` and `,` may group its thousands. */
bool parse_count(struct bytes text, uint64_t *count, struct err *err);

/* For people: printf("%s", human_size(n).text) gives `418 B` or `1.5 MiB`; human_count, `1,024`. */
struct human {
    char text[32];
};
struct human human_size(uint64_t size);
struct human human_count(uint64_t count);

/* For flags that we suggest, since parse_size() reads it back without loss: `64KiB`, `4772`. */
struct human exact_size(uint64_t size);
