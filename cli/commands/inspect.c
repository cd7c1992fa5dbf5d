#include "cli/config_flags.h"
#include "cli/inspect/facts.h"
#include "cli/inspect/hfile.h"
#include "cli/inspect/log.h"
#include "cli/storage.h"
#include "lake/hudi/index/log_file.h"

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
