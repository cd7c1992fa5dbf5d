/* Timelines, properties, commit bodies, file names and the parameters of table queries. The input
 * is a query, then the paths and contents of files to put into a sound table, which is
 * a complicated one if the query has an odd length. */
#include "tests/fuzz/support/answers.h"

#define TIMELINE PART ".hoodie/timeline/"

static const char *const changes[] = {
    TIMELINE "40_41.commit" PART
             "{\"partitionToWriteStats\":{\"city=c\":[{\"path\":\"city=c/n_0_40.parquet\","
             "\"fileSizeInBytes\":9}]},\"operationType\":\"INSERT\",\"extraMetadata\":{\"schema\":"
             "\"{\\\"type\\\":\\\"record\\\",\\\"name\\\":\\\"r\\\",\\\"fields\\\":[{\\\"name\\\":"
             "\\\"fare\\\",\\\"type\\\":{\\\"type\\\":\\\"int\\\",\\\"logicalType\\\":"
             "\\\"date\\\"}}]}\"}}",
    TIMELINE "35_36.replacecommit" PART "{\"partitionToReplaceFileIds\":{\"city=a\":[\"g\"]}}" //
    TIMELINE "37.compaction.requested" PART TIMELINE "38.inflight" PART                        //
        TIMELINE "10_50.savepoint" PART,
    TIMELINE "40_41.clean" PART
             "{\"partitionMetadata\":{\"city=b\":{\"successDeleteFiles\":[\"h_0_10.parquet\"],"
             "\"isPartitionDeleted\":true}}}" TIMELINE "42_43.restore" PART
             "{\"hoodieRestoreMetadata\":{\"30\":[{\"commitsRollback\":[\"30\"],"
             "\"partitionMetadata\":{\"city=a\":{\"rollbackLogFiles\":{\".f_42.log.1\":3}}}}]}}",
    PART
    ".hoodie/hoodie.properties" PART
    "#saved\r\nhoodie.table.version : 8\nhoodie.table.metadata.partitions=files,\\\n  "
    "record_index\nhoodie.table.partition.fields=city\\:SIMPLE\nhoodie.timeline.path timeline\n"
    "hoodie.table.keygenerator.type=CUSTOM\nhoodie.table.recordkey.fields=\\u0069d,x\n",
    PART ".hoodie/hoodie.properties" PART "hoodie.table.version=6" PART ".hoodie/10.commit" PART
         "{}" PART "city=a/.f_10.log.1_0-0-0" PART "x" PART "d/e/.hoodie_partition_metadata",
    PART ".hoodie/.schema/30_31.schemacommit" PART
         "{\"schemas\":[{\"version_id\":30,\"fields\":[{\"id\":1,\"name\":\"fare\",\"type\":"
         "{\"fields\":[{\"id\":2,\"name\":\"x\"}]}}]},{\"version_id\":0,\"fields\":[{\"id\":3,"
         "\"name\":\"fare\",\"type\":\"int\"}]}]}" TIMELINE "40_41.replacecommit" PART
         "{\"partitionToWriteStats\":{\"city=c/\":[{\"path\":\"city=c//n_40_fg%3Da%2Fb_hudiext\","
         "\"logOffset\":0}]}}",
    PART ".hoodie/.index_defs/index.json" PART
         "{\"indexDefinitions\":{\"column_stats\":{\"version\":\"V2\",\"sourceFields\":[\"fare\"],"
         "\"indexFunction\":\"identity\"}}}" PART
         ".hoodie/metadata/record_index/.record-index-0001-0_10.log.1_0-0-0" PART,
};

void fuzz_seeds(void) {
    for (const char *const *query = sample_queries; *query; query++)
        for (size_t i = 0; i < COUNT_OF(changes); i++)
            seed(bytes_str(arena_printf(&scratch, "%s%s", *query, changes[i])));
}

void fuzz_one(struct bytes input) {
    const char *query = take_string(&input);
    struct table_fixture *t = sample_table(9);
    if (strlen(query) % 2)
        sample_table_complicate(t);
    while (input.len) {
        const char *path = take_string(&input);
        fixture_put(t, path, take_part(&input));
    }
    query_table(t, query);
    fixture_free(t);
}
