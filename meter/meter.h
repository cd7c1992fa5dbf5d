/* Where a server's settled bills go: the ledger, the metrics, and a window of recent ledger lines.
 */
#pragma once

#include "base/text.h"
#include "coalesce/coalesce.h"
#include "meter/bill.h"
#include "meter/metrics.h"
#include "meter/prices.h"

struct meter;

struct meter_config {
    const char *ledger; /* A path, "-" for standard output, or NULL. */
    bool publishes;     /* Keep metrics and recent traffic for the admin listener. */
    const char *prices_name;
    struct prices prices;
    /* The settings in force, which reports compare others with. */
    struct coalesce_rule rule;
    uint64_t cache_size;
    bool observe;
};

struct meter *meter_open(const struct meter_config *config, struct err *err);
void meter_close(struct meter *meter); /* Flushes the ledger. Accepts NULL. */

/* Any thread may call it, an event loop too: it never waits for a disk. */
void meter_record(struct meter *meter, const struct bill *bill);

void meter_reopen_ledger(struct meter *meter);

/* For the admin listener. Any thread may call them, but not an event loop: they take a while. */
void meter_write_metrics(struct meter *meter, struct text *out);
void meter_copy_recent(struct meter *meter, struct text *lines); /* The last 4 to 8 MiB of them. */

const struct meter_config *meter_config(const struct meter *meter);
