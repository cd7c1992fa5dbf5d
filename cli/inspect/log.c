#include "cli/inspect/log.h"

#include "cli/inspect/facts.h"
#include "cli/inspect/hfile.h"
#include "lake/hudi/index/log_file.h"

static const char *const kind_names[] = {
    [BLOCK_HFILE] = "an HFile",
    [BLOCK_DELETES] = "deletes",
    [BLOCK_ROLLBACK] = "a rollback",
    [BLOCK_FOREIGN] = "not of a kind that a metadata table has",
    [BLOCK_TORN] = "torn, so readers skip it",
};

static bool describe(const struct log_block *block, size_t number, size_t count, struct err *err) {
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

bool inspect_log(struct store *store, struct object *object, bool verifies, struct err *err) {
    struct log_file *file = log_file_read(store, object, err);
    bool ok = file != NULL;
    for (size_t i = 0; ok && i < file->blocks.count; i++) {
        const struct log_block *block = &file->blocks.items[i];
        ok = describe(block, i + 1, file->blocks.count, err) &&
             inspect_content(store, object, block, verifies, err);
        if (!ok)
            err_add_context(err, "log block %zu", i + 1);
    }
    log_files_release(&file, 1);
    return ok;
}
