#include "cli/command.h"

#include <ctype.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/escape.h"
#include "base/log.h"
#include "base/units.h"

enum { HELP_COLUMN = 30, HELP_WIDTH = 100 };

int command_misused(const struct command *command, const char *format, ...) {
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    log_line("%s", message);
    fprintf(stderr, "Try 'keyhole %s --help'.\n", command->name);
    return EXIT_USAGE;
}

int command_failed(const struct err *err) {
    log_line("%s", err->msg);
    return err->kind == ERR_INVALID ? EXIT_USAGE : EXIT_FAILED;
}

static void print_flag(const struct flag *flag) {
    int column =
        printf("  --%s%s%s", flag->name, flag->value ? " " : "", flag->value ? flag->value : "");
    bool needs_own_line = column + 2 > HELP_COLUMN;
    for (struct bytes rest = bytes_str(flag->help); rest.len; needs_own_line = false) {
        struct bytes word = bytes_split(&rest, ' ');
        if (needs_own_line || column + 1 + (int)word.len > HELP_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column +=
            printf("%*s%.*s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "", BYTES_ARG(word));
    }
    putchar('\n');
}

/* Of the settings that all commands share, those that a command with flags of its own shows. */
static bool is_common(const struct flag *flag) {
    static const char *const names[] = {"origin", "region",      "profile", "coalesce-gap",
                                        "prices", "projections", "observe", "cache-size"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(flag->name, names[i]) == 0)
            return true;
    return false;
}

static void print_help(const struct command *command, const struct flag_group *groups,
                       bool shows_all) {
    printf("Usage: keyhole %s %s\n\n%s", command->name, command->usage, command->description);
    bool has_own_flags = !groups->from_environment;
    unsigned hidden = 0;
    for (const struct flag_group *group = groups; group->flags; group++) {
        printf("\n%s:\n", group->title);
        for (const struct flag *flag = group->flags; flag->name; flag++) {
            if (shows_all || !has_own_flags || !group->from_environment || is_common(flag))
                print_flag(flag);
            else
                hidden++;
        }
    }
    if (hidden)
        printf("\n--help-all shows %u more flags.\n", hidden);
    printf("\nExamples:\n%s", command->examples);
}

/* A command puts its groups together as it runs, so only command_parse() ever sees them. While this
 * is set, the help goes here and is not printed. */
static struct help_reader *help_reader;

void command_describe(const struct command *command, const char *mode, struct help_reader *reader) {
    const char *with_mode[] = {command->name, mode, "--help", NULL};
    const char *without[] = {command->name, "--help", NULL};
    help_reader = reader;
    command->run(mode ? 3 : 2, (char **)(mode ? with_mode : without));
    help_reader = NULL;
}

/* Reads the flag in a word such as `--name` or `--name=value`. */
static bool names_flag(const char *word, const struct flag *flag) {
    struct bytes rest = bytes_str(word);
    return bytes_strip(&rest, BYTES("--")) && bytes_is(bytes_split(&rest, '='), flag->name);
}

/* Takes the flag at argv[*at] and its value. Abbreviations are refused, unlike with getopt_long(),
 * because a later flag could make one ambiguous. */
static bool take_flag(const struct flag_group *groups, int argc, char **argv, int *at,
                      struct err *err) {
    const char *word = argv[*at];
    for (const struct flag_group *group = groups; group->flags; group++) {
        for (const struct flag *flag = group->flags; flag->name; flag++) {
            if (!names_flag(word, flag))
                continue;
            const char *equals = strchr(word, '=');
            if (!equals && flag->value && *at + 1 == argc)
                return err_set(err, ERR_INVALID, "--%s needs a value: %s", flag->name, flag->value);
            const char *text = equals ? equals + 1 : flag->value ? argv[++*at] : "true";
            return flag->parse((char *)group->target + flag->offset, text, err) ||
                   err_wrap(err, "--%s", flag->name);
        }
    }
    return err_set(err, ERR_INVALID, "unknown flag %.*s", (int)strcspn(word, "="), word);
}

static bool is_given(const struct flag *flag, int argc, char **argv) {
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (names_flag(argv[i], flag))
            return true;
    return false;
}

static bool take_environment(const struct flag_group *group, int argc, char **argv,
                             struct err *err) {
    for (const struct flag *flag = group->flags; flag->name; flag++) {
        char name[64];
        snprintf(name, sizeof name, "KEYHOLE_%s", flag->name);
        for (char *c = name; *c; c++)
            *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
        const char *text = getenv(name);
        if (text && *text && !is_given(flag, argc, argv) &&
            !flag->parse((char *)group->target + flag->offset, text, err))
            return err_wrap(err, "%s", name);
    }
    return true;
}

bool command_parse(const struct command *command, int argc, char **argv,
                   const struct flag_group *groups, struct strings *operands, int *status) {
    struct err err = {0};
    bool ok = true, flags_ended = false;
    for (int at = 1; ok && at < argc; at++) {
        const char *word = argv[at];
        if (flags_ended || word[0] != '-' || word[1] == '\0') {
            ok = array_push(operands, word) || err_no_memory(&err);
        } else if (strcmp(word, "--") == 0) {
            flags_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 ||
                   strcmp(word, "--help-all") == 0) {
            if (help_reader)
                help_reader->read(help_reader, command, groups);
            else
                print_help(command, groups, strcmp(word, "--help-all") == 0);
            *status = EXIT_DONE;
            return false;
        } else {
            ok = take_flag(groups, argc, argv, &at, &err);
        }
    }
    for (const struct flag_group *group = groups; ok && group->flags; group++)
        ok = !group->from_environment || take_environment(group, argc, argv, &err);
    if (!ok)
        *status = command_misused(command, "%s", err.msg);
    return ok;
}

bool flag_switch(void *field, const char *text, struct err *err) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (bytes_is_nocase(bytes_trim(bytes_str(text)), words[i])) {
            *(bool *)field = i % 2;
            return true;
        }
    }
    return err_set(err, ERR_INVALID, "%s is neither true nor false", quoted(bytes_str(text)).text);
}

bool flag_string(void *field, const char *text, struct err *err) {
    (void)err;
    *(const char **)field = text;
    return true;
}

bool flag_strings(void *field, const char *text, struct err *err) {
    struct strings *strings = field;
    return array_push(strings, text) || err_no_memory(err);
}

bool flag_size(void *field, const char *text, struct err *err) {
    return parse_size(bytes_str(text), field, err);
}

bool flag_duration(void *field, const char *text, struct err *err) {
    return parse_duration(bytes_str(text), field, err);
}

bool flag_count(void *field, const char *text, struct err *err) {
    return parse_count(bytes_str(text), field, err);
}

bool flag_unsigned(void *field, const char *text, struct err *err) {
    uint64_t count;
    if (!parse_count(bytes_str(text), &count, err))
        return false;
    if (count > INT_MAX)
        return err_set(err, ERR_INVALID, "%s is too large", text);
    *(unsigned *)field = (unsigned)count;
    return true;
}

bool flag_positive(void *field, const char *text, struct err *err) {
    return flag_unsigned(field, text, err) &&
           (*(unsigned *)field > 0 || err_set(err, ERR_INVALID, "must be at least 1"));
}
