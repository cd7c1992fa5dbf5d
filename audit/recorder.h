/* Audits the traffic of a server in this process, by way of its ledger lines, so that the result
 * is what `keyhole audit` would say of its ledger. */
#pragma once

#include <pthread.h>

#include "audit/audit.h"
#include "audit/trace.h"
#include "meter/ledger_line.h"

/* Audits every bill that it is given. */
struct recorder {
    struct audit *audit;
    bool traces; /* Set it before the first bill. */
    struct trace trace;

    struct ledger_settings settings;
    pthread_mutex_t lock; /* Guards the audit, the trace and `err` while the server runs. */
    struct err err;
};

/* Close it even if this fails. */
bool recorder_open(struct recorder *recorder, const struct meter_config *config, struct err *err);
void recorder_close(struct recorder *recorder);

/* Any thread may call it, until recorder_finish(), which reports a failure. */
void recorder_add(struct recorder *recorder, const struct bill *bill);
bool recorder_finish(struct recorder *recorder, struct err *err);

/* The HTML report of a meter's recent traffic. It takes too long for an event loop. */
bool report_recent_traffic(struct meter *meter, struct text *html, struct err *err);
