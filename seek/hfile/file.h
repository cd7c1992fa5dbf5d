/* The inside of an opened HFile. For seek/hfile/, and for describing a file. */
#pragma once

#include "seek/hfile/hfile.h"
#include "seek/hfile/rows.h"
#include "seek/hfile/trailer.h"

struct hfile {
    struct shared shared;
    struct trailer trailer;
    struct rows root;
    struct rows info;      /* Only its payload is used: see file_info.h. */
    struct bytes last_row; /* Its `ptr` is NULL if the file does not say. */
    struct range bloom;    /* Empty if there is no filter to trust. */
    bool cells_have_tags, cells_have_mvcc;
    bool index_is_sorted;
    bool index_may_be_java; /* It is sorted by bytes, but may have been meant in Java's order. */
    _Atomic(struct avro_schema *) schema; /* The one part that is filled in later. */
};

/* A want for a range that counts from the window's start. */
static inline struct want want_within(struct hfile_window window, struct range range,
                                      enum purpose why) {
    return (struct want){.object = window.object,
                         .range = {window.offset + range.start, window.offset + range.end},
                         .why = why};
}

/* hfile_blame() for the block at `range` of the window; `kind` is a word such as "data". */
bool hfile_blame_block(struct hfile_window window, const char *kind, struct range range,
                       struct err *err);
