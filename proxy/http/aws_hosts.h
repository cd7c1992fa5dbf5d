/* The host names of S3 and STS in each of AWS's partitions. */
#pragma once

#include "base/arena.h"

/* Which of a service's endpoints, as AWS_USE_FIPS_ENDPOINT and AWS_USE_DUALSTACK_ENDPOINT ask. */
struct aws_variant {
    bool fips, dual_stack;
};

/* Both are NULL when memory runs out. */
const char *aws_s3_host(struct arena *arena, const char *region, struct aws_variant variant);
const char *aws_sts_host(struct arena *arena, const char *region, struct aws_variant variant);

bool aws_has_fips_s3(const char *region);

/* Whether a host is any of AWS's. */
bool is_aws_host(struct bytes host);

/* s3.amazonaws.com or s3.REGION.ENDING, as against FIPS, dual-stack and private hosts. */
bool is_regional_s3_host(struct bytes host);
