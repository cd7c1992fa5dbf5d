#include "cli/sample/generate.h"

#include <stdio.h>

#include "base/array.h"
#include "cli/progress.h"
#include "cli/sample/index_writer.h"
#include "cli/sample/output.h"
#include "cli/sample/records.h"
#include "lake/hudi/index/keys.h"

enum { COLUMN_STATS_GROUPS = 2 }; /* Hudi's default. */

/* One commit's part of one index. */
struct index_update {
    const struct model *model;
    unsigned commit;
    uint64_t first_partition, partition_count; /* Those that it writes to. */
    struct index_writer *writer;
    struct text key, value;
    struct progress *progress;
    struct err *err;
};

static bool put(struct index_update *update, struct bytes key) {
    progress_add(update->progress, 1);
    return index_writer_put(update->writer, key, &update->value, update->err);
}

static bool write_files(struct index_update *update) {
    const struct model *model = update->model;
    uint64_t end = update->first_partition + update->partition_count;
    put_list_start(&update->value, RECORD_PARTITION_LIST, update->partition_count);
    for (uint64_t partition = update->first_partition; partition < end; partition++)
        put_list_entry(&update->value, partition_name(partition).text, 0);
    put_list_end(&update->value);
    bool ok = put(update, BYTES("__all_partitions__"));

    for (uint64_t partition = update->first_partition; ok && partition < end; partition++) {
        uint64_t count = model_files_written(model, partition, update->commit);
        put_list_start(&update->value, RECORD_FILE_LIST, count);
        for (uint64_t nth = 0; nth < count; nth++) {
            uint64_t file = model_file(model, partition, nth);
            put_list_entry(&update->value, model_file_name(model, file, update->commit).text,
                           model_file_size(model, file));
        }
        put_list_end(&update->value);
        ok = put(update, bytes_str(partition_name(partition).text));
    }
    return ok;
}

static bool write_record_index(struct index_update *update) {
    const struct model *model = update->model;
    uint64_t count = update->commit == 0 ? model->keys : model->changes;
    bool ok = true;
    for (uint64_t nth = 0; ok && nth < count; nth++) {
        struct placement at = model_placement(model, update->commit, nth);
        struct name key = model_key(model, at.key);
        if (at.deleted) {
            ok = index_writer_delete(update->writer, bytes_str(key.text), update->err);
            continue;
        }
        put_location(&update->value, partition_name(at.file % model->partitions).text,
                     model_file_uuid(model, at.file), instant_milliseconds(at.instant));
        ok = put(update, bytes_str(key.text));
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

/* Uses the end of `update->key` as scratch space, so a failure to grow shows in that text. */
static struct hashed hash_of(struct index_update *update,
                             void (*put_hash)(struct text *, struct bytes), const char *name,
                             uint64_t number) {
    struct hashed hashed = {.number = number};
    size_t start = update->key.len;
    put_hash(&update->key, bytes_str(name));
    snprintf(hashed.hash, sizeof hashed.hash, "%.*s",
             BYTES_ARG(bytes_skip(text_bytes(&update->key), start)));
    update->key.len = start;
    return hashed;
}

static int compare_hashed(const void *a, const void *b) {
    return strcmp(((const struct hashed *)a)->hash, ((const struct hashed *)b)->hash);
}

static bool write_file_stats(struct index_update *update, enum sample_column column,
                             uint64_t partition) {
    const struct model *model = update->model;
    uint64_t count = model_files_written(model, partition, update->commit);
    struct hashes files = {0};
    if (!array_reserve(&files, count))
        return err_no_memory(update->err);
    for (; files.count < count; files.count++) {
        uint64_t file = model_file(model, partition, files.count);
        struct name name = model_file_name(model, file, update->commit);
        files.items[files.count] = hash_of(update, key_put_file_hash, name.text, file);
    }
    array_sort(&files, compare_hashed);

    bool ok = true;
    size_t prefix_size = update->key.len;
    for (size_t i = 0; ok && i < files.count; i++) {
        uint64_t file = files.items[i].number;
        update->key.len = prefix_size;
        text_puts(&update->key, files.items[i].hash);
        put_stats(&update->value, RECORD_COLUMN_STATS,
                  model_file_name(model, file, update->commit).text, column,
                  model_range(model, file, column));
        ok = text_ok(&update->key, update->err) && put(update, text_bytes(&update->key));
    }
    array_free(&files);
    return ok;
}

static bool write_partition_total(struct index_update *update, enum sample_column column,
                                  uint64_t partition) {
    const struct model *model = update->model;
    struct column_range total = {.min = INT64_MAX, .max = INT64_MIN};
    for (uint64_t nth = model_files_written(model, partition, 0); nth-- > 0;) {
        struct column_range range = model_range(model, model_file(model, partition, nth), column);
        total.min = range.min < total.min ? range.min : total.min;
        total.max = range.max > total.max ? range.max : total.max;
        total.values += range.values;
    }
    put_stats(&update->value, RECORD_PARTITION_STATS, partition_name(partition).text, column,
              total);
    return text_ok(&update->key, update->err) && put(update, text_bytes(&update->key));
}

/* Calls `write` with `update->key` holding the hashes of the column and the partition. */
static bool each_column_and_partition(struct index_update *update,
                                      bool (*write)(struct index_update *, enum sample_column,
                                                    uint64_t)) {
    struct hashed columns[COLUMN_COUNT];
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        columns[i] = hash_of(update, key_put_name_hash, column_names[i], i);
    qsort(columns, COLUMN_COUNT, sizeof *columns, compare_hashed);

    struct hashes partitions = {0};
    if (!array_reserve(&partitions, update->partition_count))
        return err_no_memory(update->err);
    for (; partitions.count < update->partition_count; partitions.count++) {
        uint64_t partition = update->first_partition + partitions.count;
        partitions.items[partitions.count] =
            hash_of(update, key_put_name_hash, partition_name(partition).text, partition);
    }
    array_sort(&partitions, compare_hashed);

    bool ok = true;
    for (size_t c = 0; c < COLUMN_COUNT; c++) {
        for (size_t p = 0; ok && p < partitions.count; p++) {
            update->key.len = 0;
            text_puts(&update->key, columns[c].hash);
            text_puts(&update->key, partitions.items[p].hash);
            ok = write(update, (enum sample_column)columns[c].number, partitions.items[p].number);
        }
    }
    array_free(&partitions);
    return ok;
}

static bool write_column_stats(struct index_update *update) {
    return each_column_and_partition(update, write_file_stats);
}

static bool write_partition_stats(struct index_update *update) {
    return each_column_and_partition(update, write_partition_total);
}

/* About how many records commit 0 writes. */
static uint64_t indexes_record_count(const struct table_plan *plan) {
    const struct model *model = &plan->model;
    uint64_t stats = plan->stats ? COLUMN_COUNT * (model->files + model->partitions) : 0;
    return model->partitions + model->keys + stats;
}

/* Writes a change commit's log files or, for commit 0, the base files, and adds them to `writes`.
 * `progress` counts records. */
static bool indexes_write(const struct table_plan *plan, unsigned commit, struct writes *writes,
                          struct progress *progress, struct err *err) {
    const struct model *model = &plan->model;
    const struct {
        const char *name, *id_prefix;
        unsigned groups;
        bool (*write)(struct index_update *);
    } indexes[] = {
        {"files", "files", 1, write_files},
        {"record_index", "record-index", model->groups, write_record_index},
        {"column_stats", "col-stats", plan->stats ? COLUMN_STATS_GROUPS : 0, write_column_stats},
        {"partition_stats", "partition-stats", plan->stats, write_partition_stats},
    };
    struct index_update update = {.model = model,
                                  .commit = commit,
                                  .first_partition =
                                      commit == 0 ? 0 : model_changed_partition(model, commit),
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
        update.writer = index_writer_new(&files, err);
        ok = update.writer && indexes[i].write(&update) &&
             index_writer_finish(update.writer, writes, err);
        index_writer_free(update.writer);
    }
    text_free(&update.key);
    text_free(&update.value);
    return ok;
}

enum { ACTIVE_LOADS = 20 }; /* Hudi archives what is older than about so many commits. */

#define INDEX_DEFINITIONS ".hoodie/.index_defs/index.json"

static const char common_properties[] = "hoodie.table.version=9\n"
                                        "hoodie.table.initial.version=9\n"
                                        "hoodie.timeline.layout.version=2\n"
                                        "hoodie.timeline.path=timeline\n"
                                        "hoodie.timeline.history.path=history\n"
                                        "hoodie.datasource.write.drop.partition.columns=false\n";

static const char metadata_properties[] =
    "hoodie.table.name=trips_metadata\n"
    "hoodie.table.type=MERGE_ON_READ\n"
    "hoodie.table.base.file.format=HFILE\n"
    "hoodie.table.recordkey.fields=key\n"
    "hoodie.table.keygenerator.type=HOODIE_TABLE_METADATA\n"
    "hoodie.populate.meta.fields=false\n"
    "hoodie.record.merge.mode=CUSTOM\n"
    "hoodie.record.merge.strategy.id=00000000-0000-0000-0000-000000000000\n"
    "hoodie.compaction.payload.class=org.apache.hudi.metadata.HoodieMetadataPayload\n";

static const char table_properties[] = "hoodie.table.name=trips\n"
                                       "hoodie.table.type=COPY_ON_WRITE\n"
                                       "hoodie.table.recordkey.fields=id\n"
                                       "hoodie.table.partition.fields=day\n"
                                       "hoodie.table.ordering.fields=ts\n"
                                       "hoodie.table.keygenerator.type=SIMPLE\n"
                                       "hoodie.record.merge.mode=EVENT_TIME_ORDERING\n"
                                       "hoodie.datasource.write.hive_style_partitioning=true\n"
                                       "hoodie.datasource.write.partitionpath.urlencode=false\n"
                                       "hoodie.table.index.defs.path=" INDEX_DEFINITIONS "\n";

static const char record_index_definition[] =
    "\"record_index\":{\"indexName\":\"record_index\",\"indexType\":\"record_index\","
    "\"indexFunction\":\"\",\"sourceFields\":[],\"indexOptions\":{\"isPartitioned\":\"false\"},"
    "\"version\":\"V1\"}";

static const char column_stats_definition[] =
    ",\"column_stats\":{\"indexName\":\"column_stats\",\"indexType\":\"column_stats\","
    "\"indexFunction\":\"column_stats\",\"sourceFields\":[\"ts\",\"fare\"],\"indexOptions\":{},"
    "\"version\":\"V2\"}";

/* Writes `text` and frees it. */
static bool put_text(const struct table_plan *plan, const char *path, struct text *text,
                     struct err *err) {
    bool ok = output_put(plan->folder, path, text, err);
    text_free(text);
    return ok;
}

/* The table's own properties come last, so that an interrupted run leaves no table. */
static bool write_configuration(const struct table_plan *plan, struct err *err) {
    struct text text = {0};
    text_printf(&text, "{\"indexDefinitions\":{%s%s}}\n", record_index_definition,
                plan->stats ? column_stats_definition : "");
    if (!put_text(plan, INDEX_DEFINITIONS, &text, err))
        return false;
    text_printf(&text, "%s%s", common_properties, metadata_properties);
    if (!put_text(plan, ".hoodie/metadata/.hoodie/hoodie.properties", &text, err))
        return false;
    text_printf(&text, "%s%shoodie.table.metadata.partitions=files,record_index%s\n",
                common_properties, table_properties,
                plan->stats ? ",column_stats,partition_stats" : "");
    return put_text(plan, ".hoodie/hoodie.properties", &text, err);
}

static void add_data_file(struct writes *writes, const struct model *model, uint64_t file,
                          unsigned commit) {
    writes_add(writes, partition_name(file % model->partitions).text,
               model_file_id(model, file).text, model_file_name(model, file, commit).text,
               model_file_size(model, file));
}

/* Its logs in the metadata table have been compacted and cleaned away. */
static bool write_load(const struct table_plan *plan, uint64_t instant, struct err *err) {
    const struct model *model = &plan->model;
    uint64_t first = instant * FILES_PER_LOAD, end = min_u64(first + FILES_PER_LOAD, model->files);
    struct writes writes = {0};
    for (uint64_t start = first; start < min_u64(end, first + model->partitions); start++)
        for (uint64_t file = start; file < end; file += model->partitions)
            add_data_file(&writes, model, file, 0);
    return timeline_add(plan->folder, instant, DATA_COMMIT, &writes, err) &&
           timeline_add(plan->folder, instant, METADATA_COMMIT, &(struct writes){0}, err);
}

static bool write_metadata_commit(const struct table_plan *plan, unsigned commit,
                                  struct progress *progress, struct err *err) {
    struct writes writes = {0};
    bool ok = indexes_write(plan, commit, &writes, progress, err) &&
              timeline_add(plan->folder, model_instant(&plan->model, commit),
                           commit == 0 ? METADATA_COMPACTION : METADATA_COMMIT, &writes, err);
    text_free(&writes.encoded);
    return ok;
}

static bool write_data_commit(const struct table_plan *plan, unsigned commit, struct err *err) {
    const struct model *model = &plan->model;
    uint64_t partition = model_changed_partition(model, commit);
    struct writes writes = {0};
    for (uint64_t nth = 0; nth < model_files_written(model, partition, commit); nth++)
        add_data_file(&writes, model, model_file(model, partition, nth), commit);
    return timeline_add(plan->folder, model_instant(model, commit), DATA_COMMIT, &writes, err);
}

static bool write_history(const struct table_plan *plan, struct progress *progress,
                          struct err *err) {
    uint64_t loads = model_compaction(&plan->model);
    bool ok = true;
    for (uint64_t instant = loads - min_u64(loads, ACTIVE_LOADS); ok && instant < loads; instant++)
        ok = write_load(plan, instant, err);
    ok = ok && write_metadata_commit(plan, 0, progress, err);
    for (unsigned commit = 1; ok && commit <= plan->model.commits; commit++)
        ok = write_metadata_commit(plan, commit, progress, err) &&
             write_data_commit(plan, commit, err);
    return ok;
}

/* Evenly spaced keys, less those that have been deleted. */
static bool write_sample_keys(const struct table_plan *plan, uint64_t count, struct err *err) {
    const struct model *model = &plan->model;
    struct text text = {0};
    text_puts(&text, "key,partition,file_id\n");
    for (uint64_t nth = 0; nth < count; nth++) {
        struct placement at = model_final_placement(model, nth * model->keys / count);
        if (!at.deleted)
            text_printf(&text, "%s,%s,%s\n", model_key(model, at.key).text,
                        partition_name(at.file % model->partitions).text,
                        model_file_id(model, at.file).text);
    }
    return put_text(plan, SAMPLE_KEYS_FILE, &text, err);
}

bool generate_table(const struct table_plan *plan, uint64_t sample_keys, struct err *err) {
    const struct model *model = &plan->model;
    if (!output_claim(plan->folder, err))
        return false;
    struct progress progress;
    progress_start(&progress, "records",
                   indexes_record_count(plan) + model->commits * model->changes);
    bool ok = write_history(plan, &progress, err);
    progress_end(&progress);
    return ok && write_sample_keys(plan, min_u64(sample_keys, model->keys), err) &&
           write_configuration(plan, err);
}
