#include "lake/hudi/bootstrap.h"

#include "base/escape.h"
#include "lake/hudi/document.h"
#include "seek/hfile/seek.h"

#define BOOTSTRAP_TIME "00000000000001"
#define INDEX_FOLDER ".hoodie/.aux/.bootstrap/.partitions/"
#define INDEX_NAME "00000000-0000-0000-0000-000000000000-0_1-0-1_" BOOTSTRAP_TIME ".hfile"
#define KEY_PREFIX "part="

static bool is_skeleton(const struct file_slice *slice) {
    return slice->base && bytes_is(slice->base->time, BOOTSTRAP_TIME);
}

static bool select_partitions(const struct file_slice *slices, size_t count, struct selector *keys,
                              struct err *err) {
    for (size_t i = 0; i < count; i++) {
        if (!is_skeleton(&slices[i]))
            continue;
        const char *key =
            arena_printf(&keys->arena, KEY_PREFIX "%.*s", BYTES_ARG(slices[i].partition));
        if (!arena_ok(&keys->arena, err) || !selector_add_key(keys, bytes_str(key), err))
            return false;
    }
    selector_seal(keys);
    return true;
}

/* A record is an Avro container with a map from the partition's file ids to their sources. The
 * slices are those from the partition's first on. */
static bool read_sources(struct store *store, const struct record *record,
                         struct file_slice *slices, size_t count, struct arena *arena,
                         struct err *err) {
    struct document document = {0};
    bool ok = store_allow_work(store, record->value.len, err) &&
              document_parse(&document, record->value, store->budget, err);
    const json_t *sources = json_object_get(document.root, "fileIdToBootstrapFile");
    for (size_t i = 0; ok && i < count && bytes_equal(slices[i].partition, slices->partition);
         i++) {
        struct bytes id = slices[i].file_id;
        const json_t *source = json_object_getn(sources, (const char *)id.ptr, id.len);
        if (is_skeleton(&slices[i]))
            slices[i].bootstrap_file =
                arena_bytes(arena, document_member(json_object_get(source, "path"), "uri"));
    }
    document_free(&document);
    return ok && arena_ok(arena, err);
}

static bool read_index(struct table *table, const struct selector *keys, struct file_slice *slices,
                       size_t count, struct arena *arena, struct err *err) {
    struct object *index =
        table_object(table, INDEX_FOLDER, BYTES(INDEX_NAME), NULL, SIZE_UNKNOWN, err);
    if (!index)
        return false;
    index->optional = true;
    struct seek_target target = {whole_object(index), keys};
    struct seek *seek = seek_new(table->store, &target, 1, IN_KEY_ORDER, err);
    enum step step = seek ? STEP_MORE : STEP_FAILED;
    struct record record;
    size_t at = 0;
    while (step == STEP_MORE && (step = seek_next(seek, 0, &record, err)) == STEP_MORE) {
        struct bytes partition = bytes_skip(record.key, strlen(KEY_PREFIX));
        while (at < count && bytes_compare(slices[at].partition, partition) < 0)
            at++;
        if (!read_sources(table->store, &record, &slices[at], count - at, arena, err))
            step = STEP_FAILED;
    }
    seek_free(seek);
    return step == STEP_END || err_wrap(err, "the bootstrap index");
}

bool bootstrap_find_sources(struct table *table, struct file_slice *slices, size_t count,
                            struct arena *arena, struct err *err) {
    if (!table->snapshot->config.is_bootstrapped)
        return true;
    struct selector keys = selector_empty(arena->budget);
    bool ok = select_partitions(slices, count, &keys, err) &&
              (selector_is_empty(&keys) || read_index(table, &keys, slices, count, arena, err));
    selector_free(&keys);
    for (size_t i = 0; ok && i < count; i++)
        if (is_skeleton(&slices[i]) && slices[i].bootstrap_file.len == 0)
            return err_set(
                err, ERR_CORRUPT,
                "the base file %s has no data columns, and the bootstrap index in " INDEX_FOLDER
                " does not name their source",
                quoted(slices[i].base->name).text);
    return ok;
}
