#include "seek/hfile/block.h"

#include "base/units.h"

static void finish_block(struct shared *shared) {
    rows_free(&CONTAINER_OF(shared, struct block, shared)->rows);
}

static struct block *inflate_block(struct store *store, enum codec codec,
                                   const struct envelope *envelope, struct err *err) {
    if (!store_allow_work(store, envelope->plain_size, err))
        return NULL;
    struct block *block =
        shared_new(sizeof *block, sizeof *block, store->budget, finish_block, err);
    if (block && !rows_inflate(&block->rows, &block->shared, codec, envelope, err)) {
        block_release(block);
        return NULL;
    }
    return block;
}

typedef bool block_parser(const struct hfile *file, struct block *block, struct err *err);

static struct block *decode(struct store *store, const struct hfile *file, struct bytes stored,
                            const char *magic, block_parser *parse, struct err *err) {
    struct envelope envelope;
    if (!store_allow_work(store, stored.len, err) ||
        !envelope_open_exactly(file->trailer.wrapping, stored, magic, &envelope, err))
        return NULL;
    struct block *block = inflate_block(store, file->trailer.wrapping.codec, &envelope, err);
    if (block && !parse(file, block, err)) {
        block_release(block);
        return NULL;
    }
    if (block)
        rows_seal(&block->rows);
    return block;
}

/* How many more cells to expect in `rest`, if they are like those so far. */
static size_t estimate_cells(const struct rows *rows, struct bytes rest) {
    enum { SAMPLE = 16 };
    if (rows->count == 0)
        return SAMPLE;
    size_t expected = rest.len / max_u64((rows->payload_size - rest.len) / rows->count, 1);
    return max_u64(expected + expected / 16, rows->count / 4) + 1;
}

static bool parse_cells(const struct hfile *file, struct block *block, struct err *err) {
    struct rows *rows = &block->rows;
    struct cursor c = cursor_over(rows_payload(rows));
    do {
        if (rows->count == rows->capacity &&
            !rows_reserve(rows, &block->shared, estimate_cells(rows, c.rest), false, err))
            return false;
        /* Each cell's place depends on the one before, so the CPU cannot look ahead by itself. */
        __builtin_prefetch(bytes_skip(c.rest, KIB).ptr);
        uint32_t key_size = cursor_be32(&c), value_size = cursor_be32(&c);
        struct bytes key = cursor_take(&c, key_size), row;
        cursor_take(&c, value_size);
        if (file->cells_have_tags)
            cursor_take(&c, cursor_be16(&c));
        if (file->cells_have_mvcc)
            cursor_vlong(&c);
        if (c.overrun || !key_row(key, &row))
            return err_set(err, ERR_CORRUPT, "the lengths of cell %zu do not fit", rows->count);
        rows_add(rows, key);
    } while (c.rest.len > 0);
    return true;
}

struct block *block_decode_data(struct store *store, const struct hfile *file, struct bytes stored,
                                struct err *err) {
    return decode(store, file, stored, MAGIC_DATA, parse_cells, err);
}

struct block *block_sorted_copy(struct store *store, const struct block *block, struct err *err) {
    const struct rows *rows = &block->rows;
    struct envelope plain = {.payload = rows_payload(rows), .plain_size = rows->payload_size};
    struct block *copy = inflate_block(store, CODEC_NONE, &plain, err);
    if (!copy || !rows_reserve(&copy->rows, &copy->shared, rows->count, false, err)) {
        block_release(copy);
        return NULL;
    }
    memcpy(copy->rows.items, rows->items, rows->count * sizeof *rows->items);
    copy->rows.count = rows->count;
    rows_sort(&copy->rows);
    return copy;
}

struct bloom *block_decode_bloom(struct store *store, const struct hfile *file, struct bytes stored,
                                 struct err *err) {
    struct envelope envelope;
    if (!envelope_open_exactly(file->trailer.wrapping, stored, MAGIC_META, &envelope, err))
        return NULL;
    struct block *base64 = inflate_block(store, file->trailer.wrapping.codec, &envelope, err);
    if (!base64)
        return NULL;
    struct bytes type;
    hfile_info(file, INFO_BLOOM_TYPE, &type);
    struct bloom *bloom = bloom_decode(type, rows_payload(&base64->rows), store->budget, err);
    block_release(base64);
    return bloom;
}

static struct range read_child(struct cursor *c) {
    uint64_t start = cursor_be64(c);
    return (struct range){start, start + cursor_be32(c)};
}

static void add_entry(struct rows *rows, struct range child, struct bytes key) {
    rows->children[rows->count] = child;
    rows_add(rows, key);
}

/* Children that ascend without overlap cannot add up to more than the file, or form a loop that
 * multiplies from level to level. */
static bool check_children(const struct hfile *file, const struct rows *rows, struct err *err) {
    uint64_t earliest = 0;
    for (size_t i = 0; i < rows->count; i++) {
        struct range child = rows->children[i];
        if (child.start < earliest || child.end <= child.start ||
            child.end > file->trailer.load_on_open_offset)
            return err_set(err, ERR_CORRUPT, "entry %zu points where no block can be", i);
        if (range_size(child) > MAX_STORED_BLOCK_SIZE)
            return err_set(err, ERR_LIMIT, "entry %zu is over the limit of %s for a block", i,
                           human_size(MAX_BLOCK_SIZE).text);
        earliest = child.end;
    }
    return true;
}

static bool malformed_entries(struct err *err) {
    return err_set(err, ERR_CORRUPT, "the count and lengths of its entries do not fit");
}

static bool can_hold(const struct rows *rows, uint64_t entry_count) {
    return entry_count <= rows->payload_size / (CHILD_SIZE + ROW_LENGTH_SIZE);
}

static bool parse_inner_index(const struct hfile *file, struct block *block, struct err *err) {
    struct rows *rows = &block->rows;
    struct cursor c = cursor_over(rows_payload(rows));
    uint64_t count = cursor_be32(&c);
    struct cursor starts = cursor_over(cursor_take(&c, (count + 1) * sizeof(uint32_t)));
    uint64_t start = cursor_be32(&starts);
    if (count == 0 || !can_hold(rows, count) || start != 0)
        return malformed_entries(err);
    if (!rows_reserve(rows, &block->shared, count, true, err))
        return false;
    while (rows->count < count) {
        uint64_t end = cursor_be32(&starts);
        struct range child = read_child(&c);
        struct bytes key = cursor_take(&c, end - start - CHILD_SIZE), row;
        if (!key_row(key, &row))
            return malformed_entries(err);
        add_entry(rows, child, key);
        start = end;
    }
    return cursor_done(&c) ? check_children(file, rows, err) : malformed_entries(err);
}

struct block *block_decode_index(struct store *store, const struct hfile *file, struct bytes stored,
                                 bool is_leaf, struct err *err) {
    return decode(store, file, stored, is_leaf ? MAGIC_LEAF_INDEX : MAGIC_INTERMEDIATE_INDEX,
                  parse_inner_index, err);
}

static bool read_root_entries(struct hfile *file, bool lengths_are_varints) {
    struct rows *rows = &file->root;
    struct cursor c = cursor_over(rows_payload(rows));
    for (rows->count = 0; rows->count < file->trailer.root_count;) {
        struct range child = read_child(&c);
        uint64_t size = lengths_are_varints ? cursor_varint(&c) : (uint64_t)cursor_vlong(&c);
        struct bytes key = cursor_take(&c, size), row;
        if (!key_row(key, &row))
            return false;
        size_t suffix = key.len - ROW_LENGTH_SIZE - row.len;
        if (file->trailer.is_native && suffix != 0 && suffix != KEY_SUFFIX_SIZE)
            return false;
        add_entry(rows, child, key);
    }
    return c.rest.len == 0 || (file->trailer.index_levels > 1 && c.rest.len == MID_KEY_SIZE);
}

bool block_parse_root(struct hfile *file, struct err *err) {
    struct rows *rows = &file->root;
    if (!can_hold(rows, file->trailer.root_count))
        return malformed_entries(err);
    if (!rows_reserve(rows, &file->shared, file->trailer.root_count, true, err))
        return false;
    /* Hudi 1.1 writes key lengths as varints, and nothing says so but that vlongs make no sense. */
    if (!read_root_entries(file, false) &&
        !(file->trailer.is_native && read_root_entries(file, true)))
        return malformed_entries(err);
    rows_seal(rows);
    return check_children(file, rows, err);
}
