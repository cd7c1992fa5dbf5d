#include "cli/manual/manual.h"

#include "base/log.h"

struct flag_gatherer {
    struct help_reader reader;
    struct manual_command *entry;
    const char *mode;
    bool out_of_memory;
};

static void gather(struct help_reader *reader, const struct command *command,
                   const struct flag_group *groups) {
    struct flag_gatherer *gatherer = CONTAINER_OF(reader, struct flag_gatherer, reader);
    if (gatherer->mode)
        gatherer->entry->mode = command;
    for (const struct flag_group *group = groups; group->flags; group++)
        for (const struct flag *flag = group->flags; flag->name; flag++)
            gatherer->out_of_memory |= !array_push(
                &gatherer->entry->flags, (struct manual_flag){flag, group->title, gatherer->mode});
}

static bool add_command(struct manual *manual, const struct command *command) {
    if (!array_push(manual, (struct manual_command){.command = command}))
        return false;
    struct flag_gatherer gatherer = {{gather}, .entry = &manual->items[manual->count - 1]};
    command_describe(command, NULL, &gatherer.reader);
    gatherer.mode = command->mode;
    if (command->mode)
        command_describe(command, command->mode, &gatherer.reader);
    return !gatherer.out_of_memory;
}

static int print_manual(void (*print)(const struct manual *),
                        const struct command *const *commands) {
    struct manual manual = {0};
    bool ok = true;
    for (; ok && *commands; commands++)
        ok = add_command(&manual, *commands);
    if (ok)
        print(&manual);
    else
        log_line("out of memory");
    for (size_t i = 0; i < manual.count; i++)
        array_free(&manual.items[i].flags);
    array_free(&manual);
    return ok ? EXIT_DONE : EXIT_FAILED;
}

int manual_generate(const char *what, const struct command *const *commands) {
    static const struct {
        const char *name;
        void (*print)(const struct manual *);
    } writers[] = {
        {"man", print_man_page},
        {"bash", print_bash_completions},
        {"zsh", print_zsh_completions},
        {"fish", print_fish_completions},
    };
    for (size_t i = 0; i < COUNT_OF(writers); i++)
        if (bytes_is(bytes_str(what), writers[i].name))
            return print_manual(writers[i].print, commands);
    log_line("--generate takes one of man, bash, zsh and fish");
    return EXIT_USAGE;
}
