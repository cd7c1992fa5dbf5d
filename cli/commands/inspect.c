/* `keyhole inspect` prints facts about a file: a label and its value on each line. */
#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"
#include "base/units.h"
#include "cli/config_flags.h"
#include "cli/progress.h"
#include "cli/storage.h"
#include "lake/hudi/index/log_file.h"
#include "seek/hfile/file.h"
#include "seek/hfile/file_info.h"
#include "seek/hfile/verify.h"

static void start_line(struct text *out, const char *label) {
    text_printf(out, "%-14s", label);
}

static void put_line(struct text *out, const char *label, struct bytes value) {
    start_line(out, label);
    text_printable(out, value);
    text_putc(out, '\n');
}

/* Prints the lines so far and frees them. They go out at once, since verifying takes a while. */
static bool print_lines(struct text *out, struct err *err) {
    bool ok = text_ok(out, err);
    if (ok) {
        fputs(text_str(out), stdout);
        fflush(stdout);
    }
    text_free(out);
    return ok;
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

static bool describe_hfile(struct hfile_window window, struct seek *seek, struct err *err) {
    struct ranges blocks = {0};
    if (!seek_plan(seek, 0, &blocks, NULL, err)) {
        array_free(&blocks);
        return false;
    }
    struct text out = {0};
    uint64_t size = window.length == SIZE_UNKNOWN ? window.object->size : window.length;
    describe_trailer(&out, &seek_file(seek, 0)->trailer, size);
    describe_blocks(&out, &blocks);
    describe_content(&out, seek_file(seek, 0));
    array_free(&blocks);
    return print_lines(&out, err);
}

static bool verify(struct store *store, struct hfile_window window, struct seek *seek,
                   struct err *err) {
    struct verification verification;
    struct progress progress;
    progress_start(&progress, "records", hfile_record_count(seek_file(seek, 0)));
    enum step step =
        verification_start(&verification, store, window, err) ? STEP_MORE : STEP_FAILED;
    while (step == STEP_MORE && (step = verification_step(&verification, err)) == STEP_MORE)
        progress_add(&progress, 1);
    progress_end(&progress);
    if (step == STEP_END)
        printf("verified      every block, and %" PRIu64 " records\n", verification.count);
    verification_free(&verification);
    return step == STEP_END;
}

/* Describes an HFile from its index alone. If `verifies`, it then checks every block. */
static bool inspect_hfile(struct store *store, struct hfile_window window, bool verifies,
                          struct err *err) {
    struct seek_target target = {window, selector_everything()};
    struct seek *seek = seek_new(store, &target, 1, IN_FILE_ORDER, err);
    bool ok = seek && describe_hfile(window, seek, err) &&
              (!verifies || verify(store, window, seek, err));
    seek_free(seek);
    return ok;
}

static const char *const kind_names[] = {
    [BLOCK_HFILE] = "an HFile",
    [BLOCK_DELETES] = "deletes",
    [BLOCK_ROLLBACK] = "a rollback",
    [BLOCK_FOREIGN] = "not of a kind that a metadata table has",
    [BLOCK_TORN] = "torn, so readers skip it",
};

static bool describe_log_block(const struct log_block *block, size_t number, size_t count,
                               struct err *err) {
    struct text out = {0};
    text_putc(&out, '\n');
    start_line(&out, "log block");
    text_printf(&out, "%zu of %zu: %s\n", number, count, kind_names[block->kind]);
    if (block->instant.len > 0)
        put_line(&out, "instant", block->instant);
    if (block->kind == BLOCK_ROLLBACK)
        put_line(&out, "cancels", block->target);
    if (block->compacted.len > 0)
        put_line(&out, "stands for", block->compacted);
    if (block->kind == BLOCK_HFILE && range_size(block->content) > 0) {
        start_line(&out, "window");
        text_printf(&out, "offset=%" PRIu64 "&length=%" PRIu64 "\n", block->content.start,
                    range_size(block->content));
    }
    return print_lines(&out, err);
}

static bool inspect_content(struct store *store, struct object *object,
                            const struct log_block *block, bool verifies, struct err *err) {
    if (block->kind == BLOCK_TORN && verifies)
        return err_set(err, ERR_CORRUPT, "it is cut short or damaged");
    struct hfile_window window = {object, block->content.start, range_size(block->content)};
    bool has_hfile = block->kind == BLOCK_HFILE && window.length > 0;
    return !has_hfile || inspect_hfile(store, window, verifies, err);
}

/* Describes each block of a log file, with the HFile in it if there is one. If `verifies`, those
 * HFiles are checked, and a torn block is an error. */
static bool inspect_log(struct store *store, struct object *object, bool verifies,
                        struct err *err) {
    struct log_file *file = log_file_read(store, object, err);
    bool ok = file != NULL;
    for (size_t i = 0; ok && i < file->blocks.count; i++) {
        const struct log_block *block = &file->blocks.items[i];
        ok = describe_log_block(block, i + 1, file->blocks.count, err) &&
             inspect_content(store, object, block, verifies, err);
        if (!ok)
            err_add_context(err, "log block %zu", i + 1);
    }
    log_files_release(&file, 1);
    return ok;
}

extern const struct command inspect_command;

static const struct flag flags[] = {
    {"verify", NULL, flag_switch, 0, "Read and decode every block and record."},
    {0},
};

static bool inspect(const struct storage *storage, bool verifies, struct err *err) {
    struct store *store = storage->store;
    struct object *object =
        store_object(store, storage->bucket, storage->key, NULL, SIZE_UNKNOWN, err);
    bool is_log;
    if (!object || !log_file_recognize(store, object, &is_log, err))
        return false;
    struct text out = {0};
    put_line(&out, "file", bytes_str(storage->url));
    if (!print_lines(&out, err))
        return false;
    return is_log ? inspect_log(store, object, verifies, err)
                  : inspect_hfile(store, whole_object(object), verifies, err);
}

static int open_and_inspect(const struct strings *operands, const struct fetch_config *config,
                            bool verifies) {
    if (operands->count != 1)
        return command_misused(&inspect_command, "name one file, as a path or an s3:// URL");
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
    return status;
}

const struct command inspect_command = {
    .name = "inspect",
    .summary = "Describe an HFile or a log file, or verify it",
    .usage = "FILE|s3://BUCKET/KEY [FLAG]...",
    .description = "Shows the trailer, codec, index depth, block sizes, key range and schema.\n"
                   "For a log file it lists the blocks, and shows the same of each HFile in them.\n"
                   "It reads only the index, unless --verify is given.\n",
    .examples = "  keyhole inspect index.hfile\n"
                "  keyhole inspect s3://lake/index.hfile --verify\n",
    .run = run,
};
