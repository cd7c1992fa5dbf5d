#include <signal.h>
#include <stdio.h>

#include "base/log.h"
#include "cli/manual/manual.h"

#define COMMAND(name) extern const struct command name##_command;
#include "commands.inc"
#undef COMMAND

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "commands.inc"
#undef COMMAND
    NULL,
};

static void print_commands(FILE *out) {
    fputs("Usage: keyhole COMMAND [FLAG]...\n\n" PROGRAM_DESCRIPTION "\nCommands:\n", out);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, "  %-9s %s\n", (*command)->name, (*command)->summary);
    fputs("\n'keyhole COMMAND --help' describes one; 'keyhole --version' prints the version.\n"
          "'keyhole --generate man|bash|zsh|fish' prints the man page or a shell's completions.\n\n"
          "Examples:\n"
          "  keyhole serve --origin ./data\n"
          "  keyhole get s3://lake/index.hfile --key rider-A\n",
          out);
}

static int run(int argc, char **argv) {
    if (argc < 2) {
        print_commands(stderr);
        return EXIT_USAGE;
    }
    struct bytes word = bytes_str(argv[1]);
    if (bytes_is(word, "--help") || bytes_is(word, "-h") || bytes_is(word, "help")) {
        print_commands(stdout);
        return EXIT_DONE;
    }
    if (bytes_is(word, "--version")) {
        puts("keyhole " KEYHOLE_VERSION);
        return EXIT_DONE;
    }
    if (bytes_is(word, "--generate"))
        return manual_generate(argv[2], commands);
    for (const struct command *const *command = commands; *command; command++)
        if (bytes_is(word, (*command)->name))
            return (*command)->run(argc - 1, argv + 1);
    log_line("unknown command %s; 'keyhole --help' lists them", argv[1]);
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    /* A file that reaches its size limit is an error to report, as on a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    int status = run(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_DONE) {
        log_line("cannot write to standard output: %m");
        return EXIT_FAILED;
    }
    return status;
}
