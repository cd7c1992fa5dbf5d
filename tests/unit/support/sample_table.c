#include "tests/unit/support/sample_table.h"

#include "lake/hudi/index/keys.h"

#define PROPERTIES                                                                                 \
    "hoodie.table.recordkey.fields=id\n"                                                           \
    "hoodie.table.partition.fields=city\n"                                                         \
    "hoodie.table.type=MERGE_ON_READ\n"                                                            \
    "hoodie.datasource.write.hive_style_partitioning=true\n"                                       \
    "hoodie.table.create.schema={\"type\":\"record\",\"name\":\"r\",\"fields\":["                  \
    "{\"name\":\"id\",\"type\":\"string\"},{\"name\":\"city\",\"type\":\"string\"},"               \
    "{\"name\":\"fare\",\"type\":[\"null\",\"long\"]}]}\n"

const char *const sample_queries[] = {
    "hudi=partitions&where=city LIKE 'a%25'",
    "hudi=files&where=fare > 100 AND city IN ('a', 'c')",
    "hudi=files&where=id = 'k2'&format=csv",
    "hudi=files&partition=city=b&as-of=20250101",
    "hudi=locate&key=k1&key=k3&key=absent&missing=true",
    "hudi=records&index=record_index&prefix=k",
    "hudi=records&index=record_index&prefix=k&format=hfile",
    "hudi=locate&key=k1&key=absent&candidates=true&as-of=20250101&missing=true",
    "hudi=records&index=files&where=type = 2",
    "hudi=sync&validate=true",
    NULL,
};

const char *sample_stats_key(struct table_fixture *table) {
    struct text key = {0};
    key_put_name_hash(&key, BYTES("fare"));
    key_put_name_hash(&key, BYTES("city=a"));
    key_put_file_hash(&key, BYTES("f_0_10.parquet"));
    const char *copy = arena_string(&table->arena, text_bytes(&key));
    text_free(&key);
    return copy;
}

struct table_fixture *sample_table(unsigned version) {
    struct table_fixture *t = fixture_new(version, "column_stats,files,record_index", PROPERTIES);
    fixture_commit(t, "10", "{}");
    fixture_commit(t, "20", "{}");
    fixture_commit(t, "30", "{}");
    fixture_put(t, "city=a/.hoodie_partition_metadata", BYTES("#"));
    fixture_put(t, "city=a/f_0_10.parquet", BYTES("1"));
    fixture_put_records(
        t, "files", "files-0000-0", "10",
        SAMPLE_ENTRIES({"__all_partitions__", record_of_files(t, "city=a city=b")},
                       {"city=a", record_of_files(t, "f_0_10.parquet:1 g_0_10.parquet:2")},
                       {"city=b", record_of_files(t, "h_0_10.parquet:3 .h_20.log.1_0:4")}));
    fixture_put_records(t, "record_index", "record-index-0000-0", "10",
                        SAMPLE_ENTRIES({"k1", record_of_location(t, "city=a", "f")},
                                       {"k2", record_of_location(t, "city=a", "g")},
                                       {"k3", record_of_location(t, "city=b", "h")}));
    fixture_put_records(
        t, "column_stats", "col-stats-0000-0", "10",
        SAMPLE_ENTRIES({sample_stats_key(t), record_of_stats(t, 1, 9, 5, STATS_TIGHT)}));
    return t;
}

void sample_table_complicate(struct table_fixture *t) {
    fixture_put(t, ".hoodie/hoodie.properties",
                BYTES(PROPERTIES
                      "hoodie.table.version=9\nhoodie.bootstrap.base.path=s3://old\n"
                      "hoodie.table.metadata.partitions=column_stats,files,record_index"));
    fixture_put(t, ".hoodie/.schema/20_21.schemacommit",
                BYTES("{\"schemas\":[{\"version_id\":20,\"fields\":[{\"id\":8,\"name\":\"fare\"}]},"
                      "{\"version_id\":0,\"fields\":[{\"id\":7,\"name\":\"fare\"}]}]}"));
    /* For the stray slash Hudi cuts a letter off the name in its index. */
    fixture_put(t, "city=a/s_0_00000000000001.parquet", BYTES("12345"));
    fixture_put_records(
        t, "files", "files-0000-0", "20",
        SAMPLE_ENTRIES({"__all_partitions__", record_of_files(t, "city=a/")},
                       {"city=a/", record_of_files(t, "_0_00000000000001.parquet:5")},
                       {"city=b", record_of_files(t, "h_1_10.parquet:1 x_20_fg%3Dy_hudiext:6")}));
    struct text index = {0};
    append_hfile(&index,
                 SAMPLE_ENTRIES({"part=city=a", BYTES("{\"fileIdToBootstrapFile\":{\"s\":{\"path\":"
                                                      "{\"uri\":\"s3://old/s.parquet\"}}}}")}));
    fixture_put(t,
                ".hoodie/.aux/.bootstrap/.partitions/"
                "00000000-0000-0000-0000-000000000000-0_1-0-1_00000000000001.hfile",
                text_bytes(&index));
    text_free(&index);
}
