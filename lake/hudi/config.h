/* What hoodie.properties and the index definitions say about a table. */
#pragma once

#include "base/names.h"

#define DEFAULT_DEFINITIONS_PATH ".hoodie/.index_defs/index.json"

/* How a record's key is made from its key fields. */
enum key_style {
    KEYS_UNKNOWN, /* By code of the user's own. */
    KEYS_SIMPLE,  /* One field's value; several fields as under KEYS_NAMED. */
    KEYS_NAMED,   /* `a:1,b:2`. Releases differ on whether a single field is named. */
};

struct partition_field {
    struct bytes name;
    bool is_verbatim; /* The path holds its value, not something computed from it. */
};

struct index_definition {
    struct bytes name;
    unsigned version;     /* 1, 2, or 0 for one that we do not know. */
    struct bytes column;  /* The one column that it indexes unchanged, or empty. */
    struct names columns; /* All that it reads, sorted. */
};

struct table_config {
    unsigned version; /* 3 to 6, which name their files alike, 8 or 9. */
    bool merge_on_read;
    bool hive_style;
    bool url_encoded;
    bool base_files_have_stats;
    bool has_meta_fields;  /* Rows have the _hoodie_ columns. */
    bool is_bootstrapped;  /* Some base files may hold only those columns. */
    bool has_custom_merge; /* Merging a log may make a value that no file holds. */
    enum key_style key_style;
    const char *timeline_folder; /* These are relative to the base path. */
    const char *archive_folder;
    const char *metadata_timeline_folder;
    const char *definitions_path;
    struct bytes create_schema;
    struct names indexes; /* The usable ones, sorted. None before version 6. */
    struct names key_fields;
    struct {
        ARRAY_OF(struct partition_field);
    } partition_fields;
    struct {
        ARRAY_OF(struct index_definition);
    } definitions;
};

/* The result lives in `arena`. A file without a table version is ERR_CORRUPT. */
bool config_parse(struct table_config *config, struct bytes properties, struct arena *arena,
                  struct err *err);

/* Adds index.json. Definitions only make lookups cheaper, so a damaged file counts as empty. */
bool config_add_definitions(struct table_config *config, struct bytes file, struct arena *arena,
                            struct err *err);

/* NULL if the index has none. */
const struct index_definition *config_definition(const struct table_config *config,
                                                 struct bytes index);
