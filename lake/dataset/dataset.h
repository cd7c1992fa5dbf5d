/* One request's hold on a dataset: the CSV files under a prefix, and their columns. One thread at a
 * time. */
#pragma once

#include "lake/dataset/column.h"
#include "lake/dataset/files.h"

/* How the user wants the files read. It is borrowed. */
struct csv_reading {
    struct bytes header; /* The name of one column, which tells the header from titles. Or empty. */
    struct names types;  /* Each is name:type. */
};

struct dataset {
    struct store *store;
    struct file_list_request location;
    struct csv_reading reading;
    struct file_list *list;
    struct csv_columns inferred; /* What the files say, */
    struct csv_columns columns;  /* and that with the declared types. Both are empty at first. */
    struct arena arena;
};

/* Lists the files. It borrows what its arguments point to. Close it after a failure too. */
bool dataset_open(struct dataset *dataset, struct store *store,
                  const struct file_list_request *location, const struct csv_reading *reading,
                  struct err *err);
void dataset_close(struct dataset *dataset);

/* A digest of all that the inferred columns depend on. */
uint64_t dataset_sample_digest(const struct dataset *dataset);

/* Sets the columns. `known` is what was once inferred from a sample of the same digest; if
 * it is NULL, the start of the oldest file is read. */
bool dataset_settle_columns(struct dataset *dataset, const struct csv_columns *known,
                            struct err *err);

/* Call after any failure. If a file has changed or gone, this retires the list and makes the error
 * ERR_CHANGED, so that the request starts again. */
void dataset_note_failure(struct dataset *dataset, struct err *err);
