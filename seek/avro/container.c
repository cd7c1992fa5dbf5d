#include "seek/avro/container.h"

#include "base/escape.h"
#include "seek/avro/json.h"
#include "seek/avro/reader.h"

#define MAGIC BYTES("Obj\x01")

enum { SYNC_SIZE = 16 };

struct container {
    struct bytes schema;
    struct bytes codec;
    int64_t records; /* In the first block. */
    struct bytes block;
};

static bool split_container(struct bytes file, struct container *out) {
    struct avro_reader r = avro_reader_over(bytes_skip(file, MAGIC.len));
    for (uint64_t left; (left = avro_read_block(&r)) > 0;)
        for (; left > 0 && !r.cursor.overrun; left--) {
            struct bytes name = avro_read_bytes(&r);
            struct bytes value = avro_read_bytes(&r);
            if (bytes_is(name, "avro.schema"))
                out->schema = value;
            else if (bytes_is(name, "avro.codec"))
                out->codec = value;
        }
    struct bytes sync = cursor_take(&r.cursor, SYNC_SIZE);
    out->records = cursor_zigzag(&r.cursor);
    out->block = avro_read_bytes(&r);
    return bytes_equal(cursor_take(&r.cursor, SYNC_SIZE), sync) && !r.cursor.overrun;
}

bool avro_is_container(struct bytes file) {
    return bytes_starts_with(file, MAGIC);
}

bool avro_container_to_json(struct bytes file, struct text *out, struct err *err) {
    struct container container = {.codec = BYTES("null")};
    if (!avro_is_container(file) || !split_container(file, &container))
        return err_set(err, ERR_CORRUPT, "the Avro container is damaged or cut short");
    if (!bytes_is(container.codec, "null"))
        return err_set(err, ERR_UNSUPPORTED, "the Avro container is compressed with %s",
                       quoted(container.codec).text);
    if (container.records != 1)
        return err_set(err, ERR_UNSUPPORTED, "the Avro container does not hold exactly one record");
    struct avro_schema *schema = avro_schema_parse(container.schema, out->budget, err);
    bool ok = schema && avro_to_json(schema, container.block, BYTES(""), out, err);
    avro_schema_release(schema);
    return ok;
}
