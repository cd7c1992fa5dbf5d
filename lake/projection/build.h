/* A build under way, as the source that supplies its groups sees it. */
#pragma once

#include "lake/projection/contents.h"
#include "lake/projection/lease.h"
#include "seek/hfile/writer.h"

struct build {
    struct project *project;
    struct build_id id;
    struct build_lease lease;
    struct store_contents before; /* Groups that are kept borrow from its manifest. */
    struct manifest *manifest;    /* The new one. */
    size_t groups_written;
    bool has_changed; /* The manifest must be written, even if it has the same groups. */
};

/* Whether a group of the previous manifest still has its file, and may be kept. */
bool build_may_keep(const struct build *build, const struct projected_group *old);
bool build_keep_group(struct build *build, const struct projected_group *old, struct err *err);

/* Adds a group's records to its file, in the order of their keys. */
typedef bool group_filler(void *context, struct hfile_writer *writer, struct err *err);

/* Writes and uploads the file of a group, and adds the group to the manifest. The caller describes
 * all of it but its file, in the manifest's arena: its schemas first, the rest by the end of
 * `fill`. */
bool build_write_group(struct build *build, struct projected_group *group, group_filler *fill,
                       void *context, struct err *err);

/* Call one of these often, such as every RECORDS_A_REPORT. They fail if the build must stop. */
enum { RECORDS_A_REPORT = 4096 };
bool build_carry_on(struct build *build, struct err *err);
bool build_report_progress(struct build *build, const char *unit, uint64_t done, uint64_t total,
                           struct err *err);
