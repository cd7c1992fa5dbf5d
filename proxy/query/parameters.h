/* Reads the parameters of queries into typed values. Each gives an empty value for an absent
 * parameter, and refuses a malformed one by name. Results live in `arena` or borrow from `params`.
 */
#pragma once

#include "base/names.h"
#include "base/params.h"
#include "lake/where/where.h"

/* `name=true` or `false`. A bare name is true. */
bool parameter_switch(const struct params *params, const char *name, bool *value, struct err *err);

/* A parameter that has one possible value, such as `stale=ok`. */
bool parameter_word(const struct params *params, const char *name, const char *word, bool *is_given,
                    struct err *err);

/* A whole number within bounds, given at most once. If absent, it leaves `value` as it is. */
bool parameter_number(const struct params *params, const char *name, uint64_t least, uint64_t most,
                      uint64_t *value, struct err *err);

/* Every value of a parameter that may repeat, in order. */
bool parameter_list(const struct params *params, const char *name, struct arena *arena,
                    struct names *values, struct err *err);

/* The `partition` parameters, sorted. */
bool parameter_partitions(const struct params *params, struct arena *arena, struct names *out,
                          struct err *err);

/* `where`. */
bool parameter_filter(const struct params *params, struct arena *arena, const struct where **filter,
                      struct err *err);

/* A time as people write it, as the 17 digits of an instant. */
bool parameter_instant(const struct params *params, const char *name, struct arena *arena,
                       struct bytes *time, struct err *err);
