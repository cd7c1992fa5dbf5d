#include "tests/unit/support/hfile_fixture.h"

#include <stdio.h>

#include "base/escape.h"

void records_add(struct records *records, struct bytes key, struct bytes value) {
    struct record copy = {arena_bytes(&records->arena, key), arena_bytes(&records->arena, value),
                          0};
    assert_true(!records->arena.failed && array_push(records, copy));
}

void records_free(struct records *records) {
    array_free(records);
    arena_free(&records->arena);
}

struct records even_records(size_t count) {
    struct records records = {0};
    for (size_t i = 0; i < count; i++) {
        char key[32], value[128];
        snprintf(key, sizeof key, "key-%06zu", 2 * i);
        snprintf(value, sizeof value, "%0100zu", i);
        records_add(&records, bytes_str(key), bytes_str(value));
    }
    return records;
}

struct selector selector_of(const struct term *terms, size_t count) {
    struct selector selector = selector_empty(NULL);
    struct err err = {0};
    for (const struct term *term = terms; term < terms + count; term++) {
        struct key_range range = {term->key, term->to, term->kind == TERM_FROM};
        assert_ok(term->kind == TERM_KEY      ? selector_add_key(&selector, term->key, &err)
                  : term->kind == TERM_PREFIX ? selector_add_prefix(&selector, term->key, &err)
                                              : selector_add_range(&selector, range, &err),
                  &err);
    }
    selector_seal(&selector);
    return selector;
}

int with_store(void **state) {
    *state = memory_store_new();
    return 0;
}

int without_store(void **state) {
    memory_store_free(*state);
    return 0;
}

void write_records(const struct records *records, const struct hfile_options *options,
                   struct text *out) {
    struct err err = {0};
    struct hfile_writer *writer = hfile_writer_new(options, sink_to_text(out), &err);
    assert_ok(writer, &err);
    for (size_t i = 0; i < records->count; i++)
        assert_ok(hfile_writer_add(writer, records->items[i].key, records->items[i].value, &err),
                  &err);
    assert_ok(hfile_writer_finish(writer, &err), &err);
    hfile_writer_free(writer);
}

void put_records(struct memory_store *memory, const struct records *records,
                 const struct hfile_options *options) {
    struct text file = {0};
    write_records(records, options, &file);
    memory_store_put(memory, MEMORY_BUCKET, FILE_KEY, text_bytes(&file));
    text_free(&file);
}

bool seek_terms(struct memory_store *memory, const struct term *terms, size_t count,
                enum seek_order order, struct records *found, struct err *err) {
    memory_store_next_request(memory);
    struct selector selector = selector_of(terms, count);
    struct seek_target target = {whole_object(memory_store_object(memory, FILE_KEY)), &selector};
    struct seek *seek = seek_new(&memory->store, &target, 1, order, err);
    enum step step = STEP_FAILED;
    for (struct record record; seek && (step = seek_next(seek, 0, &record, err)) == STEP_MORE;)
        records_add(found, record.key, record.value);
    seek_free(seek);
    selector_free(&selector);
    return step == STEP_END;
}

static bool term_selects(const struct term *term, struct bytes key) {
    if (term->kind == TERM_KEY)
        return bytes_equal(key, term->key);
    if (term->kind == TERM_PREFIX)
        return bytes_starts_with(key, term->key);
    return bytes_compare(key, term->key) >= 0 &&
           (term->kind == TERM_FROM || bytes_compare(key, term->to) < 0);
}

void assert_selected(const struct records *found, const struct records *all,
                     const struct term *terms, size_t count) {
    size_t next = 0;
    for (size_t i = 0; i < all->count; i++) {
        bool is_selected = false;
        for (size_t t = 0; t < count && !is_selected; t++)
            is_selected = term_selects(&terms[t], all->items[i].key);
        if (!is_selected)
            continue;
        if (next == found->count)
            check_fail(__FILE__, __LINE__, "a selected record is missing");
        if (!bytes_equal(found->items[next].key, all->items[i].key))
            fail_msg("found %s in place of %s", quoted(found->items[next].key).text,
                     quoted(all->items[i].key).text);
        assert_true(bytes_equal(found->items[next++].value, all->items[i].value));
    }
    assert_int_equal(found->count, next);
}

void assert_seek_finds(struct memory_store *memory, const struct records *all,
                       const struct term *terms, size_t count) {
    struct records found = {0};
    struct err err = {0};
    assert_ok(seek_terms(memory, terms, count, IN_FILE_ORDER, &found, &err), &err);
    assert_selected(&found, all, terms, count);
    /* Each chosen block is recalled once or read once. */
    assert_int_equal(memory->counts.selected_bytes,
                     memory->counts.recalled_bytes + memory->counts.data_bytes);
    records_free(&found);
}

void assert_seek_fails(struct memory_store *memory, struct term term, enum err_kind kind,
                       const char *words) {
    struct records found = {0};
    struct err err = {0};
    assert_false(seek_terms(memory, &term, 1, IN_FILE_ORDER, &found, &err));
    assert_err(&err, kind, words);
    records_free(&found);
}
