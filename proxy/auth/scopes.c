#include "proxy/auth/scopes.h"

#include <ctype.h>

#include "proxy/auth/aws_ini.h"
#include "proxy/http/address.h"

static bool is_slash(uint8_t c) {
    return c == '/' || c == '\\';
}

bool has_dot_segment(struct bytes path) {
    /* From dot to dot, since every request pays for this and keys have few. */
    for (struct bytes rest = path; rest.len;) {
        const uint8_t *dot = memchr(rest.ptr, '.', rest.len);
        if (!dot)
            break;
        rest = bytes_skip(rest, (size_t)(dot - rest.ptr) + 1);
        if (dot > path.ptr && !is_slash(dot[-1]))
            continue;
        bytes_strip(&rest, BYTES("."));
        if (rest.len == 0 || is_slash(rest.ptr[0]))
            return true;
    }
    return false;
}

static bool is_bucket_name(struct bytes name) {
    for (size_t i = 0; i < name.len; i++)
        if (!isalnum(name.ptr[i]) && !strchr("-._", name.ptr[i]))
            return false;
    return name.len > 0;
}

/* People write a folder as a URL, with a slash after it, or with a star after that as in IAM. */
static struct bytes plain_path(struct bytes written) {
    if (!strip_s3_scheme(&written))
        bytes_strip(&written, BYTES("/"));
    if (bytes_ends_with(written, BYTES("/*")))
        written.len--;
    if (bytes_ends_with(written, BYTES("/")))
        written.len--;
    return written;
}

static bool add_scope(struct scopes *scopes, struct bytes written, struct err *err) {
    struct scope scope = {0};
    if (!bytes_is(written, "*")) {
        scope.prefix = plain_path(written);
        if (has_dot_segment(scope.prefix))
            return err_set(err, ERR_INVALID, "has a . or .. segment: write the path in full");
        if (bytes_find(scope.prefix, BYTES("*")) != BYTES_NOT_FOUND)
            return err_set(err, ERR_INVALID, "is a pattern: name each folder, or * alone for all");
        scope.bucket = bytes_split(&scope.prefix, '/');
        if (!is_bucket_name(scope.bucket))
            return err_set(err, ERR_INVALID,
                           "does not start with a bucket name: write bucket/prefix, with commas "
                           "between scopes");
        if (!bytes_are_utf8(scope.prefix))
            return err_set(err, ERR_INVALID, "is not UTF-8, as keys are: save the file as UTF-8");
    }
    return array_push(scopes, scope) || err_no_memory(err);
}

static bool is_comment(struct bytes rest) {
    return bytes_starts_with(rest, BYTES("#")) || bytes_starts_with(rest, BYTES(";"));
}

/* The length of the unquoted scope that starts `list`. */
static size_t scope_length(struct bytes list) {
    size_t len = 0;
    while (len < list.len && list.ptr[len] != ',' && list.ptr[len] != ';' &&
           !(isblank(list.ptr[len]) && is_comment(bytes_trim(bytes_skip(list, len)))))
        len++;
    return len;
}

static bool take_scope(struct bytes *list, struct bytes *written, struct err *err) {
    uint8_t first = list->ptr[0];
    if (first != '"' && first != '\'') {
        size_t len = scope_length(*list);
        *written = bytes_trim(bytes_head(*list, len));
        *list = bytes_skip(*list, len);
        return true;
    }
    *list = bytes_skip(*list, 1);
    if (bytes_find(*list, bytes_of(&first, 1)) == BYTES_NOT_FOUND)
        return err_set(err, ERR_INVALID, "lacks its closing quote");
    *written = bytes_split(list, first);
    return true;
}

/* "a;b" could be one key or two scopes, and a wrong guess would grant too much. */
static bool take_separator(struct bytes *list, struct err *err) {
    if (bytes_strip(list, BYTES("; ")) || (list->len == 1 && bytes_strip(list, BYTES(";"))))
        return true;
    if (bytes_starts_with(*list, BYTES(";")))
        return err_set(err, ERR_INVALID,
                       "has a semicolon: separate scopes with commas, or put it in quotes");
    *list = bytes_trim(*list);
    if (list->len == 0 || is_comment(*list) || bytes_strip(list, BYTES(",")))
        return true;
    return err_set(err, ERR_INVALID, "needs a comma after its closing quote");
}

static bool is_quoted_list(struct bytes list) {
    struct bytes inside = aws_ini_bare_value(list);
    return inside.ptr != list.ptr && bytes_find(inside, BYTES(",")) != BYTES_NOT_FOUND;
}

/* Errors count scopes rather than quote them: a secret on a stray indented line ends up here. */
bool scopes_parse(struct scopes *scopes, struct bytes list, struct err *err) {
    if (is_quoted_list(list))
        return err_set(err, ERR_INVALID,
                       "a comma inside quotes: remove the quotes if this is a list, or add a comma "
                       "after them if it is one path");
    for (unsigned number = 1; (list = bytes_trim(list)).len && !is_comment(list); number++) {
        struct bytes written;
        if (!take_scope(&list, &written, err) || !take_separator(&list, err) ||
            (written.len && !add_scope(scopes, written, err)))
            return err_wrap(err, "scope %u", number);
    }
    return true;
}

static bool in_bucket(const struct scope *scope, struct bytes bucket) {
    return scope->bucket.len == 0 || bytes_equal(scope->bucket, bucket);
}

static bool hold(const struct scopes *scopes, struct bytes bucket, struct bytes path, bool exact) {
    for (size_t i = 0; i < scopes->count; i++) {
        const struct scope *scope = &scopes->items[i];
        struct bytes rest = path;
        if (!in_bucket(scope, bucket) || !bytes_strip(&rest, scope->prefix))
            continue;
        if (scope->prefix.len == 0 || (rest.len ? rest.ptr[0] == '/' : exact))
            return true;
    }
    return false;
}

bool scopes_hold_key(const struct scopes *scopes, struct bytes bucket, struct bytes key) {
    return hold(scopes, bucket, key, true);
}

bool scopes_hold_prefix(const struct scopes *scopes, struct bytes bucket, struct bytes prefix) {
    return hold(scopes, bucket, prefix, false);
}

bool scopes_touch_bucket(const struct scopes *scopes, struct bytes bucket) {
    for (size_t i = 0; i < scopes->count; i++)
        if (in_bucket(&scopes->items[i], bucket))
            return true;
    return false;
}
