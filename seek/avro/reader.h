/* Reads the parts of a datum, within limits. Decoders are built on it. */
#pragma once

#include "base/cursor.h"
#include "seek/avro/schema.h"

/* Nulls and empty records take no bytes, so a few bytes can stand for any number of values. A
 * datum therefore gets fuel in proportion to its size, and each value and name burns some. */
enum { AVRO_BASE_FUEL = 128 * 1024, AVRO_FUEL_PER_BYTE = 256, AVRO_FUEL_PER_VALUE = 16 };

enum avro_fault { AVRO_SOUND, AVRO_DAMAGED, AVRO_TOO_DEEP, AVRO_TOO_MANY };

/* Any fault also sets `cursor.overrun`, which ends every loop. */
struct avro_reader {
    struct cursor cursor;
    uint64_t fuel;
    unsigned depth;
    enum avro_fault fault;
};

static inline struct avro_reader avro_reader_over(struct bytes datum) {
    return (struct avro_reader){.cursor = cursor_over(datum),
                                .fuel = AVRO_BASE_FUEL + AVRO_FUEL_PER_BYTE * (uint64_t)datum.len};
}

static inline bool avro_fail(struct avro_reader *r, enum avro_fault fault) {
    if (!r->cursor.overrun)
        r->fault = fault;
    r->cursor.overrun = true;
    return false;
}

static inline bool avro_burn(struct avro_reader *r, uint64_t fuel) {
    if (fuel > r->fuel)
        return avro_fail(r, AVRO_TOO_MANY);
    r->fuel -= fuel;
    return !r->cursor.overrun;
}

/* Starts a record, array or map. If it succeeds, lower `depth` at the end. */
static inline bool avro_enter(struct avro_reader *r) {
    if (r->depth == AVRO_MAX_DEPTH)
        return avro_fail(r, AVRO_TOO_DEEP);
    r->depth++;
    return true;
}

static inline struct bytes avro_read_bytes(struct avro_reader *r) {
    return cursor_take(&r->cursor, (uint64_t)cursor_zigzag(&r->cursor));
}

/* The branch of a union or the symbol of an enum, or NULL. */
static inline const struct avro_member *avro_read_member(struct avro_reader *r,
                                                         const struct avro_type *type) {
    uint64_t index = (uint64_t)cursor_zigzag(&r->cursor);
    if (index < type->count && !r->cursor.overrun)
        return &type->members[index];
    avro_fail(r, AVRO_DAMAGED);
    return NULL;
}

/* A boolean, int or long. */
static inline int64_t avro_read_integer(struct avro_reader *r, enum avro_kind kind) {
    int64_t value = kind == AVRO_BOOLEAN ? cursor_u8(&r->cursor) : cursor_zigzag(&r->cursor);
    if ((kind == AVRO_BOOLEAN && value > 1) ||
        (kind == AVRO_INT && (value < INT32_MIN || value > INT32_MAX)))
        avro_fail(r, AVRO_DAMAGED);
    return value;
}

double avro_read_real(struct avro_reader *r, enum avro_kind kind);

/* The number of items in the next block of an array or map, whose fuel it burns; 0 at the end. */
uint64_t avro_read_block(struct avro_reader *r);

/* True if the whole datum was read without a fault. */
bool avro_reader_finish(const struct avro_reader *r, struct err *err);
