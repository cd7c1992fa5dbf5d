/* A bill as one line of the ledger. docs/auditing.md describes the format. */
#pragma once

#include "meter/meter.h"

#define LEDGER_VERSION 1

extern const char *const purpose_names[PURPOSE_AHEAD + 1];

/* The server's settings as every line repeats them, so that any part of a ledger stands alone. */
struct ledger_settings {
    char text[128];
    enum store_kind store;
};
struct ledger_settings ledger_settings_of(const struct meter_config *config);

/* Appends the line and its newline. It runs for every request, so it avoids printf. */
void ledger_line_write(struct text *out, const struct bill *bill, const struct tally *tally,
                       const struct ledger_settings *settings);
