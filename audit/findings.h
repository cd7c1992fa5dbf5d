/* Names what an audit's sums show to be wasteful, and what to do about it. */
#pragma once

#include "audit/audit.h"

/* Fills in audit->findings, dearest first, from ranked breakdowns. False when memory runs out. */
bool findings_collect(struct audit *audit);
