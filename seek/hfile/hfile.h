/* An opened HFile: its trailer, root index and file info. Immutable, so threads and requests share
 * it. To read its records, see seek.h. */
#pragma once

#include "seek/codec/codec.h"
#include "seek/store.h"

/* Where an HFile lies. Log files embed them, so it need not be the whole object. */
struct hfile_window {
    struct object *object;
    uint64_t offset;
    uint64_t length; /* SIZE_UNKNOWN, with offset 0: the whole object. */
};

static inline struct hfile_window whole_object(struct object *object) {
    return (struct hfile_window){object, 0, SIZE_UNKNOWN};
}

struct hfile;
struct avro_schema;

/* Opens all files together, in two rounds at most, and gives a reference to each in `files`:
 * NULL for an optional object that is absent. On failure all are NULL. */
bool hfile_open(struct store *store, const struct hfile_window *windows, size_t count,
                struct hfile **files, struct err *err);
void hfile_release(struct hfile *file); /* Accepts NULL. */

/* What the following return lives as long as the file. */

/* Finds an entry of the file info, such as "schema". */
bool hfile_info(const struct hfile *file, const char *name, struct bytes *value);

/* Sets `*schema` to the file's Avro schema, compiled on first use, or to NULL if it has none. */
bool hfile_schema(struct store *store, struct hfile *file, const struct avro_schema **schema,
                  struct err *err);

uint64_t hfile_record_count(const struct hfile *file);
enum codec hfile_codec(const struct hfile *file);

/* Puts the file's name before an error that is set, and a remedy after damage. Returns false. */
bool hfile_blame(struct hfile_window window, struct err *err);
