/* Commands and their flags. Each cli/commands/NAME.c defines `NAME_command`. */
#pragma once

#include "base/err.h"
#include "proxy/config.h"

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_OVER_BUDGET = 3,
};

struct command {
    const char *name;
    const char *summary;     /* One line, for the list of commands. */
    const char *usage;       /* What follows "keyhole NAME". */
    const char *description; /* Whole lines, for --help. */
    const char *examples;    /* Whole lines, indented by two. */
    const char *mode;        /* A flag that gives it other flags and another help, or NULL. */
    int (*run)(int argc, char **argv); /* argv[0] is the command's name. */
};

/* Stores a flag's text in its field. A switch's text is "true" unless the user wrote another. */
typedef bool flag_parser(void *field, const char *text, struct err *err);

flag_parser flag_switch;   /* bool */
flag_parser flag_string;   /* const char * */
flag_parser flag_strings;  /* struct strings: the flag repeats */
flag_parser flag_size;     /* uint64_t */
flag_parser flag_duration; /* uint64_t, nanoseconds */
flag_parser flag_count;    /* uint64_t */
flag_parser flag_unsigned; /* unsigned */
flag_parser flag_positive; /* unsigned, at least 1 */

struct flag {
    const char *name;  /* Without its dashes. NULL ends a table. */
    const char *value; /* The placeholder in --help; NULL for a switch. */
    flag_parser *parse;
    size_t offset;    /* Of the field in the group's target. */
    const char *help; /* Sentences. The last may be "Default: VALUE." */
};

struct flag_group {
    const char *title;
    const struct flag *flags; /* NULL ends a list of groups. */
    void *target;
    bool from_environment; /* KEYHOLE_<FLAG> stands in for a flag that was not given. */
};

/* Fills in the groups' targets, and collects other words, and all after `--`, in `operands`.
 * False means that the command is over and `*status` is its result: it has printed the help, or
 * why the usage is wrong. The caller frees `operands` either way. */
bool command_parse(const struct command *command, int argc, char **argv,
                   const struct flag_group *groups, struct strings *operands, int *status);

/* Is given what --help would print. The groups are valid only during the call; their flags stay. */
struct help_reader {
    void (*read)(struct help_reader *, const struct command *, const struct flag_group *groups);
};

/* Runs the command as far as its help, in `mode` if that is not NULL. Call it on the main thread.
 */
void command_describe(const struct command *command, const char *mode, struct help_reader *reader);

/* Both print a line and return the exit status. */
PRINTF_LIKE(2) int command_misused(const struct command *command, const char *format, ...);
int command_failed(const struct err *err); /* ERR_INVALID counts as wrong usage. */
