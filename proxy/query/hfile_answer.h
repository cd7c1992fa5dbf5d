/* Answers that are HFiles, in the form that the readers of every Hudi release open. */
#pragma once

#include "base/arena_array.h"
#include "base/params.h"
#include "base/text.h"
#include "lake/hudi/index/merge.h"
#include "seek/hfile/writer.h"

/* Writes records that come in key order. Start it zeroed. */
struct hfile_answer {
    struct hfile_writer *writer;
    struct text *out; /* Where the writer's bytes go during a call. */
};

/* Reads `codec=none` or `gz`. Without the parameter it leaves `codec` as it is. */
bool hfile_answer_codec(const struct params *params, enum codec *codec, struct err *err);

/* Borrows `schema`, which may be empty. The answer must not move from now on. */
bool hfile_answer_open(struct hfile_answer *answer, struct store *store, enum codec codec,
                       struct bytes schema, struct err *err);
bool hfile_answer_add(struct hfile_answer *answer, struct bytes key, struct bytes value,
                      struct text *out, struct err *err);
bool hfile_answer_finish(struct hfile_answer *answer, struct text *out, struct err *err);
void hfile_answer_close(struct hfile_answer *answer);

/* Makes one HFile of an index's merged records. They come in several sorted runs and in the schemas
 * of several writers, so all are held before the first is written. Start it zeroed but for `store`
 * and `codec`. */
struct merged_hfile {
    struct store *store;
    enum codec codec;
    struct {
        ARRAY_OF(struct held_record);
    } records;
    struct {
        ARRAY_OF(struct avro_schema *);
    } schemas; /* A reference to each. */
    uint64_t held_size;
    struct arena arena;

    struct hfile_answer file;
    const struct avro_schema *schema; /* Of the file. NULL if it has no records. */
    size_t written;
    struct text converted;
};

/* Copies the record. */
bool merged_hfile_hold(struct merged_hfile *self, const struct merged_record *record,
                       struct err *err);

/* Once all are held, each call writes one record or the file's end. */
enum step merged_hfile_write(struct merged_hfile *self, struct text *out, struct err *err);

void merged_hfile_free(struct merged_hfile *self);
