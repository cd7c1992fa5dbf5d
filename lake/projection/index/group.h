/* Merges one file group of an index into one HFile. */
#pragma once

#include <stdio.h>

#include "lake/projection/project.h"
#include "lake/projection/manifest.h"

/* Writes the file to `out`, and describes it in `*group`, all but its name and ETag. The
 * description lives in the manifest's arena, and the schemas are added to the manifest. */
bool group_write(struct project *project, const struct table_index *index,
                 const struct file_slice *slice, struct manifest *manifest, FILE *out,
                 struct projected_group *group, struct err *err);
