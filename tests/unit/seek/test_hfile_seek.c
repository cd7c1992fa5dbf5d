/* Seeks in generated files: what they find, which blocks they choose and how they read them. */
#include "seek/hfile/file.h"
#include "tests/unit/support/hfile_fixture.h"

static size_t below(unsigned *seed, size_t bound) {
    return (size_t)rand_r(seed) % bound;
}

/* Few letters, so that keys repeat, begin with each other and meet separators. */
static struct bytes random_key(unsigned *seed, struct arena *arena, size_t stem) {
    static const uint8_t letters[] = {0x00, 'a', 'b', 0x7f, 0x80, 0xfe, 0xff};
    size_t len = stem + below(seed, 5);
    uint8_t *key = arena_alloc(arena, len + 1, 1);
    for (size_t i = 0; key && i < len; i++)
        key[i] = i < stem ? 0xff : letters[below(seed, sizeof letters)];
    return bytes_of(key, len);
}

static int compare_records(const void *a, const void *b) {
    return bytes_compare(((const struct record *)a)->key, ((const struct record *)b)->key);
}

static struct records random_records(unsigned *seed, size_t stem) {
    struct records records = {0};
    for (size_t left = below(seed, stem > KIB ? 30 : 400); left > 0; left--) {
        struct bytes key = random_key(seed, &records.arena, stem);
        size_t size = below(seed, 500) == 0 ? 300 * KIB : sizeof left + below(seed, 40);
        uint8_t *value = arena_alloc(&records.arena, size, 1);
        if (value)
            memcpy(value, &left, sizeof left);
        records_add(&records, key, bytes_of(value, size));
    }
    array_sort(&records, compare_records);
    return records;
}

static void check_random_file(struct memory_store *memory, unsigned seed) {
    static const enum codec codecs[] = {CODEC_GZ, CODEC_NONE, CODEC_SNAPPY, CODEC_LZ4, CODEC_ZSTD};
    static const size_t stems[] = {0, 0, 0, 0, 2, 130, MAX_KEY_SIZE - 4};
    size_t stem = stems[seed % COUNT_OF(stems)];
    struct hfile_options options = {
        .codec = seed == 1 ? CODEC_BZIP2 : codecs[seed % COUNT_OF(codecs)],
        .block_size = 1 + below(&seed, 600),
        .index_block_size = 1 + below(&seed, 200),
        .index_levels = (unsigned)below(&seed, 6),
        .bloom_filter = below(&seed, 8) == 0,
        .whole_index_keys = below(&seed, 2),
        .split_duplicates = below(&seed, 2),
    };
    struct records records = random_records(&seed, stem);
    put_records(memory, &records, &options);
    assert_seek_finds(memory, &records, &PREFIX(""), 1);
    for (int query = 0; query < 40; query++) {
        struct term terms[6];
        size_t count = 1 + below(&seed, COUNT_OF(terms));
        for (size_t i = 0; i < count; i++)
            terms[i] = (struct term){query % 2 ? TERM_KEY : (enum term_kind)below(&seed, 4),
                                     random_key(&seed, &records.arena, stem),
                                     random_key(&seed, &records.arena, stem)};
        if (below(&seed, 4) == 0)
            memory_store_clear_cache(memory);
        assert_seek_finds(memory, &records, terms, count);
    }
    records_free(&records);
}

static void random_seeks_equal_scans(void **state) {
    struct memory_store *memory = *state;
    memory->store.tail_size = 4 * KIB;
    for (unsigned seed = 1; seed <= 105; seed++)
        check_random_file(memory, seed);
}

/* Ten of even_records() to a block: block N starts at key-(20 N). */
static struct hfile_options ten_to_a_block(unsigned levels) {
    return (struct hfile_options){.codec = CODEC_NONE,
                                  .block_size = 1300,
                                  .index_block_size = 100,
                                  .index_levels = levels,
                                  .whole_index_keys = true};
}

static void chooses_no_more_than_the_rules_say(void **state) {
    const struct {
        struct term term;
        uint64_t blocks;
    } cases[] = {
        {KEY("key-000000"), 1},
        {KEY("key-000042"), 1},
        {KEY("key-000043"), 1},
        {KEY("key-000040"), 2}, /* A separator takes the block before it too, */
        {KEY("key-000060"), 2}, /* across leaves as well. */
        {KEY("a"), 0},
        {KEY("key-001998"), 1},
        {KEY("key-001999"), 0},
        {PREFIX("key-0001"), 6},
        {PREFIX("key-00005"), 1},
        {{TERM_RANGE, BYTES("key-000042"), BYTES("key-000060")}, 1},
        {{TERM_RANGE, BYTES("key-000042"), BYTES("key-000061")}, 2},
        {{TERM_RANGE, BYTES("key-000052"), BYTES("key-000042")}, 0},
        {{TERM_FROM, BYTES("key-001970"), {0}}, 2},
    };
    struct memory_store *memory = *state;
    struct records records = even_records(1000);
    for (unsigned levels = 1; levels <= 5; levels++) {
        struct hfile_options options = ten_to_a_block(levels);
        put_records(memory, &records, &options);
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            assert_seek_finds(memory, &records, &cases[i].term, 1);
            assert_int_equal(memory->counts.selected_blocks, cases[i].blocks);
        }
        struct hfile_window window = whole_object(memory_store_object(memory, FILE_KEY));
        struct hfile *file;
        struct err err = {0};
        assert_ok(hfile_open(&memory->store, &window, 1, &file, &err), &err);
        assert_int_equal(file->trailer.index_levels, levels);
        hfile_release(file);
    }
    records_free(&records);
}

static void a_run_of_duplicates_takes_all_its_blocks(void **state) {
    struct memory_store *memory = *state;
    struct records records = even_records(1000);
    for (size_t i = 105; i < 605; i++)
        records.items[i].key = BYTES("key-000210");
    struct hfile_options options = ten_to_a_block(3);
    options.split_duplicates = true;
    put_records(memory, &records, &options);
    assert_seek_finds(memory, &records, &KEY("key-000210"), 1);
    assert_int_equal(memory->counts.selected_blocks, 51);
    records_free(&records);
}

static void the_bloom_filter_saves_reads_and_costs_none(void **state) {
    struct memory_store *memory = *state;
    struct records records = even_records(2000);
    struct hfile_options options = ten_to_a_block(1);
    options.bloom_filter = options.split_duplicates = true;
    records.items[109].key = BYTES("key-000220"); /* Which also starts the next block. */
    put_records(memory, &records, &options);
    const struct term terms[] = {KEY("key-000043"), KEY("key-000104"), KEY("key-000201")};

    assert_seek_finds(memory, &records, terms, COUNT_OF(terms));
    assert_int_equal(memory->counts.selected_blocks, 3); /* The filter is larger than the tail. */
    assert_int_equal(memory->counts.bytes, 64 * KIB + memory->counts.selected_bytes);

    memory_store_clear_cache(memory);
    memory->store.tail_size = 128 * KIB;
    assert_seek_finds(memory, &records, terms, COUNT_OF(terms));
    assert_int_equal(memory->counts.selected_blocks, 1);
    assert_int_equal(memory->counts.reads, 2);
    assert_seek_finds(memory, &records, &KEY("key-000220"), 1);
    records_free(&records);
}

enum { FILES = 6 };

/* Puts FILES HFiles of different depths in two objects, each after some other bytes. */
static void embed_files(struct memory_store *memory, const struct records *records,
                        const struct selector *selector, struct seek_target *targets) {
    static const char *const keys[] = {"log.1", "log.2"};
    struct text logs[2] = {0};
    for (unsigned i = 0; i < FILES; i++) {
        struct text *log = &logs[i % 2];
        struct hfile_options options = ten_to_a_block(1 + i % 3);
        text_puts(log, "#HUDI# and a header");
        size_t offset = log->len;
        write_records(records, &options, log);
        targets[i] = (struct seek_target){{NULL, offset, log->len - offset}, selector};
        text_puts(log, "a footer");
    }
    for (size_t i = 0; i < 2; i++) {
        memory_store_put(memory, MEMORY_BUCKET, keys[i], text_bytes(&logs[i]));
        text_free(&logs[i]);
    }
    for (size_t i = 0; i < FILES; i++)
        targets[i].window.object = memory_store_object(memory, keys[i % 2]);
}

/* Takes `turn` records from each file in turn, and returns the most memory that was in use. */
static uint64_t check_embedded(struct memory_store *memory, const struct records *records,
                               const struct term *terms, size_t count, size_t turn) {
    memory_store_next_request(memory);
    struct selector selector = selector_of(terms, count);
    struct seek_target targets[FILES];
    embed_files(memory, records, &selector, targets);
    struct err err = {0};
    struct seek *seek = seek_new(&memory->store, targets, FILES, IN_KEY_ORDER, &err);
    assert_ok(seek, &err);
    struct records found[FILES] = {0};
    uint64_t before = memory->budget.used, peak = before;
    for (size_t step = 0; step < FILES * (records->count + 1); step++) {
        size_t file = step / turn % FILES;
        struct record record;
        if (seek_next(seek, file, &record, &err) == STEP_MORE)
            records_add(&found[file], record.key, record.value);
        assert_ok(err.kind == ERR_NONE, &err);
        peak = max_u64(peak, memory->budget.used);
    }
    for (size_t i = 0; i < FILES; i++) {
        assert_selected(&found[i], records, terms, count);
        records_free(&found[i]);
    }
    seek_free(seek);
    selector_free(&selector);
    return peak - before;
}

static void embedded_files_share_each_round(void **state) {
    struct memory_store *memory = *state;
    memory->store.tail_size = 4 * KIB;
    struct records records = even_records(1000);
    const struct term terms[] = {KEY("key-000042"), KEY("key-001500"), PREFIX("key-0007")};
    check_embedded(memory, &records, terms, COUNT_OF(terms), 1);
    assert_int_equal(memory->counts.rounds, 5); /* Tails, roots, two more levels, data. */
    records_free(&records);
}

static void many_files_are_scanned_in_bounded_memory(void **state) {
    struct memory_store *memory = *state;
    memory->caching = false;
    memory->budget.limit = 8 * MIB; /* For batches of 512 KiB, out of 3.3 MB. */
    struct records records = even_records(4000);
    const size_t turns[] = {1, records.count + 1};
    for (size_t i = 0; i < COUNT_OF(turns); i++) {
        assert_in_range(check_embedded(memory, &records, &PREFIX(""), 1, turns[i]), 1, 1200 * KIB);
        assert_in_range(memory->counts.rounds, 5, 20);
    }
    records_free(&records);
}

static void batches_make_the_reads_of_one_plan(void **state) {
    struct memory_store *memory = *state;
    memory->caching = false;
    memory->budget.limit = 2 * MIB;
    memory->store.tail_size = 4 * KIB;
    struct records records = even_records(10000);
    struct hfile_options options = ten_to_a_block(1);
    put_records(memory, &records, &options);
    static const uint64_t spans[] = {10 * KIB, 50 * KIB, 300 * KIB};
    for (size_t i = 0; i < COUNT_OF(spans); i++) {
        memory->rule = (struct coalesce_rule){.mode = COALESCE_GAP, .max_span = spans[i]};
        memory_store_next_request(memory);
        struct seek_target target = {whole_object(memory_store_object(memory, FILE_KEY)),
                                     selector_everything()};
        struct err err = {0};
        struct ranges blocks = {0}, planned = {0};
        struct seek *seek = seek_new(&memory->store, &target, 1, IN_FILE_ORDER, &err);
        assert_ok(seek && seek_plan(seek, 0, &blocks, &planned, &err), &err);
        seek_free(seek);
        size_t opening = memory->reads.count;

        assert_seek_finds(memory, &records, &PREFIX(""), 1);
        assert_true(memory->counts.rounds > 5);
        assert_int_equal(memory->reads.count, opening + planned.count);
        assert_memory_equal(memory->reads.items + opening, planned.items,
                            planned.count * sizeof *planned.items);
        array_free(&blocks);
        array_free(&planned);
    }
    records_free(&records);
}

/* The store's teardown checks that every byte went back to the budget. */
static void fails_cleanly_at_any_round_and_any_budget(void **state) {
    struct memory_store *memory = *state;
    memory->caching = false;
    memory->store.tail_size = 4 * KIB;
    struct records records = even_records(500), found = {0};
    struct hfile_options options = ten_to_a_block(3);
    put_records(memory, &records, &options);
    for (memory->failing_round = 1; memory->failing_round <= 5; memory->failing_round++)
        assert_seek_fails(memory, PREFIX("key-0001"), ERR_ORIGIN, "as the test asked");
    for (memory->budget.limit = 0;; memory->budget.limit += 100) {
        struct err err = {0};
        found.count = 0;
        if (seek_terms(memory, &PREFIX("key-0001"), 1, IN_FILE_ORDER, &found, &err))
            break;
        assert_err(&err, ERR_MEMORY, "--memory-limit");
    }
    assert_selected(&found, &records, &PREFIX("key-0001"), 1);
    records_free(&found);
    records_free(&records);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(chooses_no_more_than_the_rules_say),
        STORE_TEST(a_run_of_duplicates_takes_all_its_blocks),
        STORE_TEST(the_bloom_filter_saves_reads_and_costs_none),
        STORE_TEST(embedded_files_share_each_round),
        STORE_TEST(many_files_are_scanned_in_bounded_memory),
        STORE_TEST(batches_make_the_reads_of_one_plan),
        STORE_TEST(fails_cleanly_at_any_round_and_any_budget),
        STORE_TEST(random_seeks_equal_scans),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
