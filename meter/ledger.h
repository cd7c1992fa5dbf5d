/* The ledger's file. Lines queue in memory and a thread of its own writes them, so a slow or full
 * disk costs lines, which are counted and logged, and never a request. */
#pragma once

#include "base/bytes.h"
#include "base/err.h"

struct ledger;

struct ledger_counts {
    uint64_t written, dropped; /* Lines. */
};

struct ledger *ledger_open(const char *path, struct err *err); /* "-" is standard output. */
void ledger_close(struct ledger *ledger); /* Writes what is queued. Accepts NULL. */

/* The rest may be called on any thread. */

/* `line` ends with its only newline. An empty one counts as dropped. */
void ledger_append(struct ledger *ledger, struct bytes line);

/* For rotation: the writer gives the old file what is queued, then opens the path again. A failure
 * is logged and the old file stays in use. */
void ledger_reopen(struct ledger *ledger);

struct ledger_counts ledger_counts(struct ledger *ledger);
