#include "seek/hfile/bloom.h"

#include "base/cursor.h"
#include "base/encode.h"

#define FORMAT_VERSION UINT32_MAX
enum { HASH_MURMUR = 1 };

/* Bounds on the work that a filter can demand for one key. */
enum { MAX_HASHES = 64, MAX_ROWS = 1024 };

/* Hudi's settings: 10,000 keys a row at an error rate of 1e-9, and no new rows past 100,000. */
enum { HASHES = 30, BITS = 431328, KEYS_PER_ROW = 10000, ROWS = 10 };

uint32_t bloom_hash(struct bytes key, uint32_t seed) {
    const uint32_t multiplier = 0x5bd1e995;
    uint32_t hash = seed ^ (uint32_t)key.len;
    struct cursor c = cursor_over(key);
    while (c.rest.len >= sizeof(uint32_t)) {
        uint32_t word = cursor_le32(&c) * multiplier;
        hash = (hash * multiplier) ^ ((word ^ word >> 24) * multiplier);
    }
    if (c.rest.len > 0) {
        /* Java's bytes are signed, and Hadoop takes these last ones in reverse. */
        while (c.rest.len > 0) {
            uint32_t byte = cursor_u8(&c);
            hash ^= ((byte ^ 0x80) - 0x80) << (8 * c.rest.len);
        }
        hash *= multiplier;
    }
    hash = (hash ^ hash >> 13) * multiplier;
    return hash ^ hash >> 15;
}

/* Java's Math.abs(hash % bit_count), where the hash is signed. */
static uint32_t bit_of(uint32_t hash, uint32_t bit_count) {
    return (hash > INT32_MAX ? -hash : hash) % bit_count;
}

static size_t row_size(uint32_t bit_count) {
    return ((size_t)bit_count + 7) / 8;
}

bool bloom_may_hold(const struct bloom *bloom, struct bytes key) {
    /* Most rows fail at their first bits, so each hash is computed when it is first needed. */
    uint32_t bits[MAX_HASHES], known = 0, hash = 0;
    for (size_t row = 0; row < bloom->row_count; row++) {
        const uint8_t *set = bloom->bits + row * row_size(bloom->bit_count);
        uint32_t i = 0;
        for (; i < bloom->hash_count; i++) {
            if (i == known) {
                hash = bloom_hash(key, hash);
                bits[known++] = bit_of(hash, bloom->bit_count);
            }
            if (!(set[bits[i] / 8] & 1 << bits[i] % 8))
                break;
        }
        if (i == bloom->hash_count)
            return true;
    }
    return bloom->row_count == 0;
}

static bool read_head(struct cursor *c, uint32_t *hash_count, uint32_t *bit_count) {
    uint32_t version = cursor_be32(c);
    *hash_count = cursor_be32(c);
    unsigned hash_type = cursor_u8(c);
    *bit_count = cursor_be32(c);
    return !c->overrun && version == FORMAT_VERSION && hash_type == HASH_MURMUR &&
           *hash_count <= MAX_HASHES && *bit_count > 0 && *bit_count <= INT32_MAX;
}

/* Returns how many rows it copied, or 0 if it does not understand them all. */
static size_t read_rows(struct bytes type, struct bytes filter, struct bloom *bloom) {
    struct cursor c = cursor_over(filter), ahead = c;
    if (!read_head(&ahead, &bloom->hash_count, &bloom->bit_count))
        return 0;
    size_t count = 1, size = row_size(bloom->bit_count);
    if (bytes_is(type, "DYNAMIC_V0")) {
        c = ahead;
        cursor_take(&c, 2 * sizeof(uint32_t)); /* How many keys the rows hold. */
        count = cursor_be32(&c);
    } else if (!bytes_is(type, "SIMPLE")) {
        return 0;
    }
    for (size_t row = 0; row < count; row++) {
        uint32_t hash_count, bit_count;
        if (!read_head(&c, &hash_count, &bit_count) || hash_count != bloom->hash_count ||
            bit_count != bloom->bit_count)
            return 0;
        cursor_copy(&c, bloom->bits + row * size, size);
    }
    return cursor_done(&c) && count <= MAX_ROWS ? count : 0;
}

struct bloom *bloom_decode(struct bytes type, struct bytes base64, struct budget *budget,
                           struct err *err) {
    struct text filter = {.budget = budget};
    bool is_base64 = text_base64_decode(&filter, base64);
    struct bloom *bloom = NULL;
    if (text_ok(&filter, err))
        bloom = shared_new(sizeof *bloom + filter.len, sizeof *bloom, budget, NULL, err);
    if (bloom && is_base64)
        bloom->row_count = read_rows(type, text_bytes(&filter), bloom);
    text_free(&filter);
    return bloom;
}

static void add_row(struct bloom_builder *builder) {
    uint8_t *row = text_room(&builder->bits, row_size(BITS));
    if (row) {
        memset(row, 0, row_size(BITS));
        builder->bits.len += row_size(BITS);
    }
}

void bloom_builder_add(struct bloom_builder *builder, struct bytes key) {
    uint64_t number = builder->key_count++;
    /* Once every row is full, keys go round them. */
    size_t row = number < KEYS_PER_ROW * ROWS ? number / KEYS_PER_ROW : number % ROWS;
    if (row * row_size(BITS) == builder->bits.len)
        add_row(builder);
    if (builder->bits.failed)
        return;
    uint8_t *set = builder->bits.ptr + row * row_size(BITS);
    for (uint32_t i = 0, hash = 0; i < HASHES; i++) {
        hash = bloom_hash(key, hash);
        uint32_t bit = bit_of(hash, BITS);
        set[bit / 8] |= (uint8_t)(1 << bit % 8);
    }
}

static void write_head(struct text *out) {
    text_be32(out, FORMAT_VERSION);
    text_be32(out, HASHES);
    text_putc(out, HASH_MURMUR);
    text_be32(out, BITS);
}

void bloom_builder_write(struct bloom_builder *builder, struct text *base64) {
    if (builder->bits.len == 0)
        add_row(builder);
    size_t rows = builder->bits.len / row_size(BITS);
    struct text filter = {.budget = base64->budget};
    write_head(&filter);
    text_be32(&filter, KEYS_PER_ROW);
    text_be32(&filter,
              (uint32_t)min_u64(builder->key_count - (rows - 1) * KEYS_PER_ROW, INT32_MAX));
    text_be32(&filter, (uint32_t)rows);
    for (size_t row = 0; row < rows; row++) {
        write_head(&filter);
        text_put(&filter, bytes_of(builder->bits.ptr + row * row_size(BITS), row_size(BITS)));
    }
    text_base64(base64, text_bytes(&filter));
    base64->failed |= filter.failed || builder->bits.failed;
    text_free(&filter);
}
