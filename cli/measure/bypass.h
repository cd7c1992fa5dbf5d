/* Notices when the measured command goes around the proxy. It looks in /proc at the connections of
 * the command's processes, so it can miss one that is open only for a moment. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct bypass_watch {
    unsigned proxy_port;
    unsigned origin_port; /* 0 for a folder. */
    bool has_warned;
};

/* `origin` is an endpoint's URL, a folder, or NULL for AWS. */
struct bypass_watch bypass_watch_of(const char *proxy_url, const char *origin);

/* Logs one warning, the first time that `command` or a descendant is connected to the origin's
 * port or to that of HTTPS. */
void bypass_look(struct bypass_watch *watch, pid_t command);

/* Logs what to add to the readers that the environment cannot point at the proxy. */
void bypass_log_remedies(void);
