/* Writes keyhole(1). */
#include <ctype.h>
#include <stdio.h>

#include "base/clock.h"
#include "cli/manual/manual.h"

/* Text that starts a line or stands within one. Roff would turn hyphens and quotes into their
 * typographic forms, which cannot be pasted into a shell. */
static void print_roff(struct bytes text) {
    if (bytes_starts_with(text, BYTES(".")))
        fputs("\\&", stdout);
    for (size_t i = 0; i < text.len; i++) {
        uint8_t c = text.ptr[i];
        const char *escape = c == '\\'   ? "\\e"
                             : c == '-'  ? "\\-"
                             : c == '\'' ? "\\(aq"
                             : c == '`'  ? "\\(ga"
                                         : NULL;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(c);
    }
}

static void print_between(const char *before, const char *text, const char *after) {
    fputs(before, stdout);
    print_roff(bytes_str(text));
    fputs(after, stdout);
}

/* An empty line starts a paragraph. Every other loses its first `indent` characters. */
static void print_lines(const char *lines, size_t indent) {
    for (struct bytes rest = bytes_str(lines); rest.len;) {
        struct bytes line = bytes_split(&rest, '\n');
        print_roff(bytes_skip(line, indent));
        puts(line.len ? "" : ".PP");
    }
}

static void print_usage(const struct command *command) {
    print_between("keyhole ", command->name, " ");
    print_lines(command->usage, 0);
}

static void print_flags(const struct manual_command *entry) {
    for (size_t i = 0; i < entry->flags.count; i++) {
        const struct manual_flag *listed = &entry->flags.items[i];
        if (i == 0 || listed->group != listed[-1].group || listed->mode != listed[-1].mode) {
            print_between(".SS ", listed->group, "");
            print_between(listed->mode ? " with " : "", listed->mode, "\n");
        }
        print_between(".TP\n\\fB\\-\\-", listed->flag->name, "\\fR");
        if (listed->flag->value)
            print_between(" \\fI", listed->flag->value, "\\fR");
        print_between("\n", listed->flag->help, "\n");
    }
}

static void print_section(const struct manual_command *entry) {
    fputs(".SH KEYHOLE ", stdout);
    for (const char *c = entry->command->name; *c; c++)
        putchar(toupper((unsigned char)*c));
    putchar('\n');
    print_lines(entry->command->description, 0);
    if (entry->mode) {
        puts(".PP");
        print_lines(entry->mode->description, 0);
    }
    puts(".PP\nExamples:\n.IP\n.EX");
    print_lines(entry->command->examples, 2);
    if (entry->mode)
        print_lines(entry->mode->examples, 2);
    puts(".EE");
    print_flags(entry);
}

/* Reproducible builds fix the date with SOURCE_DATE_EPOCH. */
static struct timestamp build_time(void) {
    uint64_t seconds;
    bool is_fixed = bytes_to_u64(bytes_str(getenv("SOURCE_DATE_EPOCH")), &seconds);
    return format_iso_time(is_fixed ? seconds * SECOND : clock_wall());
}

static void print_overview(const struct manual *manual) {
    printf(".TH KEYHOLE 1 %.10s \"keyhole " KEYHOLE_VERSION "\"\n", build_time().text);
    puts(".SH NAME\nkeyhole \\- S3 read proxy that seeks Hudi metadata files by key\n"
         ".SH SYNOPSIS\n.nf");
    for (size_t i = 0; i < manual->count; i++) {
        print_usage(manual->items[i].command);
        if (manual->items[i].mode)
            print_usage(manual->items[i].mode);
    }
    puts(".fi\n.SH DESCRIPTION");
    print_lines(PROGRAM_DESCRIPTION, 0);
    for (size_t i = 0; i < manual->count; i++) {
        print_between(".TP\n.B ", manual->items[i].command->name, "\n");
        print_between("", manual->items[i].command->summary, ".\n");
    }
    puts(
        ".PP\nA SIZE is 4096, 64KiB, 64k or 1.5MB, in any letter case: k, m and g are binary, and\n"
        "kB, MB and GB decimal. A TIME is 0, 2ms, 60s or 5m.");
}

void print_man_page(const struct manual *manual) {
    print_overview(manual);
    for (size_t i = 0; i < manual->count; i++)
        print_section(&manual->items[i]);
    puts(".SH EXIT STATUS\n"
         ".TP\n.B 0\nDone. An absent key is no error.\n"
         ".TP\n.B 1\nFailed.\n"
         ".TP\n.B 2\nWrong usage.\n"
         ".TP\n.B 3\nOver a budget of\n.BR \"keyhole measure\" ,\n"
         "which otherwise passes on the status of its command.\n"
         ".SH FILES\n"
         ".TP\n.I /etc/keyhole/keyhole.env\nThe settings of keyhole.service.\n"
         ".SH SEE ALSO\nThe manual, in\n.I share/doc/keyhole\nunder the installation's prefix.");
}
