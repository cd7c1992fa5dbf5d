/* S3's listings, made from a folder. These functions block. */
#pragma once

#include "base/params.h"
#include "base/text.h"
#include "proxy/origin/folder_root.h"

/* One page of ListObjects or ListObjectsV2. */
bool folder_list_objects(const struct folder_root *root, const char *bucket,
                         const struct params *query, struct text *out, struct err *err);

bool folder_list_buckets(const struct folder_root *root, struct text *out, struct err *err);
