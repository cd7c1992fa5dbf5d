#include "base/params.h"

#include "base/arena_array.h"
#include "base/encode.h"

static bool append(struct params *params, struct arena *arena, struct param param) {
    return param.name.ptr && param.value.ptr && arena_push(arena, params, param);
}

bool params_add(struct params *params, struct arena *arena, struct bytes name, struct bytes value) {
    struct param copy = {.name = arena_bytes(arena, name), .value = arena_bytes(arena, value)};
    return append(params, arena, copy);
}

void params_add_all(struct params *to, struct arena *arena, const struct params *from) {
    for (size_t i = 0; i < from->count; i++)
        params_add(to, arena, from->items[i].name, from->items[i].value);
}

const struct param *params_find(const struct params *params, const char *name) {
    struct bytes wanted = bytes_str(name);
    for (size_t i = 0; i < params->count; i++)
        if (bytes_equal(params->items[i].name, wanted))
            return &params->items[i];
    return NULL;
}

static struct bytes decode(struct arena *arena, struct bytes encoded, bool plus_is_space) {
    uint8_t *copy = (uint8_t *)arena_string(arena, encoded);
    if (!copy)
        return (struct bytes){0};
    size_t len = percent_decode(copy, encoded, plus_is_space);
    copy[len] = '\0';
    return bytes_of(copy, len);
}

bool params_parse_query(struct params *params, struct arena *arena, struct bytes query,
                        bool plus_is_space) {
    while (query.len) {
        struct bytes value = bytes_split(&query, '&');
        if (value.len == 0)
            continue;
        struct bytes name = bytes_split(&value, '=');
        struct param param = {
            .name = decode(arena, name, plus_is_space),
            .value = decode(arena, value, plus_is_space),
            .had_plus = plus_is_space && bytes_find(value, BYTES("+")) != BYTES_NOT_FOUND,
        };
        if (!append(params, arena, param))
            return false;
    }
    return true;
}
