#include "cli/sample/timeline.h"

#include "cli/sample/output.h"
#include "cli/sample/records.h"

#define METADATA_TIMELINE ".hoodie/metadata/.hoodie/timeline"

/* Avro readers fill in the fields that this leaves out of Hudi's schema. */
static const char commit_schema[] =
    "{\"type\":\"record\",\"name\":\"HoodieCommitMetadata\","
    "\"namespace\":\"org.apache.hudi.avro.model\",\"fields\":["
    "{\"name\":\"partitionToWriteStats\",\"type\":[\"null\",{\"type\":\"map\",\"values\":"
    "{\"type\":\"array\",\"items\":{\"type\":\"record\",\"name\":\"HoodieWriteStat\",\"fields\":["
    "{\"name\":\"fileId\",\"type\":[\"null\",\"string\"]},"
    "{\"name\":\"path\",\"type\":[\"null\",\"string\"]},"
    "{\"name\":\"partitionPath\",\"type\":[\"null\",\"string\"]},"
    "{\"name\":\"totalWriteBytes\",\"type\":[\"null\",\"long\"]},"
    "{\"name\":\"fileSizeInBytes\",\"type\":[\"null\",\"long\"]}]}}}]},"
    "{\"name\":\"extraMetadata\",\"type\":[\"null\",{\"type\":\"map\",\"values\":\"string\"}]},"
    "{\"name\":\"operationType\",\"type\":[\"null\",\"string\"]}]}";

static const struct action_form {
    const char *timeline;
    const char *requested, *inflight, *completed;
    const char *operation;
    unsigned seconds; /* Until it completes: the metadata table commits first. */
} forms[] = {
    [DATA_COMMIT] = {".hoodie/timeline", "commit.requested", "inflight", "commit", "UPSERT", 20},
    [METADATA_COMMIT] = {METADATA_TIMELINE, "deltacommit.requested", "deltacommit.inflight",
                         "deltacommit", "UPSERT_PREPPED", 10},
    [METADATA_COMPACTION] = {METADATA_TIMELINE, "compaction.requested", "compaction.inflight",
                             "commit", "COMPACT", 10},
};

/* Maps and arrays are written in blocks of one item, which needs no count in advance. */
enum { END_OF_ITEMS = 0, ONE_ITEM = 1, NOT_NULL = 1 };

static void put_entry(struct text *out, const char *name, const char *value) {
    text_zigzag(out, ONE_ITEM);
    put_string(out, bytes_str(name));
    put_string(out, bytes_str(value));
}

void writes_add(struct writes *writes, const char *partition, const char *file_id,
                const char *file_name, uint64_t size) {
    struct text *out = &writes->encoded;
    if (strcmp(writes->partition.text, partition) != 0) {
        if (out->len > 0)
            text_zigzag(out, END_OF_ITEMS);
        text_zigzag(out, ONE_ITEM);
        put_string(out, bytes_str(partition));
        snprintf(writes->partition.text, sizeof writes->partition.text, "%s", partition);
    }
    char path[2 * sizeof(struct name)];
    snprintf(path, sizeof path, "%s/%s", partition, file_name);
    text_zigzag(out, ONE_ITEM);
    put_optional_string(out, file_id);
    put_optional_string(out, path);
    put_optional_string(out, partition);
    put_optional_long(out, (int64_t)size);
    put_optional_long(out, (int64_t)size);
}

static void put_commit(struct text *out, enum sample_action action, const struct writes *writes) {
    text_zigzag(out, NOT_NULL);
    text_put(out, text_bytes(&writes->encoded));
    if (writes->encoded.len > 0)
        text_zigzag(out, END_OF_ITEMS);
    text_zigzag(out, END_OF_ITEMS);
    text_zigzag(out, NOT_NULL);
    if (action == DATA_COMMIT)
        put_entry(out, "schema", model_schema);
    text_zigzag(out, END_OF_ITEMS);
    put_optional_string(out, forms[action].operation);
}

static void put_container(struct text *out, struct bytes record) {
    const struct bytes sync_marker = BYTES("keyhole-sample-1");
    text_puts(out, "Obj\x01");
    put_entry(out, "avro.schema", commit_schema);
    text_zigzag(out, END_OF_ITEMS);
    text_put(out, sync_marker);
    text_zigzag(out, ONE_ITEM);
    put_string(out, record);
    text_put(out, sync_marker);
}

static bool put_instant_files(const char *folder, uint64_t instant, const struct action_form *form,
                              const struct text *body, struct err *err) {
    struct name time = instant_name(instant, 0), requested, inflight, completed;
    snprintf(requested.text, sizeof requested, "%s/%s.%s", form->timeline, time.text,
             form->requested);
    snprintf(inflight.text, sizeof inflight, "%s/%s.%s", form->timeline, time.text, form->inflight);
    snprintf(completed.text, sizeof completed, "%s/%s_%s.%s", form->timeline, time.text,
             instant_name(instant, form->seconds).text, form->completed);
    return output_put(folder, requested.text, &(struct text){0}, err) &&
           output_put(folder, inflight.text, &(struct text){0}, err) &&
           output_put(folder, completed.text, body, err);
}

bool timeline_add(const char *folder, uint64_t instant, enum sample_action action,
                  struct writes *writes, struct err *err) {
    struct text record = {0}, body = {0};
    put_commit(&record, action, writes);
    put_container(&body, text_bytes(&record));
    bool ok = text_ok(&writes->encoded, err) && text_ok(&record, err) &&
              put_instant_files(folder, instant, &forms[action], &body, err);
    text_free(&writes->encoded);
    text_free(&record);
    text_free(&body);
    return ok;
}
