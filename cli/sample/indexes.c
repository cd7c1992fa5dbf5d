#include "cli/sample/indexes.h"

#include <stdio.h>

#include "base/array.h"
#include "cli/sample/records.h"
#include "lake/hudi/index/keys.h"

enum { COLUMN_STATS_GROUPS = 2 }; /* Hudi's default. */

/* One commit's part of one index. */
struct job {
    const struct model *model;
    unsigned commit;
    uint64_t first_partition, partition_count; /* Those that it writes to. */
    struct index_writer *writer;
    struct text key, value;
    struct progress *progress;
    struct err *err;
};

static bool put(struct job *job, struct bytes key) {
    progress_add(job->progress, 1);
    return index_writer_put(job->writer, key, &job->value, job->err);
}

static bool write_files(struct job *job) {
    const struct model *model = job->model;
    uint64_t end = job->first_partition + job->partition_count;
    put_list_start(&job->value, RECORD_PARTITION_LIST, job->partition_count);
    for (uint64_t partition = job->first_partition; partition < end; partition++)
        put_list_entry(&job->value, partition_name(partition).text, 0);
    put_list_end(&job->value);
    bool ok = put(job, BYTES("__all_partitions__"));

    for (uint64_t partition = job->first_partition; ok && partition < end; partition++) {
        uint64_t count = model_files_written(model, partition, job->commit);
        put_list_start(&job->value, RECORD_FILE_LIST, count);
        for (uint64_t nth = 0; nth < count; nth++) {
            uint64_t file = model_file(model, partition, nth);
            put_list_entry(&job->value, model_file_name(model, file, job->commit).text,
                           model_file_size(model, file));
        }
        put_list_end(&job->value);
        ok = put(job, bytes_str(partition_name(partition).text));
    }
    return ok;
}

static bool write_record_index(struct job *job) {
    const struct model *model = job->model;
    uint64_t count = job->commit == 0 ? model->keys : model->changes;
    bool ok = true;
    for (uint64_t nth = 0; ok && nth < count; nth++) {
        struct placement at = model_placement(model, job->commit, nth);
        struct name key = model_key(model, at.key);
        if (at.deleted) {
            ok = index_writer_delete(job->writer, bytes_str(key.text), job->err);
            continue;
        }
        put_location(&job->value, partition_name(at.file % model->partitions).text,
                     model_file_uuid(model, at.file), instant_milliseconds(at.instant));
        ok = put(job, bytes_str(key.text));
    }
    return ok;
}

/* Keys of statistics are the hashes of a column, a partition and a file, end to end. So sorting
 * each of the three by its hash gives all keys in order, without ever holding them. */

struct hashed {
    char hash[32];
    uint64_t number;
};

struct hashes {
    ARRAY_OF(struct hashed);
};

/* `job->key` lends its end, and remembers a failure. */
static struct hashed hash_of(struct job *job, void (*put_hash)(struct text *, struct bytes),
                             const char *name, uint64_t number) {
    struct hashed hashed = {.number = number};
    size_t start = job->key.len;
    put_hash(&job->key, bytes_str(name));
    snprintf(hashed.hash, sizeof hashed.hash, "%.*s",
             BYTES_ARG(bytes_skip(text_bytes(&job->key), start)));
    job->key.len = start;
    return hashed;
}

static int compare_hashed(const void *a, const void *b) {
    return strcmp(((const struct hashed *)a)->hash, ((const struct hashed *)b)->hash);
}

static bool write_file_stats(struct job *job, enum column column, uint64_t partition) {
    const struct model *model = job->model;
    uint64_t count = model_files_written(model, partition, job->commit);
    struct hashes files = {0};
    if (!array_reserve(&files, count))
        return err_no_memory(job->err);
    for (; files.count < count; files.count++) {
        uint64_t file = model_file(model, partition, files.count);
        struct name name = model_file_name(model, file, job->commit);
        files.items[files.count] = hash_of(job, key_put_file_hash, name.text, file);
    }
    array_sort(&files, compare_hashed);

    bool ok = true;
    size_t prefix_size = job->key.len;
    for (size_t i = 0; ok && i < files.count; i++) {
        uint64_t file = files.items[i].number;
        job->key.len = prefix_size;
        text_puts(&job->key, files.items[i].hash);
        put_stats(&job->value, RECORD_COLUMN_STATS, model_file_name(model, file, job->commit).text,
                  column, model_range(model, file, column));
        ok = text_ok(&job->key, job->err) && put(job, text_bytes(&job->key));
    }
    array_free(&files);
    return ok;
}

static bool write_partition_total(struct job *job, enum column column, uint64_t partition) {
    const struct model *model = job->model;
    struct column_range total = {.min = INT64_MAX, .max = INT64_MIN};
    for (uint64_t nth = model_files_written(model, partition, 0); nth-- > 0;) {
        struct column_range range = model_range(model, model_file(model, partition, nth), column);
        total.min = range.min < total.min ? range.min : total.min;
        total.max = range.max > total.max ? range.max : total.max;
        total.values += range.values;
    }
    put_stats(&job->value, RECORD_PARTITION_STATS, partition_name(partition).text, column, total);
    return text_ok(&job->key, job->err) && put(job, text_bytes(&job->key));
}

/* Calls `write` with `job->key` holding the hashes of the column and the partition. */
static bool each_column_and_partition(struct job *job,
                                      bool (*write)(struct job *, enum column, uint64_t)) {
    struct hashed columns[COLUMN_COUNT];
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        columns[i] = hash_of(job, key_put_name_hash, column_names[i], i);
    qsort(columns, COLUMN_COUNT, sizeof *columns, compare_hashed);

    struct hashes partitions = {0};
    if (!array_reserve(&partitions, job->partition_count))
        return err_no_memory(job->err);
    for (; partitions.count < job->partition_count; partitions.count++) {
        uint64_t partition = job->first_partition + partitions.count;
        partitions.items[partitions.count] =
            hash_of(job, key_put_name_hash, partition_name(partition).text, partition);
    }
    array_sort(&partitions, compare_hashed);

    bool ok = true;
    for (size_t c = 0; c < COLUMN_COUNT; c++) {
        for (size_t p = 0; ok && p < partitions.count; p++) {
            job->key.len = 0;
            text_puts(&job->key, columns[c].hash);
            text_puts(&job->key, partitions.items[p].hash);
            ok = write(job, (enum column)columns[c].number, partitions.items[p].number);
        }
    }
    array_free(&partitions);
    return ok;
}

static bool write_column_stats(struct job *job) {
    return each_column_and_partition(job, write_file_stats);
}

static bool write_partition_stats(struct job *job) {
    return each_column_and_partition(job, write_partition_total);
}

uint64_t indexes_record_count(const struct table_plan *plan) {
    const struct model *model = &plan->model;
    uint64_t stats = plan->stats ? COLUMN_COUNT * (model->files + model->partitions) : 0;
    return model->partitions + model->keys + stats;
}

bool indexes_write(const struct table_plan *plan, unsigned commit, struct writes *writes,
                   struct progress *progress, struct err *err) {
    const struct model *model = &plan->model;
    const struct {
        const char *name, *id_prefix;
        unsigned groups;
        bool (*write)(struct job *);
    } indexes[] = {
        {"files", "files", 1, write_files},
        {"record_index", "record-index", model->groups, write_record_index},
        {"column_stats", "col-stats", plan->stats ? COLUMN_STATS_GROUPS : 0, write_column_stats},
        {"partition_stats", "partition-stats", plan->stats, write_partition_stats},
    };
    struct job job = {.model = model,
                      .commit = commit,
                      .first_partition = commit == 0 ? 0 : model_changed_partition(model, commit),
                      .partition_count = commit == 0 ? model->partitions : 1,
                      .progress = progress,
                      .err = err};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(indexes) && indexes[i].groups > 0; i++) {
        struct index_files files = {.folder = plan->folder,
                                    .index = indexes[i].name,
                                    .id_prefix = indexes[i].id_prefix,
                                    .groups = indexes[i].groups,
                                    .instant = model_instant(model, commit),
                                    .logs = commit > 0,
                                    .layout = plan->layout};
        job.writer = index_writer_new(&files, err);
        ok = job.writer && indexes[i].write(&job) && index_writer_finish(job.writer, writes, err);
        index_writer_free(job.writer);
    }
    text_free(&job.key);
    text_free(&job.value);
    return ok;
}
