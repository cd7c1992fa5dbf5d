/* Files that keyhole's writer cannot make: Hudi's native variants, older versions, files out of
 * order, and damaged ones. They are put together here, byte by byte. */
#include <isa-l/crc.h>

#include "seek/hfile/protobuf.h"
#include "seek/hfile/verify.h"
#include "tests/unit/support/hfile_fixture.h"

#define SUFFIX BYTES("\x00\x7f\xff\xff\xff\xff\xff\xff\xff\x04")

struct layout {
    bool cell_suffix, index_suffix, vlong_lengths, says_mvcc, tags;
    enum { NO_AREA, ZERO_AREA, CRC32 } checksums;
    uint32_t bytes_per_checksum;
    uint32_t version;            /* 0 for 3.0. */
    unsigned field;              /* A trailer field to add or override, */
    uint64_t number;             /* with this value, */
    const char *text;            /* or this one. */
    const char *encoding;        /* DATA_BLOCK_ENCODING */
    const char *data_magic;      /* NULL for the usual one. */
    uint32_t claimed_block_size; /* 0 for the truth. */
};

static const struct layout variant_a = {.bytes_per_checksum = 16384, .field = 13, .text = ""};
static const struct layout variant_b = {
    .cell_suffix = true, .says_mvcc = true, .checksums = ZERO_AREA, .bytes_per_checksum = 16384};

static void put_block(struct text *file, const struct layout *form, const char *magic,
                      struct text *payload) {
    size_t start = file->len;
    bool lies = form->claimed_block_size && magic[0] == 'D';
    text_puts(file, magic);
    text_be32(file, (uint32_t)payload->len + (form->checksums == NO_AREA ? 0 : 4));
    text_be32(file, lies ? form->claimed_block_size : (uint32_t)payload->len);
    text_be64(file, start);
    text_putc(file, form->checksums == CRC32);
    text_be32(file, form->bytes_per_checksum);
    text_be32(file, 33 + (uint32_t)payload->len);
    text_put(file, text_bytes(payload));
    uint32_t crc = crc32_gzip_refl(0, file->ptr + start, file->len - start);
    if (form->checksums != NO_AREA)
        text_be32(file, form->checksums == CRC32 ? crc : 0);
    text_free(payload);
}

static void put_key(struct text *out, struct bytes row, bool has_suffix) {
    text_be16(out, (uint16_t)row.len);
    text_put(out, row);
    text_put(out, has_suffix ? SUFFIX : BYTES(""));
}

static void put_cell(struct text *block, const struct layout *form, const struct record *record) {
    text_be32(block, (uint32_t)record->key.len + (form->cell_suffix ? 12 : 2));
    text_be32(block, (uint32_t)record->value.len);
    put_key(block, record->key, form->cell_suffix);
    text_put(block, record->value);
    text_put(block, form->tags ? BYTES("\0\3tag\x8e\x01\x2c") : BYTES("\0"));
}

static void put_pair(struct text *message, const char *name, struct bytes value) {
    struct text pair = {0};
    protobuf_put_bytes(&pair, 1, bytes_str(name));
    protobuf_put_bytes(&pair, 2, value);
    protobuf_put_bytes(message, 1, text_bytes(&pair));
    text_free(&pair);
}

static void put_delimited(struct text *out, const char *magic, struct text *message) {
    text_puts(out, magic);
    text_varint(out, message->len);
    text_put(out, text_bytes(message));
    text_free(message);
}

static void put_info(struct text *file, const struct layout *form, const struct records *records) {
    struct text last = {0}, message = {0}, block = {0};
    if (records->count > 0)
        put_key(&last, records->items[records->count - 1].key, false);
    put_pair(&message, "hfile.LASTKEY", text_bytes(&last));
    if (form->says_mvcc)
        put_pair(&message, "KEY_VALUE_VERSION", BYTES("\0\0\0\1"));
    if (form->tags)
        put_pair(&message, "hfile.MAX_TAGS_LEN", BYTES("\0\0\0\0"));
    if (form->encoding)
        put_pair(&message, "DATA_BLOCK_ENCODING", bytes_str(form->encoding));
    put_delimited(&block, "PBUF", &message);
    put_block(file, form, "FILEINF2", &block);
    text_free(&last);
}

/* Stores the records as they come, three to a block. */
static void put_form(struct memory_store *memory, const struct layout *form,
                     const struct records *records) {
    struct text file = {0}, block = {0}, root = {0}, trailer = {0};
    for (size_t first = 0; first < records->count; first += 3) {
        size_t start = file.len;
        for (size_t i = first; i < first + 3 && i < records->count; i++)
            put_cell(&block, form, &records->items[i]);
        put_block(&file, form, form->data_magic ? form->data_magic : "DATABLK*", &block);
        text_be64(&root, start);
        text_be32(&root, (uint32_t)(file.len - start));
        size_t key_size = records->items[first].key.len + (form->index_suffix ? 12 : 2);
        form->vlong_lengths ? text_vlong(&root, (int64_t)key_size) : text_varint(&root, key_size);
        put_key(&root, records->items[first].key, form->index_suffix);
    }
    protobuf_put_number(&trailer, 2, file.len);
    put_block(&file, form, "IDXROOT2", &root);
    put_block(&file, form, "IDXROOT2", &block);
    protobuf_put_number(&trailer, 1, file.len);
    put_info(&file, form, records);
    protobuf_put_number(&trailer, 5, (records->count + 2) / 3);
    protobuf_put_number(&trailer, 7, records->count);
    protobuf_put_number(&trailer, 8, 1);
    if (form->text)
        protobuf_put_bytes(&trailer, form->field, bytes_str(form->text));
    else if (form->field)
        protobuf_put_number(&trailer, form->field, form->number);

    uint32_t version = form->version ? form->version : 3, major = version & 0xff;
    size_t end = file.len + (major == 2 ? 212 : 4096) - sizeof version;
    put_delimited(&file, "TRABLK\"$", &trailer);
    while (file.len < end)
        text_putc(&file, 0);
    text_be32(&file, version);
    memory_store_put(memory, MEMORY_BUCKET, FILE_KEY, text_bytes(&file));
    text_free(&file);
}

/* The values tell equal keys apart. */
static struct records records_of(const char *const *keys, size_t count) {
    struct records records = {0};
    for (size_t i = 0; i < count; i++)
        records_add(&records, bytes_str(keys[i]), bytes_of(&i, sizeof i));
    return records;
}

static void assert_finds_each(struct memory_store *memory, const struct records *records) {
    assert_seek_finds(memory, records, &PREFIX(""), 1);
    assert_seek_finds(memory, records, &KEY("absent"), 1);
    for (size_t i = 0; i < records->count; i++) {
        assert_seek_finds(memory, records, &(struct term){TERM_KEY, records->items[i].key, {0}}, 1);
        assert_seek_finds(memory, records, &(struct term){TERM_FROM, records->items[i].key, {0}},
                          1);
    }
}

static void reads_each_writers_variant(void **state) {
    struct layout c = variant_b, no_area = variant_b;
    c.index_suffix = c.vlong_lengths = true;
    no_area.checksums = NO_AREA;
    no_area.bytes_per_checksum = 0;
    struct layout hbase = c;
    hbase.checksums = CRC32;
    hbase.field = 4;
    hbase.encoding = "NONE";
    struct layout tagged = hbase, version_2_3 = hbase;
    tagged.tags = true;
    version_2_3.version = 3 << 24 | 2;
    const struct layout forms[] = {variant_a, variant_b, c, no_area, hbase, tagged, version_2_3};

    /* From 126 bytes on, a varint and a vlong differ; 140 and 141 start as vlongs do. */
    static const size_t lengths[] = {1, 125, 126, 140, 141, 300};
    for (size_t i = 0; i < COUNT_OF(forms) * COUNT_OF(lengths); i++) {
        struct records records = {0};
        for (uint8_t key[300], n = 0; n < 10; n++)
            records_add(&records,
                        bytes_of(memset(key, 'a' + n, 300), lengths[i % COUNT_OF(lengths)]),
                        bytes_of(&n, 1));
        put_form(*state, &forms[i / COUNT_OF(lengths)], &records);
        assert_finds_each(*state, &records);
        records.count = 0;
        put_form(*state, &forms[i / COUNT_OF(lengths)], &records);
        assert_finds_each(*state, &records);
        records_free(&records);
    }
}

#define EMOJI "\xf0\x9f\x98\x80"
#define U_FB01 "\xef\xac\x81"

static void finds_every_key_of_a_file_in_javas_order(void **state) {
    static const char *const keys[] = {"a",   "b",       "c",    "d",        "e",
                                       EMOJI, EMOJI "1", U_FB01, U_FB01 "1", U_FB01 "2"};
    for (size_t first = 0; first < COUNT_OF(keys); first++) {
        for (size_t count = 1; first + count <= COUNT_OF(keys); count++) {
            struct records records = records_of(keys + first, count);
            put_form(*state, &variant_b, &records);
            assert_finds_each(*state, &records);
            records_free(&records);
        }
    }
}

static void an_index_out_of_order_is_scanned(void **state) {
    static const char *const keys[] = {"m", "n", "o", "a", "b", "m", "x", "y", "z"};
    struct records records = records_of(keys, COUNT_OF(keys)), found = {0};
    put_form(*state, &variant_b, &records);
    assert_finds_each(*state, &records);
    struct err err = {0};
    assert_false(seek_terms(*state, &KEY("m"), 1, IN_KEY_ORDER, &found, &err));
    assert_err(&err, ERR_UNSUPPORTED, "out of order");
    records_free(&records);
}

static void a_block_out_of_order_stops_a_search(void **state) {
    static const char *const keys[] = {"a", "c", "b", "d", "e", "z", "g", "h", "i"};
    struct records records = records_of(keys, COUNT_OF(keys)), found = {0};
    put_form(*state, &variant_b, &records);
    assert_seek_fails(*state, KEY("b"), ERR_UNSUPPORTED, "out of order");
    assert_seek_fails(*state, KEY("e"), ERR_UNSUPPORTED, "out of order");
    assert_seek_finds(*state, &records, &PREFIX(""), 1);
    struct err err = {0};
    assert_false(seek_terms(*state, &PREFIX(""), 1, IN_KEY_ORDER, &found, &err));
    assert_err(&err, ERR_UNSUPPORTED, "the block before");

    /* What came before that refusal was put in order. */
    assert_int_equal(found.count, 6);
    for (size_t i = 1; i < found.count; i++)
        assert_true(bytes_compare(found.items[i - 1].key, found.items[i].key) < 0);
    records_free(&found);
    records_free(&records);
}

static void refusals_name_their_cause(void **state) {
    static const struct {
        struct layout form;
        enum err_kind kind;
        const char *words;
    } cases[] = {
        {{.field = 13, .text = "wrapped key"}, ERR_UNSUPPORTED, "encrypted"},
        {{.field = 12, .number = 0}, ERR_UNSUPPORTED, "LZO"},
        {{.version = 4}, ERR_UNSUPPORTED, "version 4"},
        {{.encoding = "FAST_DIFF"}, ERR_UNSUPPORTED, "FAST_DIFF"},
        {{.data_magic = "DATABLKE"}, ERR_UNSUPPORTED, "encoding"},
        {{.field = 8, .number = 9}, ERR_LIMIT, "limit of 8"},
        {{.claimed_block_size = 256 * MIB + 1}, ERR_LIMIT, "256"},
        {{.claimed_block_size = 256 * MIB}, ERR_CORRUPT, "does not decode"},
        {{.field = 8, .number = 2}, ERR_CORRUPT, "IDXLEAF2"},
        {{.field = 5, .number = UINT64_MAX}, ERR_CORRUPT, "root index"},
        {{.field = 1, .number = UINT64_MAX}, ERR_CORRUPT, "offsets"},
        {{.field = 2, .number = 1}, ERR_CORRUPT, "IDXROOT2"},
        {{.checksums = CRC32}, ERR_CORRUPT, "checksum"},
    };
    struct records records = even_records(5);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put_form(*state, &cases[i].form, &records);
        assert_seek_fails(*state, PREFIX("key"), cases[i].kind, cases[i].words);
    }
    static const char *const others[] = {"", "PAR1", "not an HFile at all"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        memory_store_put(*state, MEMORY_BUCKET, FILE_KEY, bytes_str(others[i]));
        assert_seek_fails(*state, PREFIX(""), ERR_NOT_HFILE, "not an HFile");
    }
    records_free(&records);
}

/* Damages each byte in turn, but for the trailer's padding. Returns how many were refused. */
static size_t damage_each_byte(struct memory_store *memory, const struct records *must_find) {
    struct text file = {0};
    text_put(&file, memory_store_get(memory, MEMORY_BUCKET, FILE_KEY));
    static const uint8_t flips[] = {0x01, 0x80, 0xff};
    size_t refused = 0;
    for (size_t at = 0; at < file.len; at = at == file.len - 4000 ? file.len - 4 : at + 1) {
        for (size_t i = 0; i < sizeof flips; i++) {
            file.ptr[at] ^= flips[i];
            memory_store_put(memory, MEMORY_BUCKET, FILE_KEY, text_bytes(&file));
            file.ptr[at] ^= flips[i];
            struct records found = {0};
            struct err err = {0};
            bool ok = seek_terms(memory, &PREFIX("key"), 1, IN_FILE_ORDER, &found, &err);
            if (ok && must_find)
                assert_selected(&found, must_find, &PREFIX("key"), 1);
            assert_true(ok || (err.kind >= ERR_LIMIT && err.kind <= ERR_UNSUPPORTED));
            refused += !ok && i == 0;
            records_free(&found);
        }
    }
    text_free(&file);
    return refused;
}

/* Sets each block's checksum type to none, so that damage reaches the parsers. */
static void drop_checksums(struct memory_store *memory) {
    struct bytes file = memory_store_get(memory, MEMORY_BUCKET, FILE_KEY);
    for (struct cursor c = cursor_over(bytes_head(file, file.len - 4096)); c.rest.len > 0;) {
        ((uint8_t *)c.rest.ptr)[24] = 0;
        cursor_take(&c, 8);
        cursor_take(&c, 21 + cursor_be32(&c));
        assert_false(c.overrun);
    }
}

static void no_damaged_byte_gives_a_wrong_answer_or_a_crash(void **state) {
    struct memory_store *memory = *state;
    memory->caching = false;
    static const char *const keys[] = {"key-a", "key-b", "key-c", "key-d", "key-e"};
    struct records records = records_of(keys, COUNT_OF(keys));
    struct hfile_options options = {
        .codec = CODEC_NONE, .block_size = 40, .index_block_size = 60, .index_levels = 3};
    put_records(memory, &records, &options);
    size_t blocks_size = memory_store_get(memory, MEMORY_BUCKET, FILE_KEY).len - 4096;
    assert_true(damage_each_byte(memory, &records) >= blocks_size);

    put_records(memory, &records, &options);
    drop_checksums(memory);
    assert_seek_finds(memory, &records, &PREFIX("key"), 1);
    assert_in_range(damage_each_byte(memory, NULL), blocks_size / 4, blocks_size);
    put_form(memory, &variant_a, &records);
    assert_true(damage_each_byte(memory, NULL) > 100);
    records_free(&records);
}

static bool verifies(struct memory_store *memory, struct err *err) {
    struct verification verification;
    struct hfile_window window = whole_object(memory_store_object(memory, FILE_KEY));
    enum step step =
        verification_start(&verification, &memory->store, window, err) ? STEP_MORE : STEP_FAILED;
    while (step == STEP_MORE)
        step = verification_step(&verification, err);
    verification_free(&verification);
    return step == STEP_END;
}

static void verifying_finds_a_root_key_that_hides_a_record(void **state) {
    struct memory_store *memory = *state;
    memory->caching = false;
    static const char *const keys[] = {"key-a", "key-c", "key-e", "key-g"};
    struct records records = records_of(keys, COUNT_OF(keys)), found = {0};
    struct hfile_options options = {
        .codec = CODEC_NONE, .block_size = 1, .index_block_size = 60, .index_levels = 2};
    put_records(memory, &records, &options);
    drop_checksums(memory);
    struct err err = {0};
    assert_ok(verifies(memory, &err), &err);

    /* The root comes after the leaves, and its second entry is the second leaf's first key. */
    struct bytes file = memory_store_get(memory, MEMORY_BUCKET, FILE_KEY);
    size_t at = bytes_find_last(file, BYTES("key-e"));
    assert_in_range(at, bytes_find(file, BYTES("IDXROOT2")), file.len);
    memcpy((uint8_t *)file.ptr + at, "key-f", 5);
    assert_ok(seek_terms(memory, &KEY("key-e"), 1, IN_FILE_ORDER, &found, &err), &err);
    assert_int_equal(found.count, 0);
    assert_false(verifies(memory, &err));
    assert_err(&err, ERR_UNSUPPORTED, "index block");
    records_free(&found);
    records_free(&records);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(reads_each_writers_variant),
        STORE_TEST(finds_every_key_of_a_file_in_javas_order),
        STORE_TEST(an_index_out_of_order_is_scanned),
        STORE_TEST(a_block_out_of_order_stops_a_search),
        STORE_TEST(refusals_name_their_cause),
        STORE_TEST(no_damaged_byte_gives_a_wrong_answer_or_a_crash),
        STORE_TEST(verifying_finds_a_root_key_that_hides_a_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
