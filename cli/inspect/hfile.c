#include "cli/inspect/hfile.h"

#include <inttypes.h>

#include "base/units.h"
#include "cli/inspect/facts.h"
#include "cli/progress.h"
#include "seek/hfile/file.h"
#include "seek/hfile/file_info.h"
#include "seek/hfile/verify.h"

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

static bool describe(struct hfile_window window, struct seek *seek, struct err *err) {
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

bool inspect_hfile(struct store *store, struct hfile_window window, bool verifies,
                   struct err *err) {
    struct seek_target target = {window, selector_everything()};
    struct seek *seek = seek_new(store, &target, 1, IN_FILE_ORDER, err);
    bool ok =
        seek && describe(window, seek, err) && (!verifies || verify(store, window, seek, err));
    seek_free(seek);
    return ok;
}
