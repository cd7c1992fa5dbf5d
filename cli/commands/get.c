#include <unistd.h>

#include "cli/config_flags.h"
#include "cli/key_list.h"
#include "cli/print_answer.h"

extern const struct command get_command;

struct get_options {
    struct strings key, key64, prefix, prefix64, from, to, offset, length;
    const char *format;
    struct key_list list;
    struct fetch_config fetch;
};

#define AT(field) offsetof(struct get_options, field)

/* Each is the lookup parameter of the same name. */
static const struct flag selector_flags[] = {
    {"key", "KEY", flag_strings, AT(key), "An exact key. Repeatable."},
    {"prefix", "PREFIX", flag_strings, AT(prefix),
     "Keys that start with it; '' is every key. Repeatable."},
    {"key64", "BASE64", flag_strings, AT(key64), "A key in base64url."},
    {"prefix64", "BASE64", flag_strings, AT(prefix64), "A prefix in base64url."},
    {"from", "KEY", flag_strings, AT(from), "Keys from this one on."},
    {"to", "KEY", flag_strings, AT(to), "Keys before this one."},
    {"offset", "N", flag_strings, AT(offset), "The HFile starts at this byte, as in a log file."},
    {"length", "N", flag_strings, AT(length), "It is this many bytes long."},
    {0},
};

static const struct flag output_flags[] = {
    {"format", "NAME", flag_string, AT(format),
     "One of jsonl, raw, blocks, hfile and plan. Default: jsonl."},
    {0},
};

static struct strings *values_of(struct get_options *options, const struct flag *flag) {
    return (struct strings *)((char *)options + flag->offset);
}

static bool build_params(struct get_options *options, struct params *params, struct arena *arena,
                         struct err *err) {
    for (const struct flag *flag = selector_flags; flag->name; flag++) {
        const struct strings *values = values_of(options, flag);
        for (size_t i = 0; i < values->count; i++)
            params_add(params, arena, bytes_str(flag->name), bytes_str(values->items[i]));
    }
    params_add(params, arena, BYTES("format"), bytes_str(options->format));
    if (!arena_ok(arena, err) || !key_list_read(&options->list, "key", params, arena, err))
        return false;
    /* A list is allowed to be empty, as the body of a POST is. */
    if (options->list.path && !params_add(params, arena, BYTES("lookup"), BYTES("")))
        return err_no_memory(err);
    return query_kind_of(params) == QUERY_LOOKUP ||
           err_set(err, ERR_INVALID, "say what to get: --key, --keys, --prefix, --from or --to");
}

static void report(struct asking *asking, const struct answer_facts *facts) {
    key_list_report(facts, asking->params);
}

static bool is_binary(struct bytes format) {
    return bytes_is_nocase(format, "raw") || bytes_is_nocase(format, "blocks") ||
           bytes_is_nocase(format, "hfile");
}

static int get(const struct strings *operands, struct get_options *options) {
    if (operands->count != 1)
        return command_misused(&get_command, "name one HFile, as a path or an s3:// URL");
    if (is_binary(bytes_str(options->format)) && isatty(STDOUT_FILENO))
        return command_misused(&get_command, "that format is binary: send it to a file or a pipe");
    struct err err = {0};
    struct arena arena = {0};
    struct params params = {0};
    struct storage *storage = NULL;
    if (build_params(options, &params, &arena, &err))
        storage = storage_open(operands->items[0], &options->fetch, &err);
    struct asking asking = {.kind = QUERY_LOOKUP, .params = &params, .report = report};
    bool ok = storage && print_answer(storage, &asking, &err);
    if (storage && err.kind == ERR_NOT_FOUND) /* S3's "key" is not the one asked for. */
        err_add_context(&err, "cannot open %s", storage->url);
    storage_close(storage);
    arena_free(&arena);
    return ok ? EXIT_DONE : command_failed(&err);
}

static int run(int argc, char **argv) {
    struct get_options options = {.format = "jsonl", .fetch = fetch_config_default()};
    const struct flag_group groups[] = {
        {"Selecting", selector_flags, &options, false},
        {"Keys from a file", key_list_flags, &options.list, false},
        {"Output", output_flags, &options, false},
        {"Storage", storage_flags, &options.fetch, true},
        {0},
    };
    struct strings operands = {0};
    int status;
    if (command_parse(&get_command, argc, argv, groups, &operands, &status))
        status = get(&operands, &options);
    for (const struct flag *flag = selector_flags; flag->name; flag++)
        array_free(values_of(&options, flag));
    array_free(&operands);
    return status;
}

const struct command get_command = {
    .name = "get",
    .summary = "Look up keys in an HFile, without a server",
    .usage = "FILE|s3://BUCKET/KEY [FLAG]...",
    .description = "Reads only the blocks that can hold the selected keys. Records go to standard\n"
                   "output, and the cost to standard error. An absent key is no error.\n",
    .examples = "  keyhole get index.hfile --key 1dced545-862b-4ceb-8b43-d2a568f6616b\n"
                "  keyhole get s3://lake/index.hfile --keys orders.csv --key-column order_id\n"
                "  keyhole get index.hfile --prefix 00 --format hfile > part.hfile\n",
    .run = run,
};
