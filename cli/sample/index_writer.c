#include "cli/sample/index_writer.h"

#include <limits.h>
#include <stdlib.h>

#include "cli/sample/output.h"
#include "cli/sample/records.h"
#include "lake/hudi/index/keys.h"
#include "seek/avro/hudi_schema.h"

enum { LOG_VERSION = 1, DELETE_VERSION = 3, ORDERING_INT = 2 };
enum block_type { DELETE_BLOCK = 1, HFILE_BLOCK = 4 };
enum { INSTANT_HEADER = 0, SCHEMA_HEADER = 2 };

/* A base file is streamed. A log is held until the end, because its blocks start with lengths. */
struct group_writer {
    struct hfile_writer *hfile; /* NULL until needed. */
    struct output base;
    struct text log_records;
    struct text log_deletes;
};

struct index_writer {
    const struct index_files *files;
    struct group_writer groups[];
};

static struct name group_id(const struct index_files *files, unsigned group) {
    struct name id;
    snprintf(id.text, sizeof id.text, "%s-%04u-0", files->id_prefix, group);
    return id;
}

static struct name file_name(const struct index_files *files, unsigned group) {
    struct name name, id = group_id(files, group), time = instant_name(files->instant, 0);
    if (files->logs)
        snprintf(name.text, sizeof name.text, ".%s_%s.log.1_%u-1-0", id.text, time.text, group);
    else
        snprintf(name.text, sizeof name.text, "%s_%u-1-0_%s.hfile", id.text, group, time.text);
    return name;
}

static const char *file_path(const struct index_files *files, unsigned group,
                             char path[static NAME_MAX]) {
    snprintf(path, NAME_MAX, ".hoodie/metadata/%s/%s", files->index, file_name(files, group).text);
    return path;
}

static bool start_hfile(struct index_writer *writer, unsigned number, struct err *err) {
    const struct index_files *files = writer->files;
    struct group_writer *group = &writer->groups[number];
    if (group->hfile)
        return true;
    char path[NAME_MAX];
    if (!files->logs &&
        !output_open(&group->base, files->folder, file_path(files, number, path), err))
        return false;
    struct hfile_options options = files->layout;
    options.schema = bytes_str(hudi_metadata_schema);
    options.bloom_filter = !files->logs;
    struct sink sink =
        files->logs ? sink_to_text(&group->log_records) : (struct sink){output_write, &group->base};
    group->hfile = hfile_writer_new(&options, sink, err);
    return group->hfile != NULL;
}

struct index_writer *index_writer_new(const struct index_files *files, struct err *err) {
    struct index_writer *writer =
        calloc(1, sizeof *writer + files->groups * sizeof *writer->groups);
    if (writer)
        writer->files = files;
    else
        (void)err_no_memory(err);
    return writer;
}

void index_writer_free(struct index_writer *writer) {
    for (unsigned i = 0; writer && i < writer->files->groups; i++) {
        struct group_writer *group = &writer->groups[i];
        hfile_writer_free(group->hfile);
        output_close(&group->base, &(struct err){0});
        text_free(&group->log_records);
        text_free(&group->log_deletes);
    }
    free(writer);
}

bool index_writer_put(struct index_writer *writer, struct bytes key, struct text *value,
                      struct err *err) {
    unsigned number = (unsigned)key_group(key, writer->files->groups);
    bool ok = text_ok(value, err) && start_hfile(writer, number, err) &&
              hfile_writer_add(writer->groups[number].hfile, key, text_bytes(value), err);
    value->len = 0;
    return ok;
}

bool index_writer_delete(struct index_writer *writer, struct bytes key, struct err *err) {
    struct text *out = &writer->groups[key_group(key, writer->files->groups)].log_deletes;
    text_zigzag(out, 1); /* A block of one item. */
    text_zigzag(out, 1); /* The key is not null. */
    put_string(out, key);
    put_optional_string(out, writer->files->index);
    text_zigzag(out, ORDERING_INT);
    text_zigzag(out, 0);
    return text_ok(out, err);
}

static void put_sized(struct text *out, uint32_t tag, struct bytes value) {
    text_be32(out, tag);
    text_be32(out, (uint32_t)value.len);
    text_put(out, value);
}

static void put_log_block(struct text *log, enum block_type type, uint64_t instant,
                          const struct text *content) {
    struct text body = {0};
    text_be32(&body, LOG_VERSION);
    text_be32(&body, type);
    text_be32(&body, 2); /* Headers. */
    put_sized(&body, INSTANT_HEADER, bytes_str(instant_name(instant, 0).text));
    put_sized(&body, SCHEMA_HEADER, bytes_str(hudi_metadata_schema));
    text_be64(&body, content->len);
    text_put(&body, text_bytes(content));
    text_be32(&body, 0); /* Footers. */

    size_t start = log->len;
    text_puts(log, "#HUDI#");
    text_be64(log, body.len + sizeof(uint64_t));
    text_put(log, text_bytes(&body));
    text_be64(log, log->len - start);
    log->failed |= body.failed || content->failed;
    text_free(&body);
}

static void put_log(struct text *log, struct group_writer *group, uint64_t instant) {
    if (group->hfile)
        put_log_block(log, HFILE_BLOCK, instant, &group->log_records);
    if (group->log_deletes.len > 0) {
        struct text content = {0};
        text_zigzag(&group->log_deletes, 0); /* No more items. */
        put_sized(&content, DELETE_VERSION, text_bytes(&group->log_deletes));
        put_log_block(log, DELETE_BLOCK, instant, &content);
        log->failed |= group->log_deletes.failed;
        text_free(&content);
    }
}

/* Leaves `*size` 0 if the group gets no file. */
static bool finish_group(struct index_writer *writer, unsigned number, uint64_t *size,
                         struct err *err) {
    const struct index_files *files = writer->files;
    struct group_writer *group = &writer->groups[number];
    if (!files->logs) {
        if (!start_hfile(writer, number, err) || !hfile_writer_finish(group->hfile, err))
            return false;
        *size = hfile_writer_size(group->hfile);
        return output_close(&group->base, err);
    }
    if (group->hfile && !hfile_writer_finish(group->hfile, err))
        return false;
    char path[NAME_MAX];
    struct text log = {0};
    put_log(&log, group, files->instant);
    *size = log.len;
    bool ok =
        text_ok(&log, err) &&
        (log.len == 0 || output_put(files->folder, file_path(files, number, path), &log, err));
    text_free(&log);
    return ok;
}

bool index_writer_finish(struct index_writer *writer, struct writes *writes, struct err *err) {
    const struct index_files *files = writer->files;
    for (unsigned i = 0; i < files->groups; i++) {
        uint64_t size = 0;
        if (!finish_group(writer, i, &size, err))
            return false;
        if (size > 0)
            writes_add(writes, files->index, group_id(files, i).text, file_name(files, i).text,
                       size);
    }
    return true;
}
