/* What an opened file can say about itself. Opening one is in open.c. */
#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"
#include "base/path.h"
#include "base/units.h"
#include "seek/avro/schema.h"
#include "seek/hfile/file.h"
#include "seek/hfile/file_info.h"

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
