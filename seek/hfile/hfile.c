/* Opens HFiles, in one round for their tails and one more for root indexes that those missed, and
 * answers questions about an opened file. */
#include "seek/hfile/hfile.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"
#include "base/path.h"
#include "base/units.h"
#include "seek/avro/schema.h"
#include "seek/hfile/block.h"
#include "seek/hfile/file.h"
#include "seek/hfile/file_info.h"
#include "seek/hfile/java_order.h"

static void finish_file(struct shared *shared) {
    struct hfile *file = CONTAINER_OF(shared, struct hfile, shared);
    rows_free(&file->root);
    rows_free(&file->info);
    avro_schema_release(atomic_load(&file->schema));
}

/* Inflates the block at the start of `*stored` into `rows`, and steps over it. */
static bool take_block(struct store *store, struct hfile *file, struct bytes *stored,
                       const char *magic, struct rows *rows, struct err *err) {
    struct wrapping wrapping = file->trailer.wrapping;
    struct envelope envelope;
    if (!envelope_open(wrapping, *stored, magic, &envelope, err))
        return false;
    *stored = bytes_skip(*stored, envelope.whole.len);
    return store_allow_work(store, envelope.plain_size, err) &&
           rows_inflate(rows, &file->shared, wrapping.codec, &envelope, err);
}

static bool read_info(struct hfile *file, struct err *err) {
    struct info_walk walk = info_walk_start(rows_payload(&file->info));
    /* The first native writer appends mvcc to its cells without saying so. */
    file->cells_have_mvcc = file->trailer.is_native;
    for (struct bytes name, value; info_walk_next(&walk, &name, &value);) {
        if (bytes_is(name, INFO_KEY_VALUE_VERSION))
            file->cells_have_mvcc |= bytes_equal(value, BYTES("\0\0\0\1"));
        else if (bytes_is(name, "hfile.MAX_TAGS_LEN"))
            file->cells_have_tags = true;
        else if (bytes_is(name, INFO_LAST_KEY) && value.len > 0)
            walk.cursor.overrun |= !key_row(value, &file->last_row);
        else if (bytes_is(name, "DATA_BLOCK_ENCODING") && !bytes_is(value, "NONE"))
            return err_set(
                err, ERR_UNSUPPORTED,
                "the data block encoding %s is not supported: write the file without one",
                quoted(value).text);
    }
    return cursor_done(&walk.cursor) || err_set(err, ERR_CORRUPT, "its entries are malformed");
}

static void judge_order(struct hfile *file) {
    const struct rows *root = &file->root;
    file->index_is_sorted = file->trailer.claims_byte_order && root->sorted &&
                            (root->count == 0 || !file->last_row.ptr ||
                             bytes_compare(row_at(root, root->count - 1), file->last_row) <= 0);
    /* HBase's writer refuses keys that are out of byte order. */
    if (!file->trailer.is_native)
        return;
    file->index_may_be_java = may_sort_differently_in_java(file->last_row);
    for (size_t i = 0; i < root->count; i++)
        file->index_may_be_java |= may_sort_differently_in_java(row_at(root, i));
}

/* Without its type code, a filter may be a placeholder that rejects the file's own keys. */
static void find_bloom(struct hfile *file, const struct rows *meta_index) {
    struct bytes type;
    if (!hfile_info(file, INFO_BLOOM_TYPE, &type))
        return;
    struct cursor c = cursor_over(rows_payload(meta_index));
    for (uint64_t i = 0; i < file->trailer.meta_count && !c.overrun; i++) {
        uint64_t start = cursor_be64(&c), end = start + cursor_be32(&c);
        if (bytes_is(cursor_take(&c, (uint64_t)cursor_vlong(&c)), META_BLOOM) && start < end &&
            end <= file->trailer.load_on_open_offset)
            file->bloom = (struct range){start, end};
    }
}

/* `section` runs from the root index to the trailer. */
static bool read_section(struct store *store, struct hfile *file, struct bytes section,
                         struct err *err) {
    const struct trailer *trailer = &file->trailer;
    size_t info_start = trailer->file_info_offset - trailer->load_on_open_offset;
    struct bytes indexes = bytes_head(section, info_start), info = bytes_skip(section, info_start);
    if (!store_allow_work(store, section.len, err))
        return false;
    if (!take_block(store, file, &info, MAGIC_FILE_INFO, &file->info, err) || !read_info(file, err))
        return err_wrap(err, "file info");
    if (!take_block(store, file, &indexes, MAGIC_ROOT_INDEX, &file->root, err) ||
        !block_parse_root(file, err))
        return err_wrap(err, "root index");
    judge_order(file);

    struct rows meta_index = {0};
    bool ok = take_block(store, file, &indexes, MAGIC_ROOT_INDEX, &meta_index, err);
    if (ok)
        find_bloom(file, &meta_index);
    rows_free(&meta_index);
    return ok || err_wrap(err, "meta index");
}

static uint64_t length_of(struct hfile_window window) {
    return window.length == SIZE_UNKNOWN ? window.object->size : window.length;
}

/* What an opened file is cached under. */
static struct want whole_window(struct hfile_window window) {
    return want_within(window, (struct range){0, length_of(window)}, PURPOSE_INDEX);
}

static struct hfile *find_cached_file(struct store *store, struct hfile_window window) {
    if (window.object->size == SIZE_UNKNOWN)
        return NULL;
    struct want source = whole_window(window);
    return (struct hfile *)store_get_decoded(store, &source, FORM_HFILE);
}

/* A file that was not in the cache. */
struct opening {
    struct hfile_window window;
    struct hfile **result;
    struct trailer trailer;
};

static struct want want_window_tail(const struct store *store, struct hfile_window window) {
    uint64_t size = max_u64(store->tail_size, TRAILER_SIZE);
    if (window.length == SIZE_UNKNOWN)
        return want_tail(window.object, size);
    struct range tail = {window.length - min_u64(window.length, size), window.length};
    return want_within(window, tail, PURPOSE_INDEX);
}

/* Parses the trailer, and sets `*is_done` if there turns out to be nothing more to read. */
static bool use_tail(struct store *store, struct opening *opening, const struct want *tail,
                     bool *is_done, struct err *err) {
    struct hfile_window window = opening->window;
    *is_done =
        window.object->absent || (*opening->result = find_cached_file(store, window)) != NULL;
    if (*is_done)
        return true;
    uint64_t length = length_of(window);
    if (window.offset > window.object->size || length > window.object->size - window.offset)
        return err_set(err, ERR_CORRUPT, "it runs past the end of its object");
    return trailer_parse(tail->got.bytes, length, &opening->trailer, err);
}

static bool use_section(struct store *store, const struct opening *opening, struct bytes section,
                        struct err *err) {
    struct hfile *file = shared_new(sizeof *file, sizeof *file, store->budget, finish_file, err);
    if (!file)
        return false;
    *opening->result = file;
    file->trailer = opening->trailer;
    if (!read_section(store, file, section, err))
        return false;
    struct want source = whole_window(opening->window);
    store_put_decoded(store, &source, FORM_HFILE, &file->shared);
    return true;
}

/* Leaves in `openings` the files that still need their root index. */
static bool read_tails(struct store *store, struct opening *openings, struct want *wants,
                       size_t *count, struct err *err) {
    for (size_t i = 0; i < *count; i++)
        wants[i] = want_window_tail(store, openings[i].window);
    if (!store_read(store, wants, *count, err))
        return false;
    bool ok = true;
    size_t left = 0;
    for (size_t i = 0; ok && i < *count; i++) {
        bool is_done;
        ok = use_tail(store, &openings[i], &wants[i], &is_done, err) ||
             hfile_blame(openings[i].window, err);
        if (!is_done)
            openings[left++] = openings[i];
    }
    wants_release(wants, *count);
    *count = left;
    return ok;
}

/* The store still holds the tails, so this costs a round only for what they missed. */
static bool read_sections(struct store *store, const struct opening *openings, struct want *wants,
                          size_t count, struct err *err) {
    for (size_t i = 0; i < count; i++) {
        struct range section = {openings[i].trailer.load_on_open_offset,
                                openings[i].trailer.offset};
        wants[i] = want_within(openings[i].window, section, PURPOSE_INDEX);
    }
    if (!store_read(store, wants, count, err))
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = use_section(store, &openings[i], wants[i].got.bytes, err) ||
             hfile_blame(openings[i].window, err);
    wants_release(wants, count);
    return ok;
}

static bool open_missing(struct store *store, const struct hfile_window *windows, size_t count,
                         struct hfile **files, struct err *err) {
    struct arena arena = {.budget = store->budget};
    struct opening *openings = arena_alloc(&arena, count, sizeof *openings);
    struct want *wants = arena_alloc(&arena, count, sizeof *wants);
    bool ok = arena_ok(&arena, err);
    size_t missing = 0;
    for (size_t i = 0; ok && i < count; i++)
        if (!files[i])
            openings[missing++] = (struct opening){.window = windows[i], .result = &files[i]};
    ok = ok && read_tails(store, openings, wants, &missing, err) &&
         read_sections(store, openings, wants, missing, err);
    arena_free(&arena);
    return ok;
}

bool hfile_open(struct store *store, const struct hfile_window *windows, size_t count,
                struct hfile **files, struct err *err) {
    bool all_cached = true;
    for (size_t i = 0; i < count; i++) {
        files[i] = find_cached_file(store, windows[i]);
        all_cached &= files[i] != NULL;
    }
    if (all_cached || open_missing(store, windows, count, files, err))
        return true;
    for (size_t i = 0; i < count; i++) {
        hfile_release(files[i]);
        files[i] = NULL;
    }
    return false;
}

#define MAX_SCHEMA_SIZE (4 * MIB)

void hfile_release(struct hfile *file) {
    shared_release(file ? &file->shared : NULL);
}

uint64_t hfile_record_count(const struct hfile *file) {
    return file->trailer.cell_count;
}

enum codec hfile_codec(const struct hfile *file) {
    return file->trailer.wrapping.codec;
}

bool hfile_info(const struct hfile *file, const char *name, struct bytes *value) {
    struct info_walk walk = info_walk_start(rows_payload(&file->info));
    for (struct bytes found; info_walk_next(&walk, &found, value);)
        if (bytes_is(found, name))
            return true;
    *value = (struct bytes){0};
    return false;
}

/* All files of a table have one schema or a few, so each text is compiled once. The result
 * outlives the request in the files that hold it, and so is no charge on the request's budget. */
static struct avro_schema *compile_schema(struct store *store, struct bytes json, struct err *err) {
    struct text name = {.budget = store->budget};
    text_puts(&name, "hfile schema ");
    text_put(&name, json);
    struct avro_schema *schema = NULL;
    if (text_ok(&name, err))
        schema = (struct avro_schema *)store_get_named(store, text_bytes(&name));
    /* Parsing JSON is many times slower than inflating it. */
    if (!schema && !name.failed && store_allow_work(store, 16 * json.len, err)) {
        schema = avro_schema_parse(json, NULL, err);
        if (schema)
            store_put_named(store, text_bytes(&name), &schema->shared);
    }
    text_free(&name);
    return schema;
}

bool hfile_schema(struct store *store, struct hfile *file, const struct avro_schema **schema,
                  struct err *err) {
    struct bytes json;
    *schema = atomic_load(&file->schema);
    if (*schema || !hfile_info(file, INFO_SCHEMA, &json) || json.len == 0)
        return true;
    if (json.len > MAX_SCHEMA_SIZE)
        return err_set(err, ERR_LIMIT, "the file's schema is over the limit of %s",
                       human_size(MAX_SCHEMA_SIZE).text);
    struct avro_schema *compiled = compile_schema(store, json, err), *none = NULL;
    if (!compiled)
        return false;
    if (!atomic_compare_exchange_strong(&file->schema, &none, compiled))
        avro_schema_release(compiled); /* Another thread was first. */
    *schema = atomic_load(&file->schema);
    return true;
}

static bool is_about_the_file(const struct err *err) {
    return err->kind == ERR_CORRUPT || err->kind == ERR_UNSUPPORTED || err->kind == ERR_NOT_HFILE ||
           err->kind == ERR_LIMIT;
}

bool hfile_blame(struct hfile_window window, struct err *err) {
    if (!is_about_the_file(err))
        return false;
    struct quoted name = quoted(path_file_name(bytes_str(window.object->key)));
    if (window.offset > 0)
        err_add_context(err, "the HFile at byte %" PRIu64 " of %s", window.offset, name.text);
    else
        err_add_context(err, "%s", name.text);
    size_t used = strlen(err->msg);
    if (err->kind == ERR_CORRUPT)
        snprintf(err->msg + used, sizeof err->msg - used,
                 "; the file is corrupt, so restore it or write it again");
    return false;
}

bool hfile_blame_block(struct hfile_window window, const char *kind, struct range range,
                       struct err *err) {
    if (is_about_the_file(err))
        err_add_context(err, "%s block at byte %" PRIu64, kind, window.offset + range.start);
    return hfile_blame(window, err);
}
