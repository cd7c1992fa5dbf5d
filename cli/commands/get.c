#include <unistd.h>

#include "cli/config_flags.h"
#include "cli/key_list.h"
#include "cli/output_file.h"
#include "cli/progress.h"
#include "seek/lookup.h"

extern const struct command get_command;

enum { MAX_RESTARTS = 2 };

struct options {
    struct strings key, key64, prefix, prefix64, from, to;
    const char *format;
    struct key_list list;
    struct fetch_config fetch;
};

#define AT(field) offsetof(struct options, field)

/* Each is the lookup parameter of the same name. */
static const struct flag selector_flags[] = {
    {"key", "KEY", flag_strings, AT(key), "an exact key; repeatable"},
    {"prefix", "PREFIX", flag_strings, AT(prefix), "keys that start with it; '' is every key"},
    {"key64", "BASE64", flag_strings, AT(key64), "a key in base64url"},
    {"prefix64", "BASE64", flag_strings, AT(prefix64), "a prefix in base64url"},
    {"from", "KEY", flag_strings, AT(from), "keys from this one on"},
    {"to", "KEY", flag_strings, AT(to), "keys before this one"},
    {0},
};

static const struct flag output_flags[] = {
    {"format", "NAME", flag_string, AT(format), "jsonl (default), raw, blocks, hfile or plan"},
    {0},
};

static struct strings *values_of(struct options *options, const struct flag *flag) {
    return (struct strings *)((char *)options + flag->offset);
}

static bool build_params(struct options *options, struct params *params, struct arena *arena,
                         struct err *err) {
    for (const struct flag *flag = selector_flags; flag->name; flag++) {
        const struct strings *values = values_of(options, flag);
        for (size_t i = 0; i < values->count; i++)
            params_add(params, arena, bytes_str(flag->name), bytes_str(values->items[i]));
    }
    params_add(params, arena, BYTES("format"), bytes_str(options->format));
    if (!arena_ok(arena, err) || !key_list_read(&options->list, "key", params, arena, err))
        return false;
    return options->list.path || lookup_is_asked(params) ||
           err_set(err, ERR_INVALID, "say what to get: --key, --keys, --prefix, --from or --to");
}

struct key_counts {
    struct notes notes;
    uint64_t requested, found;
    bool are_known;
};

static void take_note(struct notes *notes, const char *name, const char *value) {
    struct key_counts *counts = CONTAINER_OF(notes, struct key_counts, notes);
    if (strcmp(name, "x-keyhole-keys-requested") == 0)
        bytes_to_u64(bytes_str(value), &counts->requested);
    else if (strcmp(name, "x-keyhole-keys-found") == 0)
        counts->are_known = bytes_to_u64(bytes_str(value), &counts->found);
}

static void report_keys(const struct answer *answer, const struct params *params, bool has_list) {
    struct key_counts counts = {.notes.add = take_note};
    answer_describe(answer, &counts.notes);
    if (counts.are_known && (counts.requested > 0 || has_list))
        key_list_report(counts.found, counts.requested, "key", params);
}

static bool print_answer(struct answer *answer, const struct bill *bill, bool *has_printed,
                         struct err *err) {
    struct output_file out = {.location = "standard output", .stream = stdout};
    struct progress progress;
    /* Records on the terminal show progress themselves, and a bar would be mixed into them. */
    progress_start(&progress, "bytes", isatty(STDOUT_FILENO) ? 0 : bill->use.selected);
    struct text part = {0};
    enum step step;
    do {
        part.len = 0;
        step = answer_next(answer, &part, err);
        if (step != STEP_FAILED && !output_file_write(&out, text_bytes(&part), err))
            step = STEP_FAILED;
        *has_printed |= step != STEP_FAILED && part.len > 0;
        progress_add(&progress, bill->use.fetched + bill->use.cached - progress.done);
    } while (step == STEP_MORE);
    progress_end(&progress);
    text_free(&part);
    return step == STEP_END && output_file_commit(&out, err);
}

static bool look_up(struct storage *storage, const struct params *params, bool has_list,
                    struct err *err) {
    const struct question question = {storage->bucket, storage->key, params, {0}, false, false};
    for (int restarts = 0;; restarts++) {
        bool has_printed = false;
        struct answer *answer = lookup_start(storage->store, &question, err);
        bool ok = answer && print_answer(answer, storage->bill, &has_printed, err);
        if (ok)
            report_keys(answer, params, has_list);
        answer_free(answer);
        if (err->kind != ERR_CHANGED || has_printed || restarts == MAX_RESTARTS)
            return ok;
        err_clear(err);
        bill_discard(storage->bill);
        if (!storage_renew(storage, err))
            return false;
    }
}

static bool is_binary(struct bytes format) {
    return bytes_is_nocase(format, "raw") || bytes_is_nocase(format, "blocks") ||
           bytes_is_nocase(format, "hfile");
}

static int get(const struct strings *operands, struct options *options) {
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
    bool ok = storage && look_up(storage, &params, options->list.path != NULL, &err);
    if (ok)
        storage_print_cost(storage);
    storage_close(storage);
    arena_free(&arena);
    return ok ? EXIT_DONE : command_failed(&err);
}

static int run(int argc, char **argv) {
    struct options options = {.format = "jsonl", .fetch = fetch_config_default()};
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
    array_free(&options.fetch.cache_patterns);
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
