/* A dataset together with its projections: which of them still describe it, and which suits a query
 * best. A projection stands for exactly the files that its manifest names. */
#pragma once

#include "lake/dataset/dataset.h"
#include "lake/projection/csv/records.h"

/* One request's hold on both. One thread at a time, and it must not move. */
struct projected_dataset {
    struct dataset dataset;
    struct projection_access access;
    struct projection_usage usage;
    struct found_projections projections;
};

/* Lists the files, finds the projections and settles the columns. It borrows what its arguments
 * point to. Close it after a failure too. */
bool projected_dataset_open(struct projected_dataset *self, struct store *store,
                            const struct file_list_request *location,
                            const struct csv_reading *reading, const struct projection_store *place,
                            struct err *err);
void projected_dataset_close(struct projected_dataset *self);

/* The columns that were inferred for the manifest, if that was from the sample that the dataset has
 * now. Otherwise, and for no manifest, NULL. */
const struct csv_columns *columns_known_from(const struct manifest *manifest,
                                             const struct dataset *dataset);

/* The digest of the dataset's sample, as a manifest holds it. */
struct short_digest sample_definition(const struct dataset *dataset);

#define NOT_COVERED UINT32_MAX

/* How a projection and the dataset's files differ. The rest means nothing if there is a mismatch.
 */
struct file_coverage {
    enum mismatch mismatch;
    uint32_t *positions; /* For each file of the dataset, among the manifest's. Or NOT_COVERED. */
    bool *is_in_view;    /* For each of the manifest's. Only a view can leave one out. */
    size_t newer_files;
    uint64_t newer_bytes;
};

/* It reads nothing. The result lives in the dataset's arena. */
bool coverage_check(struct dataset *dataset, const struct manifest *manifest,
                    struct file_coverage *out, struct err *err);

/* Whether the projection read each wanted column as the dataset now would. NULL wants all. */
bool projection_has_types(const struct dataset *dataset, const struct manifest *manifest,
                          const bool *is_wanted);

struct row_selection {
    const bool *is_wanted;        /* For each column. */
    const struct where *filter;   /* Or NULL. */
    const size_t *filter_columns; /* The position of each that the filter names. */
    struct row_order bucketing;   /* Without buckets if all rows are wanted. */
    unsigned bucket;
};

struct dataset_plan {
    const struct found_projection *projection; /* NULL if every file must be scanned. */
    struct file_coverage coverage;
    struct row_order order;
    struct selector selector; /* The caller frees it, after a failure too. */
};

/* Notes the outcome in the usage. */
bool dataset_plan_choose(struct projected_dataset *self, const struct row_selection *selection,
                         struct dataset_plan *plan, struct err *err);
