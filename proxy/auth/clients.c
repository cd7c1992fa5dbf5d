#include "proxy/auth/clients.h"

#include <ctype.h>

#include "base/escape.h"
#include "proxy/auth/aws_ini.h"
#include "proxy/http/address.h"

/* A part of the store that a client may touch: a bucket, or a folder or an object in one. */
struct scope {
    struct bytes bucket; /* Empty for every bucket. */
    struct bytes prefix; /* Empty for all of it. No slash at the end. */
};

struct scopes {
    ARRAY_OF(struct scope);
};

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

/* Adds those of a list such as `lake/trips, s3://logs/, "lake/a,b"  # why`. They borrow `list`.
 * Errors count scopes rather than quote them: a secret on a stray indented line ends up here. */
static bool scopes_parse(struct scopes *scopes, struct bytes list, struct err *err) {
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

static bool scopes_hold_key(const struct scopes *scopes, struct bytes bucket, struct bytes key) {
    return hold(scopes, bucket, key, true);
}

/* Whether they hold every key that starts with `prefix`. */
static bool scopes_hold_prefix(const struct scopes *scopes, struct bytes bucket,
                               struct bytes prefix) {
    return hold(scopes, bucket, prefix, false);
}

static bool scopes_touch_bucket(const struct scopes *scopes, struct bytes bucket) {
    for (size_t i = 0; i < scopes->count; i++)
        if (in_bucket(&scopes->items[i], bucket))
            return true;
    return false;
}

struct client {
    const char *name;
    unsigned line;
    const char *key_id, *secret, *token;
    bool has_scopes; /* Even an empty list, which is how to suspend a client. */
    struct scopes allow, write;
};

static void finish_clients(struct shared *shared) {
    struct clients *clients = CONTAINER_OF(shared, struct clients, shared);
    for (size_t i = 0; i < clients->count; i++) {
        array_free(&clients->items[i].allow);
        array_free(&clients->items[i].write);
    }
    map_free(&clients->by_key_id);
    arena_free(&clients->arena);
}

static bool set_once(const char **field, const struct setting *setting, struct arena *arena,
                     struct err *err) {
    if (*field)
        return err_set(err, ERR_INVALID, "%s: a client has one %s",
                       setting->continued ? "remove the indentation" : "remove this repeat",
                       setting->name);
    struct bytes value = aws_ini_bare_value(bytes_str(setting->value));
    if (value.len == 0)
        return err_set(err, ERR_INVALID, "%s is empty", setting->name);
    *field = arena_string(arena, value);
    return arena_ok(arena, err);
}

static bool add_scopes(struct client *client, struct scopes *scopes, const char *list,
                       struct arena *arena, struct err *err) {
    client->has_scopes = true;
    struct bytes kept = arena_bytes(arena, bytes_str(list));
    return arena_ok(arena, err) && scopes_parse(scopes, kept, err);
}

/* One file may serve AWS tools as well, so their usual settings pass. Any other is refused,
 * because a rule that is silently ignored grants what its author meant to deny. */
static bool is_for_aws_tools(struct bytes name) {
    return bytes_is(name, "region") || bytes_is(name, "output") || bytes_is(name, "endpoint_url") ||
           bytes_is(name, "aws_account_id") || bytes_is(name, "ca_bundle") || bytes_is(name, "s3");
}

static bool apply(struct client *client, const struct setting *setting, struct arena *arena,
                  struct err *err) {
    struct bytes name = bytes_str(setting->name);
    if (bytes_is(name, "aws_access_key_id"))
        return set_once(&client->key_id, setting, arena, err);
    if (bytes_is(name, "aws_secret_access_key"))
        return set_once(&client->secret, setting, arena, err);
    if (bytes_is(name, "aws_session_token"))
        return set_once(&client->token, setting, arena, err);
    if (bytes_is(name, "allow"))
        return add_scopes(client, &client->allow, setting->value, arena, err);
    if (bytes_is(name, "write"))
        return add_scopes(client, &client->write, setting->value, arena, err);
    return is_for_aws_tools(name) ||
           err_set(err, ERR_INVALID,
                   "unknown setting: a client has aws_access_key_id, aws_secret_access_key, allow "
                   "and optionally write");
}

static const char *missing_setting(const struct client *client) {
    if (!client->key_id)
        return "aws_access_key_id";
    if (!client->secret)
        return "aws_secret_access_key";
    return client->has_scopes ? NULL : "allow = bucket/prefix (or * for everything)";
}

/* What can stand in an Authorization header. */
static bool is_key_id(const char *id) {
    while (*id > ' ' && *id <= '~' && *id != ',')
        id++;
    return *id == '\0';
}

static bool admit(struct clients *clients, struct client *client, struct map *by_name,
                  struct err *err) {
    struct quoted name = quoted(bytes_str(client->name));
    const struct client *other = map_get(by_name, bytes_str(client->name));
    if (other)
        return err_set(err, ERR_INVALID, "client %s is on line %u too: rename one", name.text,
                       other->line);
    const char *missing = missing_setting(client);
    if (missing)
        return err_set(err, ERR_INVALID, "client %s needs %s", name.text, missing);
    if (!is_key_id(client->key_id))
        return err_set(err, ERR_INVALID,
                       "the access key id of %s must be ASCII, without commas or blanks",
                       name.text);
    if ((other = clients_find(clients, bytes_str(client->key_id))))
        return err_set(err, ERR_INVALID,
                       "client %s has the access key id of the one on line %u: give each its own",
                       name.text, other->line);
    return (map_put(by_name, bytes_str(client->name), client) &&
            map_put(&clients->by_key_id, bytes_str(client->key_id), client)) ||
           err_no_memory(err);
}

static bool admit_all(struct clients *clients, const char *path, struct err *err) {
    if (clients->count == 0)
        return err_set(err, ERR_INVALID,
                       "%s has no clients: add a [name] section with aws_access_key_id, "
                       "aws_secret_access_key and allow",
                       path);
    struct map by_name = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < clients->count; i++)
        ok = admit(clients, &clients->items[i], &by_name, err) ||
             err_wrap(err, "%s line %u", path, clients->items[i].line);
    map_free(&by_name);
    return ok;
}

static bool read_setting(struct clients *clients, const struct setting *setting, struct err *err) {
    if (!*setting->section)
        return err_set(err, ERR_INVALID, "put a [name] line for the client above its settings");
    if (clients->count == 0 || clients->items[clients->count - 1].line != setting->section_line)
        clients->items[clients->count++] = (struct client){
            .name = arena_string(&clients->arena, bytes_str(setting->section)),
            .line = setting->section_line,
        };
    return arena_ok(&clients->arena, err) &&
           apply(&clients->items[clients->count - 1], setting, &clients->arena, err);
}

static bool read_clients(struct clients *clients, const struct aws_ini *ini, const char *path,
                         struct err *err) {
    size_t sections = 1;
    for (size_t i = 1; i < ini->count; i++)
        sections += ini->items[i].section_line != ini->items[i - 1].section_line;
    clients->items = arena_alloc(&clients->arena, sections, sizeof *clients->items);
    if (!clients->items)
        return err_no_memory(err);
    for (size_t i = 0; i < ini->count; i++)
        if (!read_setting(clients, &ini->items[i], err))
            return err_wrap(err, "%s line %u", path, ini->items[i].line);
    return admit_all(clients, path, err);
}

struct clients *clients_load(const char *path, struct err *err) {
    struct clients *clients =
        shared_new(sizeof *clients, sizeof *clients, NULL, finish_clients, err);
    if (!clients)
        return NULL;
    struct aws_ini ini = {0};
    if (!aws_ini_load(&ini, path, err) || !read_clients(clients, &ini, path, err)) {
        shared_release(&clients->shared);
        clients = NULL;
    }
    aws_ini_free(&ini);
    return clients;
}

const struct client *clients_find(const struct clients *clients, struct bytes key_id) {
    return map_get(&clients->by_key_id, key_id);
}

const char *client_name(const struct client *client) {
    return client ? client->name : NULL;
}

const char *client_secret(const struct client *client) {
    return client->secret;
}

const char *client_token(const struct client *client) {
    return client->token;
}

static bool refuse_dots(const char *bucket, const char *key, struct err *err) {
    if (!has_dot_segment(bytes_str(bucket)) && !has_dot_segment(bytes_str(key)))
        return true;
    return err_set(err, ERR_DENIED, "%s has a . or .. segment: write the path in full",
                   quoted(bytes_str(key)).text);
}

static bool out_of_scope(const struct client *client, const char *verb, const char *bucket,
                         const char *key, const char *remedy, struct err *err) {
    return err_set(err, ERR_DENIED, "client %s may not %s %s in bucket %s: %s",
                   quoted(bytes_str(client->name)).text, verb, quoted(bytes_str(key)).text,
                   quoted(bytes_str(bucket)).text, remedy);
}

bool client_may_read(const struct client *client, const char *bucket, const char *key,
                     struct err *err) {
    if (!client)
        return true;
    if (!scopes_hold_key(&client->allow, bytes_str(bucket), bytes_str(key)))
        return out_of_scope(client, "read", bucket, key, "add it to allow in the clients file",
                            err);
    return refuse_dots(bucket, key, err);
}

bool client_may_write(const struct client *client, const char *bucket, const char *key,
                      struct err *err) {
    if (!client)
        return true;
    if (!scopes_hold_key(&client->write, bytes_str(bucket), bytes_str(key)))
        return out_of_scope(client, "write", bucket, key, "add it to write in the clients file",
                            err);
    return refuse_dots(bucket, key, err);
}

bool client_may_write_within(const struct client *client, const char *bucket, struct err *err) {
    return !client || scopes_touch_bucket(&client->write, bytes_str(bucket)) ||
           client_may_write(client, bucket, "", err);
}

bool client_may_write_around(const struct client *client, const char *bucket, struct bytes path) {
    if (!client)
        return true;
    for (size_t i = 0; i < client->write.count; i++)
        if (in_bucket(&client->write.items[i], bytes_str(bucket)) &&
            bytes_starts_with(client->write.items[i].prefix, path))
            return true;
    return scopes_hold_key(&client->write, bytes_str(bucket), path);
}

bool client_may_list(const struct client *client, const char *bucket, const char *prefix,
                     struct err *err) {
    if (!client)
        return true;
    if (scopes_hold_prefix(&client->allow, bytes_str(bucket), bytes_str(prefix)))
        return refuse_dots(bucket, prefix, err);
    bool lacks_slash = scopes_hold_key(&client->allow, bytes_str(bucket), bytes_str(prefix));
    return out_of_scope(
        client, "list", bucket, prefix,
        lacks_slash ? "end the prefix with a slash" : "add it to allow in the clients file", err);
}

bool client_sees_bucket(const struct client *client, const char *bucket) {
    return !client || scopes_touch_bucket(&client->allow, bytes_str(bucket)) ||
           scopes_touch_bucket(&client->write, bytes_str(bucket));
}
