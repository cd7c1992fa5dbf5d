#include "proxy/query/hfile_answer.h"

#include "base/escape.h"
#include "base/units.h"
#include "seek/avro/hudi_schema.h"

#define MOST_HELD (256 * MIB)

/* Hudi's native readers take a block to end early by the size of its checksums, and so miss a last
 * record that is smaller than those. In a block of this size they are smaller than any record. */
#define ANSWER_BLOCK_SIZE (32 * KIB)

bool hfile_answer_codec(const struct params *params, enum codec *codec, struct err *err) {
    const struct param *asked = params_find(params, "codec");
    if (!asked)
        return true;
    *codec = bytes_is_nocase(asked->value, "none") ? CODEC_NONE : CODEC_GZ;
    return *codec == CODEC_NONE || bytes_is_nocase(asked->value, "gz") ||
           err_set(err, ERR_INVALID, "the codec of an answer is none or gz, not %s",
                   quoted(asked->value).text);
}

static bool write_to_step(void *context, struct bytes bytes, struct err *err) {
    struct hfile_answer *answer = context;
    text_put(answer->out, bytes);
    return text_ok(answer->out, err);
}

/* Hudi's native readers know one index level, and that of 0.15 misses keys behind a shortened index
 * key. */
bool hfile_answer_open(struct hfile_answer *answer, struct store *store, enum codec codec,
                       struct bytes schema, struct err *err) {
    struct hfile_options options = hfile_options_default();
    options.codec = codec;
    options.block_size = ANSWER_BLOCK_SIZE;
    options.index_levels = 1;
    options.whole_index_keys = true;
    options.schema = schema;
    options.budget = store->budget;
    if (!store_allow_work(store, codec == CODEC_NONE ? schema.len : MIB, err))
        return false;
    answer->writer = hfile_writer_new(&options, (struct sink){write_to_step, answer}, err);
    return answer->writer != NULL;
}

bool hfile_answer_add(struct hfile_answer *answer, struct bytes key, struct bytes value,
                      struct text *out, struct err *err) {
    answer->out = out;
    return hfile_writer_add(answer->writer, key, value, err);
}

bool hfile_answer_finish(struct hfile_answer *answer, struct text *out, struct err *err) {
    answer->out = out;
    return hfile_writer_finish(answer->writer, err);
}

void hfile_answer_close(struct hfile_answer *answer) {
    hfile_writer_free(answer->writer);
}

/* Merged records */

struct held_record {
    struct bytes key, value;
    uint32_t schema;  /* Its position in `schemas`. */
    uint32_t arrival; /* Orders equal keys, which a partitioned index may have. */
};

static bool hold_schema(struct merged_hfile *self, const struct avro_schema *schema,
                        uint32_t *position) {
    for (*position = 0; *position < self->schemas.count; ++*position) {
        const struct avro_schema *known = self->schemas.items[*position];
        if (known == schema || bytes_equal(known->text, schema->text))
            return true;
    }
    if (!arena_push(&self->arena, &self->schemas, (struct avro_schema *)schema))
        return false;
    shared_retain(&self->schemas.items[*position]->shared);
    return true;
}

bool merged_hfile_hold(struct merged_hfile *self, const struct merged_record *record,
                       struct err *err) {
    /* Waiting for memory would not help an answer that can never fit. A list that grows in an arena
     * takes up to four times its size. */
    uint64_t limit = min_u64(MOST_HELD, self->store->budget->limit / 2);
    self->held_size += record->key.len + record->value.len + 4 * sizeof(struct held_record);
    if (self->held_size > limit)
        return err_set(err, ERR_LIMIT,
                       "the records are over the limit of %s for one HFile: ask for fewer, or for "
                       "format=jsonl",
                       human_size(limit).text);
    self->arena.budget = self->store->budget;
    struct held_record held = {.key = arena_bytes(&self->arena, record->key),
                               .value = arena_bytes(&self->arena, record->value),
                               .arrival = (uint32_t)self->records.count};
    if (hold_schema(self, record->schema, &held.schema))
        (void)arena_push(&self->arena, &self->records, held);
    return arena_ok(&self->arena, err);
}

static int compare_held(const void *left, const void *right) {
    const struct held_record *a = left, *b = right;
    int order = bytes_compare(a->key, b->key);
    return order ? order : compare_u64(a->arrival, b->arrival);
}

/* Hudi's releases only ever add fields and union branches, so the longest schema holds the rest. */
static bool begin_file(struct merged_hfile *self, struct err *err) {
    for (size_t i = 0; i < self->schemas.count; i++)
        if (!self->schema || self->schemas.items[i]->text.len > self->schema->text.len)
            self->schema = self->schemas.items[i];
    array_sort(&self->records, compare_held);
    self->converted.budget = self->store->budget;
    struct bytes schema = self->schema ? self->schema->text : bytes_str(hudi_metadata_schema);
    return hfile_answer_open(&self->file, self->store, self->codec, schema, err);
}

static bool convert(struct merged_hfile *self, const struct avro_schema *from, struct bytes *value,
                    struct err *err) {
    struct arena arena = {.budget = self->store->budget};
    struct avro_value tree;
    self->converted.len = 0;
    bool ok = avro_decode(from->root, *value, &arena, &tree, err) &&
              avro_encode(self->schema->root, &tree, &self->converted, err);
    arena_free(&arena);
    *value = text_bytes(&self->converted);
    return ok;
}

enum step merged_hfile_write(struct merged_hfile *self, struct text *out, struct err *err) {
    if (!self->file.writer && !begin_file(self, err))
        return STEP_FAILED;
    if (self->written == self->records.count)
        return hfile_answer_finish(&self->file, out, err) ? STEP_END : STEP_FAILED;
    struct held_record record = self->records.items[self->written++];
    const struct avro_schema *schema = self->schemas.items[record.schema];
    if (schema != self->schema && !convert(self, schema, &record.value, err)) {
        err_add_context(err, "the record %s", quoted(record.key).text);
        return STEP_FAILED;
    }
    return hfile_answer_add(&self->file, record.key, record.value, out, err) ? STEP_MORE
                                                                             : STEP_FAILED;
}

void merged_hfile_free(struct merged_hfile *self) {
    hfile_answer_close(&self->file);
    for (size_t i = 0; i < self->schemas.count; i++)
        avro_schema_release(self->schemas.items[i]);
    text_free(&self->converted);
    arena_free(&self->arena);
}
