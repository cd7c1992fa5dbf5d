/* What a Referer header says about who is reading. */
#pragma once

#include "base/bytes.h"

/* The job id in Hadoop S3A's audit Referer, or nothing. */
struct bytes referer_job(struct bytes referer);

/* The part that is safe to record. Any other URL's query may hold record keys or a signature. */
struct bytes referer_without_secrets(struct bytes referer);
