#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"
#include "base/units.h"
#include "cli/config_flags.h"
#include "cli/progress.h"
#include "cli/storage.h"
#include "seek/hfile/file.h"
#include "seek/hfile/file_info.h"
#include "seek/hfile/verify.h"

extern const struct command inspect_command;

static const struct flag flags[] = {
    {"verify", NULL, flag_switch, 0, "read and decode every block and record"},
    {0},
};

static void start_line(struct text *out, const char *label) {
    text_printf(out, "%-14s", label);
}

static void put_line(struct text *out, const char *label, struct bytes value) {
    start_line(out, label);
    text_printable(out, value);
    text_putc(out, '\n');
}

static void describe_trailer(struct text *out, const struct trailer *trailer, uint64_t size) {
    start_line(out, "size");
    text_printf(out, "%" PRIu64 " bytes (%s)\n", size, human_size(size).text);
    start_line(out, "version");
    text_printf(out, "%u.%u, in the layout of %s\n", trailer->major, trailer->minor,
                trailer->is_native ? "Hudi's own writer" : "HBase");
    put_line(out, "codec", bytes_str(codec_name(trailer->wrapping.codec)));
    start_line(out, "records");
    text_printf(out, "%" PRIu64 "\n", trailer->cell_count);
    start_line(out, "index levels");
    text_printf(out, "%u\n", trailer->index_levels);
    start_line(out, "trailer");
    text_printf(out, "at byte %" PRIu64 "; opening takes the last %" PRIu64 " bytes\n",
                trailer->offset, size - trailer->load_on_open_offset);
}

static int compare_sizes(const void *a, const void *b) {
    return compare_u64(range_size(*(const struct range *)a), range_size(*(const struct range *)b));
}

static void describe_blocks(struct text *out, struct ranges *blocks) {
    start_line(out, "data blocks");
    text_printf(out, "%zu, with %" PRIu64 " bytes as stored\n", blocks->count, ranges_size(blocks));
    if (blocks->count == 0)
        return;
    array_sort(blocks, compare_sizes);
    start_line(out, "block sizes");
    text_printf(out, "smallest %s, median %s, largest %s\n",
                human_size(range_size(blocks->items[0])).text,
                human_size(range_size(blocks->items[blocks->count / 2])).text,
                human_size(range_size(blocks->items[blocks->count - 1])).text);
}

static void describe_content(struct text *out, const struct hfile *file) {
    if (file->root.count > 0)
        put_line(out, "first key", row_at(&file->root, 0));
    if (file->last_row.ptr)
        put_line(out, "last key", file->last_row);
    if (!file->index_is_sorted)
        put_line(out, "order", BYTES("not sorted by bytes, so every lookup reads the whole file"));

    struct bytes name, value;
    bool has_filter = range_size(file->bloom) > 0 && hfile_info(file, INFO_BLOOM_TYPE, &value);
    put_line(out, "bloom filter", has_filter ? value : BYTES("none"));
    start_line(out, "file info");
    struct info_walk walk = info_walk_start(rows_payload(&file->info));
    for (const char *gap = ""; info_walk_next(&walk, &name, &value); gap = ", ") {
        text_puts(out, gap);
        text_printable(out, name);
    }
    text_putc(out, '\n');
    put_line(out, "schema", hfile_info(file, INFO_SCHEMA, &value) ? value : BYTES("none"));
}

static bool describe(const struct storage *storage, struct hfile_window window, struct seek *seek,
                     struct err *err) {
    struct ranges blocks = {0};
    struct text out = {0};
    bool ok = seek_plan(seek, 0, &blocks, NULL, err);
    put_line(&out, "file", bytes_str(storage->url));
    describe_trailer(&out, &seek_file(seek, 0)->trailer, window.object->size);
    describe_blocks(&out, &blocks);
    describe_content(&out, seek_file(seek, 0));
    ok = ok && text_ok(&out, err);
    if (ok)
        fputs(text_str(&out), stdout);
    array_free(&blocks);
    text_free(&out);
    return ok;
}

static bool verify(struct store *store, struct hfile_window window, struct seek *seek,
                   struct err *err) {
    fflush(stdout);
    struct verification verification;
    struct progress progress;
    progress_start(&progress, "records", hfile_record_count(seek_file(seek, 0)));
    enum step step =
        verification_start(&verification, store, window, seek, err) ? STEP_MORE : STEP_FAILED;
    while (step == STEP_MORE && (step = verification_step(&verification, err)) == STEP_MORE)
        progress_add(&progress, 1);
    progress_end(&progress);
    if (step == STEP_END)
        printf("verified      every block, and %" PRIu64 " records\n", verification.count);
    verification_free(&verification);
    return step == STEP_END;
}

static bool inspect(const struct storage *storage, bool verifies, struct err *err) {
    struct object *object =
        store_object(storage->store, storage->bucket, storage->key, NULL, SIZE_UNKNOWN, err);
    if (!object)
        return false;
    struct seek_target target = {whole_object(object), selector_everything()};
    struct seek *seek = seek_new(storage->store, &target, 1, IN_FILE_ORDER, err);
    bool ok = seek && describe(storage, target.window, seek, err) &&
              (!verifies || verify(storage->store, target.window, seek, err));
    seek_free(seek);
    return ok;
}

static int open_and_inspect(const struct strings *operands, const struct fetch_config *config,
                            bool verifies) {
    if (operands->count != 1)
        return command_misused(&inspect_command, "name one HFile, as a path or an s3:// URL");
    struct err err = {0};
    struct storage *storage = storage_open(operands->items[0], config, &err);
    bool ok = storage && inspect(storage, verifies, &err);
    if (storage && err.kind == ERR_NOT_FOUND)
        err_add_context(&err, "cannot open %s", storage->url);
    storage_close(storage);
    return ok ? EXIT_DONE : command_failed(&err);
}

static int run(int argc, char **argv) {
    bool verifies = false;
    struct fetch_config config = fetch_config_default();
    const struct flag_group groups[] = {
        {"Inspecting", flags, &verifies, false},
        {"Storage", storage_flags, &config, true},
        {0},
    };
    struct strings operands = {0};
    int status;
    if (command_parse(&inspect_command, argc, argv, groups, &operands, &status))
        status = open_and_inspect(&operands, &config, verifies);
    array_free(&operands);
    array_free(&config.cache_patterns);
    return status;
}

const struct command inspect_command = {
    .name = "inspect",
    .summary = "Describe an HFile, or verify it",
    .usage = "FILE|s3://BUCKET/KEY [FLAG]...",
    .description = "Shows the trailer, codec, index depth, block sizes, key range and schema.\n"
                   "It reads only the index, unless --verify is given.\n",
    .examples = "  keyhole inspect index.hfile\n"
                "  keyhole inspect s3://lake/index.hfile --verify\n",
    .run = run,
};
