/* File slices: which base file and logs of a file group are current. The data table and the
 * metadata table follow the same rules. */
#pragma once

#include "lake/hudi/timeline.h"

#define EXTERNAL_SUFFIX "_hudiext"

/* The parts of the name are views of it. */
struct table_file {
    struct bytes name; /* In its partition's folder. */
    struct bytes file_id;
    struct bytes time;
    struct bytes write_token;
    uint64_t log_version;
    uint64_t size;
    const char *etag; /* NULL unless it comes from a listing that gives ETags. */
    bool is_log;
    bool is_external; /* Another format wrote it. Its name may have folders. */
    bool is_late;     /* A log that completed after the group's oldest base file was begun. */
    bool is_gone;     /* It is known only from the timeline: it has been deleted. */
};

struct table_files {
    ARRAY_OF(struct table_file);
};

/* Borrows `name`. False for anything but a base file or a log file. */
bool table_file_parse(struct bytes name, uint64_t size, struct table_file *out);

/* The same for a name from an index or a commit, which may be that of an external file. It is
 * copied to `arena`, which the caller must check. */
bool table_file_copy(struct bytes name, uint64_t size, struct arena *arena, struct table_file *out);

/* Adds a copy of a listing's base and log files. */
bool table_files_add_listed(struct table_files *files, const struct listing *folder,
                            struct arena *arena, struct err *err);

/* Sorts by group, base files before logs, oldest first, and joins entries for the same file. */
void table_files_sort(struct table_files *files);
int table_file_compare(const void *left, const void *right);

/* In a sorted list, the position after the group that starts at `first`. */
size_t table_files_group_end(const struct table_files *files, size_t first);

struct file_slice {
    struct bytes partition;
    struct bytes file_id;
    struct bytes instant;          /* Of the base file, or else of the first log. */
    const struct table_file *base; /* May be NULL. */
    const struct table_file *logs; /* In the order in which they apply. */
    size_t log_count;
    struct bytes
        bootstrap_file; /* The URL of the file with the data columns of `base`, or empty. */
};

struct file_slices {
    ARRAY_OF(struct file_slice);
};

/* The base file, if there is one, and then the logs. */
static inline size_t slice_file_count(const struct file_slice *slice) {
    return (slice->base != NULL) + slice->log_count;
}

static inline const struct table_file *slice_file(const struct file_slice *slice, size_t index) {
    return slice->base && index == 0 ? slice->base : &slice->logs[index - (slice->base != NULL)];
}

struct slice_rules {
    const struct timeline *timeline;
    unsigned table_version;
    struct bytes as_of; /* Later instants do not count. Empty for no limit. */
};

/* Whether a file belongs to the table, now or in an older slice. */
bool table_file_is_committed(const struct table_file *file, const struct slice_rules *rules);

/* Appends the latest slice of each group, by file id. `files` must be sorted. The slices point
 * into it, and it is of no other use afterwards. */
bool slices_select(struct table_files *files, struct bytes partition,
                   const struct slice_rules *rules, struct arena *arena, struct file_slices *out,
                   struct err *err);
