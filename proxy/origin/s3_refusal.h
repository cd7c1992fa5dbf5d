/* What an error reply says about keyhole's own credentials and region. */
#pragma once

#include "proxy/origin/origin.h"

bool refusal_says_expired(const struct s3_error *error);

/* The region that a redirect names, or "". */
const char *refusal_region(const struct reply *reply, const struct s3_error *error);

/* As `advise` in struct origin_ops. */
const char *refusal_advice(const struct s3_error *error, bool was_signed);
