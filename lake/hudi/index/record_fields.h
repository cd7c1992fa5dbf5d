/* The fields of metadata records, by the names that a filter uses:
 *   key                       the record's key
 *   partition, file_id        in the record index, where the record is
 *   columnName, nullCount...  a field of the index's payload, or of the record itself
 *   valueType.typeOrdinal     a path from either
 * minValue and maxValue are typed bounds, not their wrappers. */
#pragma once

#include "lake/hudi/index/locations.h"
#include "lake/where/where.h"

/* One record, whose fields are being asked for. */
struct record_fields {
    struct bytes key;
    const struct avro_value *record;
    char file_id[FILE_ID_SIZE];
};

/* ERR_INVALID, with a list of the known names, unless records of this index have each field. */
bool record_fields_check(struct bytes index, const struct bytes *names, size_t count,
                         struct err *err);

/* The shortest of the names that mean the same field. It is a part of `name`. */
struct bytes record_field_name(struct bytes name);

/* The value points into the record or into `fields`. */
struct value record_field(struct record_fields *fields, struct bytes name);

bool record_matches(const struct where *filter, struct bytes key, const struct avro_value *record);
