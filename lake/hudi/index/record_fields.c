#include "lake/hudi/index/record_fields.h"

#include "base/escape.h"
#include "lake/hudi/index/stats.h"
#include "seek/avro/hudi_schema.h"

/* The record's field that holds its content, by how the index's name starts. */
static const struct {
    const char *index, *field;
} payloads[] = {
    {RECORD_INDEX, "recordIndexMetadata"},
    {SECONDARY_INDEX_PREFIX, "SecondaryIndexMetadata"},
    {"bloom_filters", "BloomFilterMetadata"},
    {COLUMN_STATS_INDEX, "ColumnStatsMetadata"},
    {PARTITION_STATS_INDEX, "ColumnStatsMetadata"},
    {"expr_index_", "ColumnStatsMetadata"},
    {"expr_index_", "BloomFilterMetadata"},
};

static bool type_has_path(const struct avro_type *type, struct bytes path) {
    do {
        const struct avro_member *field =
            avro_type_field(avro_type_without_null(type), bytes_split(&path, '.'));
        if (!field)
            return false;
        type = field->type;
    } while (path.len);
    return true;
}

static const struct avro_type *payload_type(const struct avro_type *root, struct bytes index,
                                            size_t i) {
    if (!bytes_starts_with(index, bytes_str(payloads[i].index)))
        return NULL;
    return avro_type_without_null(avro_type_field(root, bytes_str(payloads[i].field))->type);
}

static bool is_known(const struct avro_type *root, struct bytes index, struct bytes name) {
    bool known =
        type_has_path(root, name) || (bytes_is(index, RECORD_INDEX) &&
                                      (bytes_is(name, "partition") || bytes_is(name, "file_id")));
    for (size_t i = 0; !known && i < COUNT_OF(payloads); i++) {
        const struct avro_type *payload = payload_type(root, index, i);
        known = payload && type_has_path(payload, name);
    }
    return known;
}

static bool refuse_unknown(const struct avro_type *root, struct bytes index, struct bytes name,
                           struct err *err) {
    struct bytes items[32] = {BYTES("key"), BYTES("type"), BYTES("partition"), BYTES("file_id")};
    struct names known = {items, bytes_is(index, RECORD_INDEX) ? 4 : 2, COUNT_OF(items)};
    for (size_t i = 0; i < COUNT_OF(payloads); i++) {
        const struct avro_type *payload = payload_type(root, index, i);
        for (size_t f = 0; payload && f < payload->count && known.count < known.capacity; f++)
            items[known.count++] = payload->members[f].name;
    }
    return err_set(err, ERR_INVALID, "records of %s have no field %s; their fields are: %s",
                   quoted(index).text, quoted(name).text, names_join(&known).text);
}

bool record_fields_check(struct bytes index, const struct bytes *names, size_t count,
                         struct err *err) {
    struct avro_schema *schema = avro_schema_parse(bytes_str(hudi_metadata_schema), NULL, err);
    bool ok = schema != NULL;
    for (size_t i = 0; ok && i < count; i++)
        ok = is_known(schema->root, index, names[i]) ||
             refuse_unknown(schema->root, index, names[i], err);
    avro_schema_release(schema);
    return ok;
}

struct bytes record_field_name(struct bytes name) {
    struct bytes rest = name, first = bytes_split(&rest, '.');
    for (size_t i = 0; i < COUNT_OF(payloads); i++)
        if (bytes_is(first, payloads[i].field) && rest.len && !bytes_is(rest, "type"))
            return rest;
    return name;
}

static struct value follow(const struct avro_value *value, struct bytes path) {
    do {
        if (bytes_is(path, "minValue") || bytes_is(path, "maxValue"))
            return stats_bound(value, bytes_is(path, "minValue") ? "minValue" : "maxValue");
        value = avro_field_named(value, bytes_split(&path, '.'));
    } while (path.len);
    return value_from_avro(value);
}

struct value record_field(struct record_fields *fields, struct bytes name) {
    if (bytes_is(name, "key"))
        return value_string(fields->key);
    bool is_partition = bytes_is(name, "partition");
    if (is_partition || bytes_is(name, "file_id")) {
        struct location location = location_read(fields->record, fields->file_id);
        return value_string(is_partition ? location.partition : location.file_id);
    }
    const struct avro_value *record = fields->record;
    struct value value = follow(record, name);
    size_t count = avro_count(record, AVRO_RECORD);
    for (size_t i = 0; value.kind == VALUE_NULL && i < count; i++)
        if (avro_is(&record->items[i], AVRO_RECORD))
            value = follow(&record->items[i], name);
    return value;
}

struct filtered_record {
    const struct where *filter;
    struct record_fields fields;
};

static struct value value_of_column(void *context, size_t column) {
    struct filtered_record *filtered = context;
    return record_field(&filtered->fields, filtered->filter->columns[column]);
}

bool record_matches(const struct where *filter, struct bytes key, const struct avro_value *record) {
    struct filtered_record filtered = {filter, {.key = key, .record = record}};
    return where_matches(filter, value_of_column, &filtered);
}
