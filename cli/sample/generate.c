#include "cli/sample/generate.h"

#include "cli/sample/output.h"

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
