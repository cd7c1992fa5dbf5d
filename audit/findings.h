/* Names what an audit's sums show to be wasteful, and what to do about it. */
#pragma once

#include "audit/audit.h"

/* Fixed rates that weigh calls against bytes, so that which findings appear does not depend on
 * the audit's prices. */
extern const struct prices findings_yardstick;

/* Fills in audit->findings, dearest first, from ranked breakdowns. False when memory runs out. */
bool findings_collect(struct audit *audit);
