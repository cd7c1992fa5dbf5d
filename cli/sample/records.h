/* Values of the metadata table, encoded for `hudi_metadata_schema`. Each function appends. */
#pragma once

#include "base/text.h"
#include "cli/sample/model.h"

enum record_type {
    RECORD_PARTITION_LIST = 1,
    RECORD_FILE_LIST = 2,
    RECORD_COLUMN_STATS = 3,
    RECORD_LOCATION = 5,
    RECORD_PARTITION_STATS = 6,
};

/* Avro's own forms. An optional value is the second branch of a union with null. */
void put_string(struct text *out, struct bytes value);
void put_optional_string(struct text *out, const char *value);
void put_optional_long(struct text *out, int64_t value);
void put_nulls(struct text *out, unsigned count);

/* A list has `count` entries, at least one, between its start and its end. */
void put_list_start(struct text *out, enum record_type type, uint64_t count);
void put_list_entry(struct text *out, const char *name, uint64_t size);
void put_list_end(struct text *out);

/* `name` is a file's or a partition's. */
void put_stats(struct text *out, enum record_type type, const char *name, enum sample_column column,
               struct column_range range);

/* `written_at` is in milliseconds since 1970. */
void put_location(struct text *out, const char *partition, struct uuid file, uint64_t written_at);
