/* The files of a dataset at one moment. Requests share a list, and only `spoiled` ever changes. */
#pragma once

#include "base/arena_array.h"
#include "seek/store.h"

struct dataset_file {
    const char *name; /* What follows the dataset's prefix. */
    const char *etag; /* NULL if the store lists none. */
    uint64_t size, modified;
    uint64_t version; /* A hash of the name, the ETag and the size. */
};

enum { OLDEST_FILES = 8 }; /* The columns come from the first of so many that has a row. */

struct file_list {
    struct shared shared;
    atomic_bool spoiled; /* One of the files has proved changed or gone. */
    uint64_t listed_at;

    const char *prefix; /* Ends with a slash, unless it is empty or the dataset is one object. */
    struct {
        ARRAY_OF(struct dataset_file);
    } files; /* By name. There is at least one. */
    uint64_t size;
    struct dataset_file oldest[OLDEST_FILES]; /* By time, and then by name. */
    size_t oldest_count;
    char view[40]; /* Names this very set of files. */
    struct arena arena;
};

struct file_list_request {
    const char *bucket, *key;
    uint64_t ttl;      /* How old a list may be, in nanoseconds. */
    struct bytes view; /* Of an earlier list, to get that one again. Or empty. */
};

/* A new reference. A view that can no longer be had is refused with 412. */
struct file_list *file_list_take(struct store *store, const struct file_list_request *request,
                                 struct err *err);

/* Keeps the list at hand for requests that name its view. */
void file_list_offer_view(struct store *store, const struct file_list_request *request,
                          struct file_list *list);

/* NULL if there is none of this name. */
const struct dataset_file *file_list_find(const struct file_list *list, const char *name);
