#include "proxy/query/lookup.h"

#include <endian.h>
#include <inttypes.h>

#include "base/escape.h"
#include "base/multipart.h"
#include "proxy/query/hfile_answer.h"
#include "proxy/query/keys.h"
#include "proxy/query/lines.h"
#include "proxy/query/parameters.h"
#include "seek/hfile/format.h"
#include "seek/hfile/seek.h"

/* Fixed, so that an answer is the same every time. It is long enough never to occur by chance. */
#define BOUNDARY "keyhole-7c1f0b9e52d84a36b5e3a09d6f42c871"

struct lookup {
    struct answer answer;
    struct store *store;
    const struct question *question;
    const struct lookup_format *format;
    struct selector selector;
    struct hfile_window window;
    struct seek *seek;

    struct key_tally tally;
    bool has_ended;

    const struct avro_schema *schema; /* For jsonl. */
    struct hfile_answer hfile;
};

struct lookup_format {
    const char *name;
    const char *content_type;
    enum seek_order order;
    bool sees_records;                            /* Otherwise it cannot know which keys exist. */
    bool (*begin)(struct lookup *, struct err *); /* May be NULL. */
    /* Appends one record, one block or the end. */
    enum step (*advance)(struct lookup *, struct text *out, struct err *);
};

static enum step next_record(struct lookup *lookup, struct record *record, struct err *err) {
    enum step step = seek_next(lookup->seek, 0, record, err);
    if (step == STEP_MORE)
        tally_mark(&lookup->tally, record->key_index);
    return step;
}

static bool begin_jsonl(struct lookup *lookup, struct err *err) {
    return hfile_schema(lookup->store, seek_file(lookup->seek, 0), &lookup->schema, err) ||
           hfile_blame(lookup->window, err);
}

static enum step advance_jsonl(struct lookup *lookup, struct text *out, struct err *err) {
    struct record record;
    enum step step = next_record(lookup, &record, err);
    if (step != STEP_MORE || record_to_json(lookup->schema, record.key, record.value, out, err))
        return step;
    hfile_blame(lookup->window, err);
    return STEP_FAILED;
}

static enum step advance_raw(struct lookup *lookup, struct text *out, struct err *err) {
    struct record record;
    enum step step = next_record(lookup, &record, err);
    if (step != STEP_MORE)
        return step;
    /* One reservation for the whole record: this is the inner loop of a full scan. */
    uint32_t lengths[] = {htobe32((uint32_t)record.key.len), htobe32((uint32_t)record.value.len)};
    size_t size = sizeof lengths + record.key.len + record.value.len;
    uint8_t *room = text_room(out, size);
    if (room) {
        room = mempcpy(room, lengths, sizeof lengths);
        room = mempcpy(room, record.key.ptr, record.key.len);
        memcpy(room, record.value.ptr, record.value.len);
        out->len += size;
    }
    return STEP_MORE;
}

static enum step advance_blocks(struct lookup *lookup, struct text *out, struct err *err) {
    struct range range;
    struct bytes stored;
    enum step step = seek_next_block(lookup->seek, 0, &range, &stored, err);
    if (step == STEP_END)
        multipart_end(out, BOUNDARY);
    if (step != STEP_MORE)
        return step;
    multipart_part_head(out, BOUNDARY, "application/octet-stream", range,
                        lookup->window.object->size);
    text_put(out, stored);
    text_puts(out, MULTIPART_PART_END);
    return STEP_MORE;
}

static bool begin_hfile(struct lookup *lookup, struct err *err) {
    const struct hfile *source = seek_file(lookup->seek, 0);
    enum codec codec = hfile_codec(source) == CODEC_NONE ? CODEC_NONE : CODEC_GZ;
    struct bytes schema;
    hfile_info(source, INFO_SCHEMA, &schema);
    return hfile_answer_codec(lookup->question->params, &codec, err) &&
           hfile_answer_open(&lookup->hfile, lookup->store, codec, schema, err);
}

static enum step advance_hfile(struct lookup *lookup, struct text *out, struct err *err) {
    struct record record;
    enum step step = next_record(lookup, &record, err);
    if (step == STEP_MORE && !hfile_answer_add(&lookup->hfile, record.key, record.value, out, err))
        return STEP_FAILED;
    if (step == STEP_END && !hfile_answer_finish(&lookup->hfile, out, err))
        return STEP_FAILED;
    return step;
}

static enum step advance_plan(struct lookup *lookup, struct text *out, struct err *err) {
    struct ranges blocks = {0}, reads = {0};
    bool ok = seek_plan(lookup->seek, 0, &blocks, &reads, err);
    if (ok) {
        text_puts(out, "{\"blocks\":");
        ranges_write(out, &blocks);
        text_puts(out, ",\"reads\":");
        ranges_write(out, &reads);
        text_puts(out, "}\n");
    }
    array_free(&blocks);
    array_free(&reads);
    return ok ? STEP_END : STEP_FAILED;
}

static const struct lookup_format formats[] = {
    {"jsonl", "application/x-ndjson", IN_FILE_ORDER, true, begin_jsonl, advance_jsonl},
    {"raw", "application/octet-stream", IN_FILE_ORDER, true, NULL, advance_raw},
    {"blocks", MULTIPART_TYPE BOUNDARY, IN_FILE_ORDER, false, NULL, advance_blocks},
    {"hfile", "application/octet-stream", IN_KEY_ORDER, true, begin_hfile, advance_hfile},
    {"plan", "application/json", IN_FILE_ORDER, false, NULL, advance_plan},
};

static const struct lookup_format *lookup_format_of(const struct params *params, struct err *err) {
    const struct param *asked = params_find(params, "format");
    if (!asked)
        return &formats[0];
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (bytes_is_nocase(asked->value, formats[i].name))
            return &formats[i];
    err_record(err, ERR_INVALID, "format %s is unknown: use jsonl, raw, blocks, hfile or plan",
               quoted(asked->value).text);
    return NULL;
}

static enum step next(struct answer *answer, struct text *out, struct err *err) {
    struct lookup *lookup = CONTAINER_OF(answer, struct lookup, answer);
    enum step step = lookup->has_ended ? STEP_END : STEP_MORE;
    for (size_t full = out->len + ANSWER_STEP;
         step == STEP_MORE && out->len < full && !out->failed;)
        step = lookup->format->advance(lookup, out, err);
    lookup->has_ended = step == STEP_END;
    return step == STEP_FAILED || text_ok(out, err) ? step : STEP_FAILED;
}

static void describe(const struct answer *answer, struct answer_facts *facts) {
    const struct lookup *lookup = CONTAINER_OF(answer, const struct lookup, answer);
    facts->selector = &lookup->selector;
    if (!lookup->format->sees_records)
        return;
    facts->tally = &lookup->tally;
    if (lookup->has_ended)
        keys_hint(lookup->question, &lookup->tally, NULL, &facts->hint);
}

static void free_lookup(struct answer *answer) {
    struct lookup *lookup = CONTAINER_OF(answer, struct lookup, answer);
    hfile_answer_close(&lookup->hfile);
    seek_free(lookup->seek);
    selector_free(&lookup->selector);
    free(lookup);
}

/* An empty answer to a mistyped selector would read as "the key is absent". */
static bool check_asked(const struct question *question, struct err *err) {
    return question->has_body || keys_are_in(question->params) ||
           err_set(err, ERR_INVALID,
                   "a lookup needs a selector: key, key64, prefix, prefix64, from or to");
}

static bool read_window(const struct params *params, struct hfile_window *window, struct err *err) {
    *window = whole_object(NULL);
    bool has_offset = params_find(params, "offset"), has_length = params_find(params, "length");
    if (has_offset != has_length)
        return err_set(err, ERR_INVALID, "offset and length name a window together: give both");
    return parameter_number(params, "offset", 0, INT64_MAX, &window->offset, err) &&
           parameter_number(params, "length", 1, INT64_MAX, &window->length, err);
}

/* To seek/, a window past the object's end means damage. Here it is the client's mistake. */
static bool blame_window(struct hfile_window window, struct err *err) {
    uint64_t size = window.object->size;
    if (err->kind != ERR_CORRUPT || window.length == SIZE_UNKNOWN ||
        (size != SIZE_UNKNOWN && window.offset + window.length <= size))
        return false;
    err_clear(err);
    return err_set_s3(err, ERR_REFUSED, 416, "InvalidRange",
                      "offset=%" PRIu64 " and length=%" PRIu64 " reach past the end of the object",
                      window.offset, window.length);
}

static bool begin(struct lookup *lookup, struct err *err) {
    struct store *store = lookup->store;
    const struct question *question = lookup->question;
    struct selector *selector = &lookup->selector;
    if (!check_asked(question, err) || !read_window(question->params, &lookup->window, err) ||
        !selector_from_question(selector, store, question, err))
        return false;
    if (!tally_open(&lookup->tally, selector, &selector->arena, err))
        return false;
    struct object *object =
        store_object(store, question->bucket, question->key, NULL, SIZE_UNKNOWN, err);
    if (!object)
        return false;
    lookup->window.object = object;
    struct seek_target target = {lookup->window, selector};
    lookup->seek = seek_new(store, &target, 1, lookup->format->order, err);
    if (!lookup->seek)
        return blame_window(lookup->window, err);
    return !lookup->format->begin || lookup->format->begin(lookup, err);
}

struct answer *lookup_start(struct store *store, const struct question *question, struct err *err) {
    static const struct answer_ops ops = {next, describe, free_lookup};
    const struct lookup_format *format = lookup_format_of(question->params, err);
    if (!format)
        return NULL;
    struct lookup *lookup = malloc(sizeof *lookup);
    if (!lookup) {
        (void)err_no_memory(err);
        return NULL;
    }
    *lookup = (struct lookup){
        .answer = {&ops, format->content_type},
        .store = store,
        .question = question,
        .format = format,
        .selector = selector_empty(store->budget),
    };
    if (begin(lookup, err))
        return &lookup->answer;
    free_lookup(&lookup->answer);
    return NULL;
}
