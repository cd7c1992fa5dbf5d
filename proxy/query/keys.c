#include "proxy/query/keys.h"

#include <jansson.h>

#include "base/encode.h"
#include "base/escape.h"
#include "base/saved_text.h"
#include "base/units.h"

/* Work, in bytes of inflating, that is about equal to reading and sorting one byte of keys. */
enum { WORK_PER_BYTE = 4 };

#define TOO_MANY_KEYS "over the limit of %s keys in one request: send them in several"

static const struct spelling {
    struct bytes name;
    enum { AS_KEY, AS_PREFIX, AS_FROM, AS_TO } role;
    bool is_base64;
} spellings[] = {
#define NAME(literal)                                                                              \
    { (const uint8_t *)(literal), sizeof(literal) - 1 }
    {NAME("key"), AS_KEY, false},       {NAME("key64"), AS_KEY, true},
    {NAME("prefix"), AS_PREFIX, false}, {NAME("prefix64"), AS_PREFIX, true},
    {NAME("from"), AS_FROM, false},     {NAME("to"), AS_TO, false},
#undef NAME
};

static const struct spelling *spelling_of(const struct param *param) {
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (bytes_equal(param->name, spellings[i].name))
            return &spellings[i];
    return NULL;
}

bool selector_is_asked(const struct params *params) {
    for (size_t i = 0; i < params->count; i++)
        if (spelling_of(&params->items[i]))
            return true;
    return false;
}

bool keys_are_in(const struct params *params) {
    return selector_is_asked(params) || params_find(params, "lookup");
}

static bool check_size(struct bytes key, struct err *err) {
    return key.len <= MAX_KEY_SIZE ||
           err_set(err, ERR_LIMIT, "the key %s is over the limit of %s bytes for one key",
                   quoted(key).text, human_count(MAX_KEY_SIZE).text);
}

static bool add_within_limits(struct selector *selector, struct bytes key, bool is_prefix,
                              struct err *err) {
    if (selector->keys.count + selector->ranges.count >= MAX_KEYS)
        return err_set(err, ERR_LIMIT, TOO_MANY_KEYS, human_count(MAX_KEYS).text);
    return check_size(key, err) && (is_prefix ? selector_add_prefix(selector, key, err)
                                              : selector_add_key(selector, key, err));
}

static bool decode_base64(struct selector *selector, const struct param *param, struct bytes *value,
                          struct err *err) {
    struct text decoded = {0};
    bool is_base64 = text_base64_decode(&decoded, param->value);
    *value = arena_bytes(&selector->arena, text_bytes(&decoded));
    bool ok = text_ok(&decoded, err) && arena_ok(&selector->arena, err);
    text_free(&decoded);
    return ok && (is_base64 || err_set(err, ERR_INVALID,
                                       "%.*s=%s is not base64url: use only A-Z a-z 0-9 - and _",
                                       BYTES_ARG(param->name), quoted(param->value).text));
}

static bool set_bound(const struct param **bound, const struct param *param, struct err *err) {
    if (*bound)
        return err_set(err, ERR_INVALID, "%.*s is given twice, but a request has one key range",
                       BYTES_ARG(param->name));
    *bound = param;
    return check_size(param->value, err);
}

static bool add_range(struct selector *selector, const struct param *from, const struct param *to,
                      struct err *err) {
    struct key_range range = {.endless = !to};
    if (from)
        range.from = from->value;
    if (to)
        range.to = to->value;
    return selector_add_range(selector, range, err);
}

static bool add_params(struct selector *selector, const struct params *params, struct err *err) {
    const struct param *from = NULL, *to = NULL;
    for (size_t i = 0; i < params->count; i++) {
        const struct param *param = &params->items[i];
        const struct spelling *spelling = spelling_of(param);
        struct bytes value = param->value;
        if (!spelling)
            continue;
        bool ok;
        if (spelling->role == AS_FROM || spelling->role == AS_TO)
            ok = set_bound(spelling->role == AS_FROM ? &from : &to, param, err);
        else
            ok = (!spelling->is_base64 || decode_base64(selector, param, &value, err)) &&
                 add_within_limits(selector, value, spelling->role == AS_PREFIX, err);
        if (!ok)
            return false;
    }
    return (!from && !to) || add_range(selector, from, to, err);
}

static bool add_lines(struct selector *selector, struct bytes text, struct err *err) {
    for (struct bytes line; saved_text_line(&text, &line);)
        if (bytes_trim(line).len > 0 && !add_within_limits(selector, line, false, err))
            return false;
    return true;
}

#define JSON_SHAPE "send {\"keys\":[\"a\",\"b\"],\"prefixes\":[\"c\"]}"

static bool add_json_list(struct selector *selector, const char *name, const json_t *list,
                          struct err *err) {
    bool is_prefix = strcmp(name, "prefixes") == 0;
    if (!is_prefix && strcmp(name, "keys") != 0)
        return err_set(err, ERR_INVALID, "the JSON body has the unknown member %s: " JSON_SHAPE,
                       quoted(bytes_str(name)).text);
    if (!json_is_array(list) && !json_is_null(list))
        return err_set(err, ERR_INVALID, "%s in the JSON body is no array: " JSON_SHAPE, name);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        if (!json_is_string(item))
            return err_set(err, ERR_INVALID, "%s[%zu] in the JSON body is no string: " JSON_SHAPE,
                           name, i);
        struct bytes key = arena_bytes(&selector->arena,
                                       bytes_of(json_string_value(item), json_string_length(item)));
        if (!arena_ok(&selector->arena, err) || !add_within_limits(selector, key, is_prefix, err))
            return false;
    }
    return true;
}

static bool add_json_members(struct selector *selector, struct bytes text, struct err *err) {
    json_error_t error;
    json_t *root = json_loadb(text.ptr ? (const char *)text.ptr : "", text.len,
                              JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
    if (!root && json_error_code(&error) == json_error_out_of_memory)
        return err_no_memory(err);
    if (!root)
        return err_set(err, ERR_INVALID, "the body is not JSON at byte %d, %s: " JSON_SHAPE,
                       error.position, quoted(bytes_str(error.text)).text);
    bool ok = json_is_object(root) ||
              err_set(err, ERR_INVALID, "the JSON body is no object: " JSON_SHAPE);
    for (void *at = json_object_iter(root); ok && at; at = json_object_iter_next(root, at))
        ok = add_json_list(selector, json_object_iter_key(at), json_object_iter_value(at), err);
    json_decref(root);
    return ok;
}

/* Counts commas and opening brackets outside strings, which bounds the number of values. */
static void count_json(struct bytes text, size_t *commas, size_t *containers) {
    bool in_string = false;
    *commas = *containers = 0;
    for (size_t i = 0; i < text.len; i++) {
        uint8_t c = text.ptr[i];
        if (in_string && c == '\\')
            i++;
        else if (c == '"')
            in_string = !in_string;
        else if (!in_string && c == ',')
            ++*commas;
        else if (!in_string && (c == '[' || c == '{'))
            ++*containers;
    }
}

/* Jansson's tree is many times the size of its text, so it is bounded and paid for beforehand. */
static bool add_json(struct selector *selector, struct bytes text, struct err *err) {
    enum { MAX_CONTAINERS = 64, BYTES_PER_VALUE = 96 };
    size_t commas, containers;
    count_json(text, &commas, &containers);
    if (containers > MAX_CONTAINERS)
        return err_set(err, ERR_INVALID, "the JSON body has nested values: " JSON_SHAPE);
    if (commas > MAX_KEYS)
        return err_set(err, ERR_LIMIT, TOO_MANY_KEYS, human_count(MAX_KEYS).text);
    uint64_t tree_size = text.len + commas * BYTES_PER_VALUE;
    if (!budget_take(selector->arena.budget, tree_size))
        return err_over_budget(err);
    bool ok = add_json_members(selector, text, err);
    budget_give(selector->arena.budget, tree_size);
    return ok;
}

static bool add_body(struct selector *selector, const struct question *question, struct err *err) {
    struct text converted = {.budget = selector->arena.budget};
    struct bytes text;
    bool ok = saved_text_decode(question->body, &converted, &text, err);
    if (ok && converted.len > 0) {
        text = arena_bytes(&selector->arena, text);
        ok = arena_ok(&selector->arena, err);
    }
    text_free(&converted);
    return ok && (question->body_is_json ? add_json(selector, text, err)
                                         : add_lines(selector, text, err));
}

bool selector_from_question(struct selector *selector, struct store *store,
                            const struct question *question, struct err *err) {
    if (question->body.len > MAX_BODY_SIZE)
        return err_body_too_large(err);
    if (!store_allow_work(store, WORK_PER_BYTE * question->body.len, err) ||
        !add_params(selector, question->params, err) ||
        (question->has_body && !add_body(selector, question, err)))
        return false;
    selector_seal(selector);
    return true;
}
