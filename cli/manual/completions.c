/* Writes the completions for bash, zsh and fish. */
#include <ctype.h>
#include <stdio.h>

#include "cli/manual/manual.h"

/* The literal words of a placeholder, between spaces: "off cost" for SIZE|off|cost. */
struct flag_choices {
    char words[256];
};

static struct flag_choices choices_in(struct bytes placeholder) {
    struct flag_choices choices = {""};
    while (placeholder.len) {
        struct bytes part = bytes_split(&placeholder, '|');
        size_t used = strlen(choices.words);
        if (part.len && islower(part.ptr[0]))
            snprintf(choices.words + used, sizeof choices.words - used, "%s%.*s", used ? " " : "",
                     BYTES_ARG(part));
    }
    return choices;
}

static struct flag_choices choices_of(const struct flag *flag) {
    return choices_in(bytes_str(flag->value));
}

/* What may come first after the command, if its usage starts with a list: "files locate". */
static struct flag_choices verbs_of(const struct command *command) {
    struct bytes usage = bytes_str(command->usage);
    return choices_in(bytes_split(&usage, ' '));
}

static bool takes_path(const struct flag *flag) {
    return strstr(flag->value, "FILE") || strstr(flag->value, "DIR") ||
           strstr(flag->value, "STORE");
}

static struct bytes first_sentence(const struct flag *flag) {
    struct bytes help = bytes_str(flag->help);
    help = bytes_head(help, bytes_find(help, BYTES(". ")));
    help.len -= bytes_ends_with(help, BYTES("."));
    return help;
}

/* For the inside of single quotes. Characters among `special` also get a backslash. */
static void print_escaped(struct bytes text, const char *special) {
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr(special, text.ptr[i]) ? "\\" : "", text.ptr[i]);
    }
}

static void print_bash_case(const struct manual_command *entry) {
    printf("    %s)\n        case $previous in\n", entry->command->name);
    for (size_t i = 0; i < entry->flags.count; i++) {
        const struct flag *flag = entry->flags.items[i].flag;
        if (flag->value)
            printf("        --%s) words='%s' paths=%s ;;\n", flag->name, choices_of(flag).words,
                   takes_path(flag) ? "yes" : "");
    }
    fputs("        *)\n            if [[ $current == -* ]]; then words='", stdout);
    for (size_t i = 0; i < entry->flags.count; i++)
        printf("--%s ", entry->flags.items[i].flag->name);
    puts("--help --help-all'");
    struct flag_choices verbs = verbs_of(entry->command);
    if (*verbs.words)
        printf("            elif ((COMP_CWORD == 2)); then words='%s' paths=\n", verbs.words);
    puts("            fi ;;\n        esac ;;");
}

/* They need nothing from the bash-completion package. */
void print_bash_completions(const struct manual *manual) {
    fputs("_keyhole() {\n"
          "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
          "    local command=${COMP_WORDS[1]} words= paths=yes\n"
          "    # bash makes three words of --flag=value.\n"
          "    [[ $current != = ]] || current=\n"
          "    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
          "    ((COMP_CWORD > 1)) || command=\n"
          "    case $command in\n"
          "    '') words='",
          stdout);
    for (size_t i = 0; i < manual->count; i++)
        printf("%s ", manual->items[i].command->name);
    puts("--help --version' paths= ;;");
    for (size_t i = 0; i < manual->count; i++)
        print_bash_case(&manual->items[i]);
    puts("    esac\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
         "    [[ -z $paths ]] || compopt -o default\n"
         "}\n"
         "complete -F _keyhole keyhole");
}

/* The star lets any flag repeat, as the program does. */
static void print_zsh_flag(const struct flag *flag) {
    printf("        '*--%s%s[", flag->name, flag->value ? "=" : "");
    print_escaped(first_sentence(flag), "]");
    putchar(']');
    if (flag->value) {
        putchar(':');
        print_escaped(bytes_str(flag->value), ":");
        struct flag_choices choices = choices_of(flag);
        if (takes_path(flag) || !*choices.words)
            printf(":%s", takes_path(flag) ? "_files" : " ");
        else
            printf(":(%s)", choices.words);
    }
    puts("' \\");
}

static void print_zsh_case(const struct manual_command *entry) {
    printf("%s)\n    _arguments -S '--help[Describe this command]' '--help-all[With all its "
           "flags]' \\\n",
           entry->command->name);
    for (size_t i = 0; i < entry->flags.count; i++)
        print_zsh_flag(entry->flags.items[i].flag);
    struct flag_choices verbs = verbs_of(entry->command);
    if (*verbs.words)
        printf("        '1:query:(%s)' \\\n", verbs.words);
    puts("        '*:file:_files' ;;");
}

void print_zsh_completions(const struct manual *manual) {
    puts("#compdef keyhole\n\nif ((CURRENT == 2)); then\n    local -a subcommands=(");
    for (size_t i = 0; i < manual->count; i++) {
        printf("        '%s:", manual->items[i].command->name);
        print_escaped(bytes_str(manual->items[i].command->summary), "");
        puts("'");
    }
    puts("    )\n    _describe command subcommands\n    return\nfi\n\n"
         "shift words\n((CURRENT--))\ncase $words[1] in");
    for (size_t i = 0; i < manual->count; i++)
        print_zsh_case(&manual->items[i]);
    puts("esac");
}

static void start_fish_line(const struct command *command) {
    printf("complete -c keyhole -n '__fish_seen_subcommand_from %s'", command->name);
}

static void end_fish_line(struct bytes description) {
    fputs(" -d '", stdout);
    print_escaped(description, "\\");
    puts("'");
}

static void print_fish_flag(const struct command *command, const struct flag *flag) {
    start_fish_line(command);
    printf(" -l %s", flag->name);
    struct flag_choices choices = choices_of(flag);
    if (flag->value && takes_path(flag))
        fputs(" -r", stdout);
    else if (flag->value)
        printf(" -x -a '%s'", choices.words);
    end_fish_line(first_sentence(flag));
}

void print_fish_completions(const struct manual *manual) {
    for (size_t i = 0; i < manual->count; i++) {
        const struct manual_command *entry = &manual->items[i];
        printf("complete -c keyhole -n __fish_use_subcommand -f -a %s", entry->command->name);
        end_fish_line(bytes_str(entry->command->summary));
        struct flag_choices verbs = verbs_of(entry->command);
        if (*verbs.words) {
            start_fish_line(entry->command);
            printf(" -n '__fish_is_nth_token 2' -f -a '%s'\n", verbs.words);
        }
        for (size_t f = 0; f < entry->flags.count; f++)
            print_fish_flag(entry->command, entry->flags.items[f].flag);
    }
    puts("complete -c keyhole -l help -d 'Describe the command'\n"
         "complete -c keyhole -n 'not __fish_use_subcommand' -l help-all -d 'With all its flags'");
}
