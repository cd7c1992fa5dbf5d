#include "proxy/auth/aws_ini.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>

#include "base/saved_text.h"

/* inih cuts lines at 200 bytes, section names at 50 and values at " ;", and session tokens, scope
 * lists and secrets survive none of that. So it is shown only the start of each line, enough to
 * tell what kind it is, and the text is taken from the line itself. */
struct reader {
    struct aws_ini *ini;
    struct bytes rest;
    struct bytes line; /* Trimmed. */
    size_t indent;
    size_t name_indent; /* Of the last line that named a setting; SIZE_MAX at a section's start. */
    struct setting next;
    bool out_of_memory;
};

/* Text pasted from a web page brings no-break and zero-width spaces with it. */
static struct bytes trim_pasted(struct bytes b) {
    static const char *const invisible[] = {"\u00a0", "\u200b"};
    size_t before;
    do {
        before = b.len;
        b = bytes_trim(b);
        for (size_t i = 0; i < COUNT_OF(invisible); i++) {
            struct bytes space = bytes_str(invisible[i]);
            bytes_strip(&b, space);
            b.len -= bytes_ends_with(b, space) ? space.len : 0;
        }
    } while (b.len < before);
    return b;
}

static void start_section(struct reader *r) {
    struct bytes rest = bytes_skip(r->line, 1);
    r->next.section = arena_string(&r->ini->arena, bytes_trim(bytes_split(&rest, ']')));
    r->next.section_line = r->next.line;
    r->name_indent = SIZE_MAX;
}

static char *read_line(char *out, int size, void *context) {
    struct reader *r = context;
    struct bytes saved;
    if (!saved_text_line(&r->rest, &saved))
        return NULL;
    r->line = trim_pasted(saved);
    r->indent = r->line.len ? (size_t)(r->line.ptr - saved.ptr) : 0;
    r->next.line++;
    bool is_section = bytes_starts_with(r->line, BYTES("["));
    if (is_section)
        start_section(r);
    /* As in AWS tools, only a line indented further than its setting's name continues it. */
    r->next.continued = r->indent > r->name_indent;
    bool has_nul = bytes_find(r->line, bytes_of("", 1)) != BYTES_NOT_FOUND;
    snprintf(out, (size_t)size, "%s%.*s", r->next.continued && !has_nul ? " " : "",
             BYTES_ARG(has_nul ? BYTES("not text") : r->line));
    return out;
}

static struct bytes after_separator(struct bytes line) {
    size_t at = min_u64(bytes_find(line, BYTES("=")), bytes_find(line, BYTES(":")));
    return trim_pasted(bytes_skip(bytes_skip(line, at), 1));
}

static int on_setting(void *context, const char *section, const char *name, const char *value) {
    (void)section, (void)value;
    struct reader *r = context;
    char *lower = arena_string(&r->ini->arena, trim_pasted(bytes_str(name)));
    for (char *c = lower; c && *c; c++)
        *c = (char)tolower((unsigned char)*c);
    r->next.name = lower;
    r->next.value =
        arena_string(&r->ini->arena, r->next.continued ? r->line : after_separator(r->line));
    if (!r->next.continued)
        r->name_indent = r->indent;
    r->out_of_memory |= !array_push(r->ini, r->next);
    return 1;
}

static bool parse(struct aws_ini *ini, const char *path, struct bytes text, struct err *err) {
    struct reader r = {.ini = ini, .rest = text, .name_indent = SIZE_MAX, .next.section = ""};
    int bad_line = ini_parse_stream(read_line, &r, on_setting, &r);
    if (r.out_of_memory || ini->arena.failed || bad_line < 0)
        return err_no_memory(err);
    if (bad_line > 0)
        return err_set(err, ERR_INVALID,
                       "%s line %d: expected [name], name = value, or a comment starting with #",
                       path, bad_line);
    return true;
}

bool aws_ini_load(struct aws_ini *ini, const char *path, struct err *err) {
    struct text saved = {0}, converted = {0};
    struct bytes text;
    bool ok = read_whole_file(path, 16 * MIB, &saved, err) &&
              (saved_text_decode(text_bytes(&saved), &converted, &text, err) ||
               err_wrap(err, "%s", path)) &&
              parse(ini, path, text, err);
    text_free(&saved);
    text_free(&converted);
    return ok;
}

void aws_ini_free(struct aws_ini *ini) {
    array_free(ini);
    arena_free(&ini->arena);
}

static bool starts_comment(struct bytes b) {
    return b.len > 0 && (b.ptr[0] == '#' || b.ptr[0] == ';');
}

struct bytes aws_ini_bare_value(struct bytes value) {
    if (value.len > 1 && (value.ptr[0] == '"' || value.ptr[0] == '\'')) {
        struct bytes inside = bytes_skip(value, 1);
        size_t end = bytes_find(inside, bytes_head(value, 1));
        struct bytes after = bytes_trim(bytes_skip(bytes_skip(inside, end), 1));
        if (end != BYTES_NOT_FOUND && (after.len == 0 || starts_comment(after)))
            return bytes_head(inside, end);
    }
    for (size_t i = 0; i < value.len; i++)
        if (isblank(value.ptr[i]) && starts_comment(bytes_skip(value, i + 1)))
            return bytes_trim(bytes_head(value, i));
    return value;
}
