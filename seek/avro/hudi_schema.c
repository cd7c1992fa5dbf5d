#include "seek/avro/hudi_schema.h"

/* clang-format off */
#define Q(word) "\"" #word "\""
#define STRING "{\"type\":\"string\",\"avro.java.string\":\"String\"}"
#define FIELD(name, type) "{\"name\":\"" #name "\",\"type\":" type "}"
#define FIELD_OR(name, type, value) \
    "{\"name\":\"" #name "\",\"type\":" type ",\"default\":" #value "}"
#define OPTIONAL(name, branches) FIELD_OR(name, "[\"null\"," branches "]", null)
#define RECORD(name, fields) "{\"type\":\"record\",\"name\":\"" #name "\",\"fields\":[" fields "]}"
#define WRAPPER(name, type) RECORD(name, FIELD(value, type))

#define FILE_MAP \
    "{\"type\":\"map\",\"values\":" \
    RECORD(HoodieMetadataFileInfo, FIELD(size, Q(long)) "," FIELD(isDeleted, Q(boolean))) \
    ",\"avro.java.string\":\"String\"}"

#define BLOOM_FILTER RECORD(HoodieMetadataBloomFilter, \
    FIELD(type, STRING) "," \
    FIELD(timestamp, STRING) "," \
    FIELD(bloomFilter, Q(bytes)) "," \
    FIELD(isDeleted, Q(boolean)))

#define SCALAR_WRAPPER_NAMES \
    Q(BooleanWrapper) "," Q(IntWrapper) "," Q(LongWrapper) "," Q(FloatWrapper) "," \
    Q(DoubleWrapper) "," Q(BytesWrapper) "," Q(StringWrapper) "," Q(DateWrapper) "," \
    Q(DecimalWrapper) "," Q(TimeMicrosWrapper) "," Q(TimestampMicrosWrapper) "," \
    Q(LocalDateWrapper)

#define WRAPPERS \
    WRAPPER(BooleanWrapper, Q(boolean)) "," \
    WRAPPER(IntWrapper, Q(int)) "," \
    WRAPPER(LongWrapper, Q(long)) "," \
    WRAPPER(FloatWrapper, Q(float)) "," \
    WRAPPER(DoubleWrapper, Q(double)) "," \
    WRAPPER(BytesWrapper, Q(bytes)) "," \
    WRAPPER(StringWrapper, STRING) "," \
    WRAPPER(DateWrapper, Q(int)) "," \
    WRAPPER(DecimalWrapper, \
        "{\"type\":\"bytes\",\"logicalType\":\"decimal\",\"precision\":30,\"scale\":15}") "," \
    WRAPPER(TimeMicrosWrapper, "{\"type\":\"long\",\"logicalType\":\"time-micros\"}") "," \
    WRAPPER(TimestampMicrosWrapper, Q(long)) "," \
    WRAPPER(LocalDateWrapper, Q(int)) "," \
    RECORD(ArrayWrapper, OPTIONAL(wrappedValues, \
        "{\"type\":\"array\",\"items\":[\"null\"," SCALAR_WRAPPER_NAMES "]}"))

#define COLUMN_STATS RECORD(HoodieMetadataColumnStats, \
    OPTIONAL(fileName, STRING) "," \
    OPTIONAL(columnName, STRING) "," \
    OPTIONAL(minValue, WRAPPERS) "," \
    OPTIONAL(maxValue, SCALAR_WRAPPER_NAMES "," Q(ArrayWrapper)) "," \
    OPTIONAL(valueCount, Q(long)) "," \
    OPTIONAL(nullCount, Q(long)) "," \
    OPTIONAL(totalSize, Q(long)) "," \
    OPTIONAL(totalUncompressedSize, Q(long)) "," \
    FIELD(isDeleted, Q(boolean)) "," \
    FIELD_OR(isTightBound, Q(boolean), false) "," \
    OPTIONAL(valueType, RECORD(HoodieValueTypeInfo, \
        FIELD(typeOrdinal, Q(int)) "," OPTIONAL(additionalInfo, STRING))))

#define RECORD_LOCATION RECORD(HoodieRecordIndexInfo, \
    OPTIONAL(partitionName, STRING) "," \
    OPTIONAL(fileIdHighBits, Q(long)) "," \
    OPTIONAL(fileIdLowBits, Q(long)) "," \
    OPTIONAL(fileIndex, Q(int)) "," \
    OPTIONAL(fileId, STRING) "," \
    OPTIONAL(instantTime, Q(long)) "," \
    FIELD_OR(fileIdEncoding, Q(int), 0) "," \
    OPTIONAL(position, Q(long)))

const char hudi_metadata_schema[] =
    "{\"type\":\"record\",\"name\":\"HoodieMetadataRecord\","
    "\"namespace\":\"org.apache.hudi.avro.model\",\"fields\":["
    OPTIONAL(_hoodie_commit_time, Q(string)) ","
    OPTIONAL(_hoodie_commit_seqno, Q(string)) ","
    OPTIONAL(_hoodie_record_key, Q(string)) ","
    OPTIONAL(_hoodie_partition_path, Q(string)) ","
    OPTIONAL(_hoodie_file_name, Q(string)) ","
    FIELD(key, STRING) ","
    FIELD(type, Q(int)) ","
    FIELD(filesystemMetadata, "[\"null\"," FILE_MAP "]") ","
    OPTIONAL(BloomFilterMetadata, BLOOM_FILTER) ","
    OPTIONAL(ColumnStatsMetadata, COLUMN_STATS) ","
    OPTIONAL(recordIndexMetadata, RECORD_LOCATION) ","
    OPTIONAL(SecondaryIndexMetadata,
        RECORD(HoodieSecondaryIndexInfo, FIELD(isDeleted, Q(boolean))))
    "]}";
/* clang-format on */
