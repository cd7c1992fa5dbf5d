#include "seek/hfile/writer.h"

#include "base/escape.h"
#include "base/range.h"
#include "base/text.h"
#include "base/units.h"
#include "seek/hfile/bloom.h"
#include "seek/hfile/file_info.h"
#include "seek/hfile/format.h"
#include "seek/hfile/trailer.h"

/* The entries of one index level while a file is written. Start it zeroed, or with
 * index_builder_empty(). A failure to grow shows in the text that the entries are written to. */
struct index_builder {
    struct text entries; /* Offset, size and key, end to end. */
    struct text ends;    /* Where each entry ends, as a big-endian 32-bit number. */
};

static struct index_builder index_builder_empty(struct budget *budget) {
    return (struct index_builder){.entries.budget = budget, .ends.budget = budget};
}

static void index_builder_add(struct index_builder *index, struct range child, struct bytes key) {
    text_be64(&index->entries, child.start);
    text_be32(&index->entries, (uint32_t)range_size(child));
    text_put(&index->entries, key);
    index->ends.failed |= index->entries.failed || index->entries.len > INT32_MAX;
    text_be32(&index->ends, (uint32_t)index->entries.len);
}

/* Leaves the builder empty and usable. */
static void index_builder_free(struct index_builder *index) {
    text_free(&index->entries);
    text_free(&index->ends);
}

static size_t index_builder_count(const struct index_builder *index) {
    return index->ends.len / sizeof(uint32_t);
}

static size_t start_of(const struct index_builder *index, size_t entry) {
    if (entry == 0)
        return 0;
    struct cursor c =
        cursor_over(bytes_skip(text_bytes(&index->ends), (entry - 1) * sizeof(uint32_t)));
    return cursor_be32(&c);
}

static struct bytes entries_between(const struct index_builder *index, size_t first, size_t end) {
    return bytes_skip(bytes_head(text_bytes(&index->entries), start_of(index, end)),
                      start_of(index, first));
}

static struct range index_builder_child(const struct index_builder *index, size_t entry) {
    struct cursor c = cursor_over(entries_between(index, entry, entry + 1));
    uint64_t start = cursor_be64(&c);
    return (struct range){start, start + cursor_be32(&c)};
}

static struct bytes index_builder_key(const struct index_builder *index, size_t entry) {
    return bytes_skip(entries_between(index, entry, entry + 1), CHILD_SIZE);
}

/* The size of the entries in [first, end) as a leaf or intermediate block. */
static size_t index_builder_size(const struct index_builder *index, size_t first, size_t end) {
    return (end - first + 2) * sizeof(uint32_t) + entries_between(index, first, end).len;
}

static void index_builder_write_inner(const struct index_builder *index, size_t first, size_t end,
                                      struct text *out) {
    text_be32(out, (uint32_t)(end - first));
    for (size_t entry = first; entry <= end; entry++)
        text_be32(out, (uint32_t)(start_of(index, entry) - start_of(index, first)));
    text_put(out, entries_between(index, first, end));
    out->failed |= index->ends.failed;
}

static void index_builder_write_root(const struct index_builder *index, struct text *out) {
    for (size_t entry = 0; entry < index_builder_count(index); entry++) {
        struct bytes key = index_builder_key(index, entry);
        text_put(out, bytes_head(entries_between(index, entry, entry + 1), CHILD_SIZE));
        text_vlong(out, (int64_t)key.len);
        text_put(out, key);
    }
    out->failed |= index->ends.failed;
}

/* A separator sorts before every cell of its row, so its type is the highest. */
#define SEPARATOR_SUFFIX "\x00\x7f\xff\xff\xff\xff\xff\xff\xff\xff"

/* Blocks of one magic, each of which records where the one before it starts. */
enum chain { DATA, LEAF, INTERMEDIATE, META, ROOT, FILE_INFO, CHAINS };

struct hfile_writer {
    struct hfile_options options;
    struct sink sink;
    uint64_t size;
    uint64_t previous[CHAINS];
    uint64_t plain_size, index_size; /* For the trailer. */

    struct text plain, stored; /* The block in the making. */
    struct text index_key;     /* Of the data block in the making. */
    struct text first_row, last_row;
    uint64_t cell_count, key_bytes, value_bytes, block_count;

    struct index_builder leaf;   /* Data blocks since the last leaf was written. */
    struct index_builder leaves; /* The leaves so far, and at the end the levels above them. */
    struct text leaf_counts;     /* How many data blocks each leaf has. */
    struct bloom_builder bloom;
};

static bool write_to_text(void *text, struct bytes bytes, struct err *err) {
    text_put(text, bytes);
    return text_ok(text, err);
}

struct sink sink_to_text(struct text *text) {
    return (struct sink){write_to_text, text};
}

struct hfile_options hfile_options_default(void) {
    return (struct hfile_options){
        .codec = CODEC_GZ, .block_size = MIB, .index_block_size = 128 * KIB};
}

static bool check_options(const struct hfile_options *options, struct err *err) {
    enum codec codec;
    if (options->block_size == 0 || options->block_size > MAX_BLOCK_SIZE)
        return err_set(err, ERR_INVALID, "the block size must be between 1 byte and %s",
                       human_size(MAX_BLOCK_SIZE).text);
    if (options->index_levels > MAX_INDEX_LEVELS)
        return err_set(err, ERR_INVALID, "an index has at most %d levels", MAX_INDEX_LEVELS);
    return codec_from_id(options->codec, &codec, err);
}

struct hfile_writer *hfile_writer_new(const struct hfile_options *options, struct sink sink,
                                      struct err *err) {
    if (!check_options(options, err))
        return NULL;
    struct hfile_writer *writer = malloc(sizeof *writer);
    if (!writer) {
        (void)err_no_memory(err);
        return NULL;
    }
    struct budget *budget = options->budget;
    *writer = (struct hfile_writer){
        .options = *options,
        .sink = sink,
        .plain.budget = budget,
        .stored.budget = budget,
        .leaf = index_builder_empty(budget),
        .leaves = index_builder_empty(budget),
        .bloom.bits.budget = budget,
    };
    for (size_t chain = 0; chain < CHAINS; chain++)
        writer->previous[chain] = UINT64_MAX;
    return writer;
}

void hfile_writer_free(struct hfile_writer *writer) {
    if (!writer)
        return;
    struct text *texts[] = {&writer->plain,     &writer->stored,   &writer->index_key,
                            &writer->first_row, &writer->last_row, &writer->leaf_counts,
                            &writer->bloom.bits};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        text_free(texts[i]);
    index_builder_free(&writer->leaf);
    index_builder_free(&writer->leaves);
    free(writer);
}

uint64_t hfile_writer_size(const struct hfile_writer *writer) {
    return writer->size;
}

static bool emit(struct hfile_writer *writer, struct text *text, struct err *err) {
    if (!text_ok(text, err) || !writer->sink.write(writer->sink.context, text_bytes(text), err))
        return false;
    writer->size += text->len;
    text->len = 0;
    return true;
}

/* Writes `plain` as a block, and empties it. */
static bool write_block(struct hfile_writer *writer, enum chain chain, struct err *err) {
    static const char *const magics[CHAINS] = {
        MAGIC_DATA, MAGIC_LEAF_INDEX, MAGIC_INTERMEDIATE_INDEX,
        MAGIC_META, MAGIC_ROOT_INDEX, MAGIC_FILE_INFO};
    if (!text_ok(&writer->plain, err) ||
        !envelope_write(&writer->stored, writer->options.codec, magics[chain],
                        writer->previous[chain], text_bytes(&writer->plain), err))
        return false;
    writer->previous[chain] = writer->size;
    writer->plain_size += HEADER_SIZE + writer->plain.len;
    if (chain == LEAF || chain == INTERMEDIATE)
        writer->index_size += writer->plain.len;
    writer->plain.len = 0;
    return emit(writer, &writer->stored, err);
}

/* Writes `plain` as a block, and enters it in `index` under `key`. */
static bool write_child(struct hfile_writer *writer, enum chain chain, struct index_builder *index,
                        struct bytes key, struct err *err) {
    if (!write_block(writer, chain, err))
        return false;
    index_builder_add(index, (struct range){writer->previous[chain], writer->size}, key);
    return text_ok(&index->ends, err);
}

static bool write_leaf(struct hfile_writer *writer, struct err *err) {
    size_t count = index_builder_count(&writer->leaf);
    if (count == 0)
        return true;
    text_be32(&writer->leaf_counts, (uint32_t)count);
    index_builder_write_inner(&writer->leaf, 0, count, &writer->plain);
    bool ok = write_child(writer, LEAF, &writer->leaves, index_builder_key(&writer->leaf, 0), err);
    index_builder_free(&writer->leaf);
    return ok && text_ok(&writer->leaf_counts, err);
}

static size_t whole_size(const struct index_builder *index) {
    return index_builder_size(index, 0, index_builder_count(index));
}

static bool write_data_block(struct hfile_writer *writer, struct err *err) {
    if (writer->plain.len == 0)
        return true;
    if (!text_ok(&writer->index_key, err) ||
        !write_child(writer, DATA, &writer->leaf, text_bytes(&writer->index_key), err))
        return false;
    writer->block_count++;
    bool leaf_is_full = writer->options.index_levels != 1 &&
                        whole_size(&writer->leaf) >= writer->options.index_block_size;
    return !leaf_is_full || write_leaf(writer, err);
}

/* Indexes the block that starts with `row` by as much of it as tells it from the row before. */
static void choose_index_key(struct hfile_writer *writer, struct bytes row) {
    struct bytes last = text_bytes(&writer->last_row), separator = row;
    if (writer->cell_count > 0 && !writer->options.whole_index_keys)
        separator = bytes_head(row, common_prefix_length(last, row) + 1);
    writer->index_key.len = 0;
    key_write(&writer->index_key, separator,
              separator.len < row.len ? BYTES(SEPARATOR_SUFFIX) : BYTES(KEY_SUFFIX));
}

bool hfile_writer_add(struct hfile_writer *writer, struct bytes key, struct bytes value,
                      struct err *err) {
    if (key.len > MAX_ROW_SIZE)
        return err_set(err, ERR_LIMIT, "the key %s is over the limit of %s bytes", quoted(key).text,
                       human_count(MAX_ROW_SIZE).text);
    int order = bytes_compare(text_bytes(&writer->last_row), key);
    if (order > 0)
        return err_set(err, ERR_INVALID, "the key %s is out of order: sort keys as bytes",
                       quoted(key).text);

    size_t key_size = ROW_LENGTH_SIZE + key.len + KEY_SUFFIX_SIZE;
    bool is_full = writer->plain.len >= writer->options.block_size &&
                   (order != 0 || writer->options.split_duplicates);
    bool would_overflow =
        writer->plain.len + CELL_HEADER_SIZE + key_size + value.len >= MAX_BLOCK_SIZE;
    if ((is_full || would_overflow) && !write_data_block(writer, err))
        return false;
    if (writer->plain.len == 0)
        choose_index_key(writer, key);

    text_be32(&writer->plain, (uint32_t)key_size);
    text_be32(&writer->plain, (uint32_t)value.len);
    key_write(&writer->plain, key, BYTES(KEY_SUFFIX));
    text_put(&writer->plain, value);
    text_vlong(&writer->plain, 0); /* mvcc */

    if (writer->options.bloom_filter)
        bloom_builder_add(&writer->bloom, key);
    if (writer->cell_count++ == 0)
        text_put(&writer->first_row, key);
    writer->last_row.len = 0;
    text_put(&writer->last_row, key);
    writer->key_bytes += key_size;
    writer->value_bytes += value.len;
    return text_ok(&writer->plain, err) && text_ok(&writer->first_row, err) &&
           text_ok(&writer->last_row, err);
}

/* Where the middle data block is in the leaves, which HBase wants after the root's entries. */
static void put_mid_key(const struct hfile_writer *writer, struct text *out) {
    struct cursor counts = cursor_over(text_bytes(&writer->leaf_counts));
    uint64_t entry = (writer->block_count - 1) / 2;
    size_t leaf = 0;
    for (uint32_t count; (count = cursor_be32(&counts)) <= entry; leaf++)
        entry -= count;
    struct range range = index_builder_child(&writer->leaves, leaf);
    text_be64(out, range.start);
    text_be32(out, (uint32_t)range_size(range));
    text_be32(out, (uint32_t)entry);
}

/* Writes the entries of `leaves` as intermediate blocks, and replaces them with those blocks. */
static bool add_level(struct hfile_writer *writer, struct err *err) {
    struct index_builder *level = &writer->leaves;
    struct index_builder above = index_builder_empty(writer->options.budget);
    size_t count = index_builder_count(level);
    bool ok = true;
    for (size_t first = 0, end; ok && first < count; first = end) {
        /* With fewer than two to a block, a level would be no smaller than the last. */
        end = min_u64(first + 2, count);
        while (end < count &&
               index_builder_size(level, first, end) < writer->options.index_block_size)
            end++;
        index_builder_write_inner(level, first, end, &writer->plain);
        ok = write_child(writer, INTERMEDIATE, &above, index_builder_key(level, first), err);
    }
    index_builder_free(level);
    *level = above;
    return ok;
}

static bool wants_another_level(const struct hfile_writer *writer, unsigned levels) {
    if (writer->options.index_levels > 0)
        return levels < writer->options.index_levels;
    return levels < MAX_INDEX_LEVELS && index_builder_count(&writer->leaves) > 1 &&
           whole_size(&writer->leaves) > writer->options.index_block_size;
}

/* Writes what is left of the data index, and leaves its root in `plain`. */
static bool finish_index(struct hfile_writer *writer, unsigned *levels, uint64_t *root_count,
                         struct err *err) {
    bool has_leaves = index_builder_count(&writer->leaves) > 0;
    *levels = has_leaves ? 2 : 1;
    struct text mid_key = {0};
    bool ok = true;
    if (has_leaves)
        put_mid_key(writer, &mid_key);
    for (; ok && has_leaves && wants_another_level(writer, *levels); ++*levels)
        ok = add_level(writer, err);

    const struct index_builder *root = has_leaves ? &writer->leaves : &writer->leaf;
    *root_count = index_builder_count(root);
    index_builder_write_root(root, &writer->plain);
    text_put(&writer->plain, text_bytes(&mid_key));
    writer->index_size += writer->plain.len;
    ok = ok && text_ok(&mid_key, err);
    text_free(&mid_key);
    return ok;
}

static bool write_file_info(struct hfile_writer *writer, struct err *err) {
    struct info_facts facts = {
        .cell_count = writer->cell_count,
        .key_bytes = writer->key_bytes,
        .value_bytes = writer->value_bytes,
        .first_row = text_bytes(&writer->first_row),
        .last_row = text_bytes(&writer->last_row),
        .bloom_type = writer->options.bloom_filter ? BLOOM_BUILDER_TYPE : NULL,
        .schema = writer->options.schema,
    };
    info_write(&facts, &writer->plain);
    return write_block(writer, FILE_INFO, err);
}

/* Writes the index and all that follows it. */
static bool write_ending(struct hfile_writer *writer, const struct index_builder *meta,
                         struct err *err) {
    struct trailer trailer = {.wrapping.codec = writer->options.codec,
                              .meta_count = index_builder_count(meta),
                              .cell_count = writer->cell_count};
    if (!finish_index(writer, &trailer.index_levels, &trailer.root_count, err) ||
        !write_block(writer, ROOT, err))
        return false;
    trailer.load_on_open_offset = writer->previous[ROOT];
    index_builder_write_root(meta, &writer->plain);
    if (!write_block(writer, ROOT, err) || !write_file_info(writer, err))
        return false;
    trailer.file_info_offset = writer->previous[FILE_INFO];
    struct trailer_extras extras = {writer->index_size, writer->plain_size, writer->previous[DATA]};
    trailer_write(&trailer, &extras, &writer->stored);
    return emit(writer, &writer->stored, err);
}

bool hfile_writer_finish(struct hfile_writer *writer, struct err *err) {
    if (!write_data_block(writer, err))
        return false;
    bool needs_leaves =
        writer->options.index_levels > 1 || index_builder_count(&writer->leaves) > 0;
    if (needs_leaves && !write_leaf(writer, err))
        return false;

    struct index_builder meta = {0};
    bool ok = true;
    if (writer->options.bloom_filter) {
        bloom_builder_write(&writer->bloom, &writer->plain);
        ok = write_child(writer, META, &meta, BYTES(META_BLOOM), err);
    }
    ok = ok && write_ending(writer, &meta, err);
    index_builder_free(&meta);
    return ok;
}
