#include "proxy/auth/clients.h"

#include "base/escape.h"
#include "proxy/auth/aws_ini.h"
#include "proxy/auth/scopes.h"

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
