#include "proxy/auth/aws_ini.h"

#include <ctype.h>

#include "base/saved_text.h"

/* Where the reading of a file has got to. */
struct ini_position {
    struct setting next; /* With the section and the name that a further line would inherit. */
    size_t name_indent;  /* Of the last line that named a setting; SIZE_MAX at a section's start. */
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

static bool starts_comment(struct bytes b) {
    return b.len > 0 && (b.ptr[0] == '#' || b.ptr[0] == ';');
}

static bool take_section(struct aws_ini *ini, struct ini_position *at, struct bytes line) {
    size_t end = bytes_find(line, BYTES("]"));
    if (end == BYTES_NOT_FOUND)
        return false;
    at->next.section = arena_string(&ini->arena, bytes_trim(bytes_skip(bytes_head(line, end), 1)));
    at->next.section_line = at->next.line;
    at->name_indent = SIZE_MAX;
    return true;
}

/* Takes the name and its = or : from the front of `*line`. */
static bool take_name(struct aws_ini *ini, struct ini_position *at, struct bytes *line) {
    size_t end = min_u64(bytes_find(*line, BYTES("=")), bytes_find(*line, BYTES(":")));
    if (end == BYTES_NOT_FOUND)
        return false;
    char *name = arena_string(&ini->arena, trim_pasted(bytes_head(*line, end)));
    for (char *c = name; c && *c; c++)
        *c = (char)tolower((unsigned char)*c);
    at->next.name = name;
    *line = trim_pasted(bytes_skip(*line, end + 1));
    return true;
}

/* False if the line is malformed. A lack of memory shows in the arena. */
static bool take_line(struct aws_ini *ini, struct ini_position *at, struct bytes saved) {
    struct bytes line = trim_pasted(saved);
    if (line.len == 0 || starts_comment(line))
        return true;
    if (memchr(line.ptr, '\0', line.len))
        return false;
    if (line.ptr[0] == '[')
        return take_section(ini, at, line);
    /* As in AWS tools, only a line indented further than its setting's name continues it. */
    size_t indent = (size_t)(line.ptr - saved.ptr);
    at->next.continued = indent > at->name_indent;
    if (!at->next.continued) {
        at->name_indent = indent;
        if (!take_name(ini, at, &line))
            return false;
    }
    at->next.value = arena_string(&ini->arena, line);
    ini->arena.failed |= !array_push(ini, at->next);
    return true;
}

static bool parse(struct aws_ini *ini, const char *path, struct bytes text, struct err *err) {
    struct ini_position at = {.next.section = "", .name_indent = SIZE_MAX};
    for (struct bytes line; saved_text_line(&text, &line);) {
        at.next.line++;
        if (!take_line(ini, &at, line))
            return err_set(
                err, ERR_INVALID,
                "%s line %u: expected [name], name = value, or a comment starting with #", path,
                at.next.line);
    }
    return arena_ok(&ini->arena, err);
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
