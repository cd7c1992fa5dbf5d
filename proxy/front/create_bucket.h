/* CreateBucket, which tools such as rclone send before they upload. keyhole creates no bucket, but
 * says so as S3 does if there is one already. */
#pragma once

#include "proxy/front/request.h"

bool is_create_bucket(const struct request *request);

bool create_bucket_accept(struct request *request, struct err *err);
