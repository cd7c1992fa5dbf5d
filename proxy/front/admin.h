/* The admin listener: metrics and the live report, on a thread of its own. */
#pragma once

#include "meter/meter.h"

struct admin {
    struct meter *meter;
    void (*write_metrics)(struct admin *, struct text *); /* Those that are not the meter's. */
    /* Refuse a Host that is not this machine. Nothing here is authenticated, so a web page could
     * otherwise read the report by pointing its own name at loopback. */
    bool checks_host;
    struct MHD_Daemon *daemon;
};

/* Takes over the listening socket, if it succeeds. */
bool admin_start(struct admin *admin, int fd, struct err *err);
void admin_stop(struct admin *admin); /* Accepts one that has not started. */
