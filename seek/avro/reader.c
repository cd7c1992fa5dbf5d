#include "seek/avro/reader.h"

double avro_read_real(struct avro_reader *r, enum avro_kind kind) {
    if (kind == AVRO_FLOAT) {
        union {
            uint32_t bits;
            float value;
        } single = {cursor_le32(&r->cursor)};
        return single.value;
    }
    union {
        uint64_t bits;
        double value;
    } wide = {cursor_le64(&r->cursor)};
    return wide.value;
}

uint64_t avro_read_block(struct avro_reader *r) {
    int64_t written = cursor_zigzag(&r->cursor);
    uint64_t count = written < 0 ? -(uint64_t)written : (uint64_t)written;
    if (written < 0)
        cursor_zigzag(&r->cursor); /* The block's size, for readers that skip it. */
    uint64_t fuel = count > UINT32_MAX ? UINT64_MAX : count * AVRO_FUEL_PER_VALUE;
    return avro_burn(r, fuel) ? count : 0;
}

bool avro_reader_finish(const struct avro_reader *r, struct err *err) {
    if (cursor_done(&r->cursor))
        return true;
    if (r->fault == AVRO_TOO_DEEP)
        return err_set(err, ERR_LIMIT, "an Avro value nests more than %d deep", AVRO_MAX_DEPTH);
    if (r->fault == AVRO_TOO_MANY)
        return err_set(err, ERR_CORRUPT, "an Avro value claims far more items than it has bytes");
    return err_set(err, ERR_CORRUPT, "an Avro value does not match its schema");
}
