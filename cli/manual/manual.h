/* The man page and the shell completions, made from the commands and their flag tables. */
#pragma once

#include "cli/command.h"

struct manual_flag {
    const struct flag *flag;
    const char *group; /* Its title. */
    const char *mode;  /* The mode that it belongs to, or NULL. */
};

struct manual_command {
    const struct command *command;
    const struct command *mode; /* How its mode describes itself, or NULL if it has none. */
    struct {
        ARRAY_OF(struct manual_flag);
    } flags;
};

struct manual {
    ARRAY_OF(struct manual_command);
};

#define PROGRAM_DESCRIPTION                                                                        \
    "An S3 read proxy that seeks Hudi metadata HFiles by key, and says what each request\n"        \
    "cost.\n"

/* Prints `what`, which is man, bash, zsh or fish, and returns the exit status. */
int manual_generate(const char *what, const struct command *const *commands);

/* The writers that it chooses from. */
void print_man_page(const struct manual *manual);
void print_bash_completions(const struct manual *manual);
void print_zsh_completions(const struct manual *manual);
void print_fish_completions(const struct manual *manual);
