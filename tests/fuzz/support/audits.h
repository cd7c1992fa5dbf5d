/* The work that the targets for ledgers and access logs share. */
#pragma once

#include "tests/fuzz/support/fuzz.h"

/* Audits a source, and requires reports that are sound and do not depend on how it was cut up. */
void audit_source(struct bytes source);
