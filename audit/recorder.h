/* Audits a running server's bills as they settle. */
#pragma once

#include <pthread.h>

#include "audit/audit.h"
#include "meter/ledger_line.h"
#include "proxy/server.h"

struct recorder {
    struct bill_listener listener; /* For server_start(). */
    struct audit *audit;

    struct ledger_settings settings;
    pthread_mutex_t lock; /* Guards the audit and `err` while the server runs. */
    struct err err;
};

/* Close it even if this fails. */
bool recorder_open(struct recorder *recorder, const struct server_config *config, struct err *err);
bool recorder_finish(struct recorder *recorder, struct err *err); /* After server_stop(). */
void recorder_close(struct recorder *recorder);
