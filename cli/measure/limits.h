/* The budgets of a measurement, as its flags give them. */
#pragma once

#include "audit/report/measurement.h"
#include "cli/command.h"

struct limit {
    enum { LIMIT_NONE, LIMIT_ABSOLUTE, LIMIT_RELATIVE } kind;
    double value; /* For a relative one, the percentage above the baseline. */
};

struct limits {
    struct limit calls, bytes, usd;
};

/* Each also takes a percentage such as +5%. */
flag_parser flag_call_limit, flag_byte_limit, flag_usd_limit;

bool limits_are_given(const struct limits *limits);
bool limits_need_baseline(const struct limits *limits);

/* Appends a line for each limit that the audit's total exceeds. */
void limits_check(const struct limits *limits, const struct audit *audit,
                  const struct baseline *baseline, struct text *excess);
