#include "seek/avro/schema.h"

#include <jansson.h>

#include "base/escape.h"
#include "base/map.h"
#include "base/shared_arena.h"
#include "base/units.h"

/* Jansson's tree is many times its text, and no budget pays for it. */
#define MAX_SCHEMA_SIZE (16 * MIB)

static const char *const kind_names[] = {
    [AVRO_NULL] = "null",   [AVRO_BOOLEAN] = "boolean", [AVRO_INT] = "int",
    [AVRO_LONG] = "long",   [AVRO_FLOAT] = "float",     [AVRO_DOUBLE] = "double",
    [AVRO_BYTES] = "bytes", [AVRO_STRING] = "string",   [AVRO_FIXED] = "fixed",
    [AVRO_ENUM] = "enum",   [AVRO_RECORD] = "record",   [AVRO_ARRAY] = "array",
    [AVRO_MAP] = "map",
};

struct compiler {
    struct arena *arena;
    struct map named; /* Full name to type. */
    struct text scratch;
    unsigned depth;
    struct err *err;
};

static const struct avro_type *compile(struct compiler *c, const json_t *json, struct bytes space);

static bool refuse(struct compiler *c, const char *why) {
    return err_set(c->err, ERR_CORRUPT, "the Avro schema is invalid: %s", why);
}

static struct bytes string_of(const json_t *json) {
    return bytes_of(json_string_value(json), json_string_length(json));
}

static struct bytes attribute(const json_t *object, const char *name) {
    return string_of(json_object_get(object, name));
}

static bool find_kind(struct bytes name, enum avro_kind *kind) {
    for (size_t i = 0; i < COUNT_OF(kind_names); i++)
        if (bytes_is(name, kind_names[i])) {
            *kind = (enum avro_kind)i;
            return true;
        }
    *kind = AVRO_RECORD;
    return bytes_is(name, "error");
}

/* Valid until the scratch text is used again. */
static struct bytes full_name(struct compiler *c, struct bytes name, struct bytes space) {
    c->scratch.len = 0;
    if (space.len && bytes_find(name, BYTES(".")) == BYTES_NOT_FOUND) {
        text_put(&c->scratch, space);
        text_putc(&c->scratch, '.');
    }
    text_put(&c->scratch, name);
    return text_bytes(&c->scratch);
}

static const struct avro_type *find_named(struct compiler *c, struct bytes name,
                                          struct bytes space) {
    const struct avro_type *type = map_get(&c->named, full_name(c, name, space));
    if (!type)
        type = map_get(&c->named, name);
    if (!type && text_ok(&c->scratch, c->err))
        err_record(c->err, ERR_CORRUPT, "the Avro schema uses the undefined type %s",
                   quoted(name).text);
    return type;
}

/* Registers a named type, and sets `*space` to the namespace of what it encloses. */
static bool define(struct compiler *c, struct avro_type *type, const json_t *json,
                   struct bytes *space) {
    struct bytes name = attribute(json, "name");
    if (name.len == 0)
        return refuse(c, "a record, enum or fixed has no name");
    if (json_is_string(json_object_get(json, "namespace")))
        *space = attribute(json, "namespace");
    struct bytes full = arena_bytes(c->arena, full_name(c, name, *space));
    if (!arena_ok(c->arena, c->err) || !text_ok(&c->scratch, c->err))
        return false;
    size_t dot = bytes_find_last(full, BYTES("."));
    *space = bytes_head(full, dot == BYTES_NOT_FOUND ? 0 : dot);
    type->name = bytes_skip(full, dot == BYTES_NOT_FOUND ? 0 : dot + 1);
    return map_put(&c->named, full, type) || err_no_memory(c->err);
}

static struct avro_member *add_members(struct compiler *c, struct avro_type *type,
                                       const json_t *list) {
    if (!json_is_array(list)) {
        refuse(c, "a record has no fields, or an enum no symbols");
        return NULL;
    }
    type->count = json_array_size(list);
    struct avro_member *members = arena_alloc(c->arena, type->count, sizeof *members);
    type->members = members;
    return arena_ok(c->arena, c->err) ? members : NULL;
}

static bool name_member(struct compiler *c, struct avro_member *member, struct bytes name,
                        const char *before, const char *after) {
    if (name.len == 0)
        return refuse(c, "a field or symbol has no name");
    c->scratch.len = 0;
    text_puts(&c->scratch, before);
    text_json_string(&c->scratch, name);
    text_puts(&c->scratch, after);
    member->name = arena_bytes(c->arena, name);
    member->json = arena_bytes(c->arena, text_bytes(&c->scratch));
    return text_ok(&c->scratch, c->err) && arena_ok(c->arena, c->err);
}

static bool compile_record(struct compiler *c, struct avro_type *type, const json_t *json,
                           struct bytes space) {
    const json_t *list = json_object_get(json, "fields");
    struct avro_member *fields = define(c, type, json, &space) ? add_members(c, type, list) : NULL;
    for (size_t i = 0; fields && i < type->count; i++) {
        const json_t *field = json_array_get(list, i);
        if (!name_member(c, &fields[i], attribute(field, "name"), i ? "," : "", ":"))
            return false;
        fields[i].type = compile(c, json_object_get(field, "type"), space);
        if (!fields[i].type)
            return false;
    }
    return fields != NULL;
}

static bool compile_enum(struct compiler *c, struct avro_type *type, const json_t *json,
                         struct bytes space) {
    const json_t *list = json_object_get(json, "symbols");
    struct avro_member *symbols = define(c, type, json, &space) ? add_members(c, type, list) : NULL;
    for (size_t i = 0; symbols && i < type->count; i++)
        if (!name_member(c, &symbols[i], string_of(json_array_get(list, i)), "", ""))
            return false;
    return symbols != NULL;
}

static bool compile_union(struct compiler *c, struct avro_type *type, const json_t *list,
                          struct bytes space) {
    struct avro_member *branches = add_members(c, type, list);
    for (size_t i = 0; branches && i < type->count; i++) {
        branches[i].type = compile(c, json_array_get(list, i), space);
        if (!branches[i].type)
            return false;
        if (branches[i].type->kind == AVRO_UNION)
            return refuse(c, "a union holds another union");
    }
    return branches != NULL;
}

static bool compile_fixed(struct compiler *c, struct avro_type *type, const json_t *json,
                          struct bytes space) {
    const json_t *size = json_object_get(json, "size");
    if (!json_is_number(size) || json_number_value(size) < 0 || json_number_value(size) > INT32_MAX)
        return refuse(c, "a fixed has no usable size");
    type->count = (size_t)json_number_value(size);
    return define(c, type, json, &space);
}

static bool compile_parts(struct compiler *c, struct avro_type *type, const json_t *json,
                          struct bytes space) {
    switch (type->kind) {
    case AVRO_RECORD:
        return compile_record(c, type, json, space);
    case AVRO_ENUM:
        return compile_enum(c, type, json, space);
    case AVRO_UNION:
        return compile_union(c, type, json, space);
    case AVRO_FIXED:
        return compile_fixed(c, type, json, space);
    case AVRO_ARRAY:
    case AVRO_MAP:
        json = json_object_get(json, type->kind == AVRO_MAP ? "values" : "items");
        type->items = compile(c, json, space);
        return type->items != NULL;
    default:
        return true;
    }
}

static void note_logical_type(struct compiler *c, struct avro_type *type, const json_t *json) {
    struct bytes logical = attribute(json, "logicalType");
    double scale = json_number_value(json_object_get(json, "scale"));
    if (logical.len)
        type->logical = arena_bytes(c->arena, logical);
    type->scale = scale > 0 && scale <= INT16_MAX ? (int)scale : 0;
}

static const struct avro_type *compile(struct compiler *c, const json_t *json, struct bytes space) {
    while (json_is_object(json) && !json_is_string(json_object_get(json, "type")))
        json = json_object_get(json, "type");
    struct bytes name = json_is_object(json) ? attribute(json, "type") : string_of(json);
    enum avro_kind kind = AVRO_UNION;
    if (!json_is_array(json) &&
        (!find_kind(name, &kind) || (kind > AVRO_STRING && json_is_string(json))))
        return find_named(c, name, space);
    /* A union adds no level: it cannot hold another. */
    unsigned level = kind == AVRO_RECORD || kind == AVRO_ARRAY || kind == AVRO_MAP;
    if (c->depth + level > AVRO_MAX_DEPTH) {
        err_record(c->err, ERR_LIMIT, "the Avro schema nests more than %d deep", AVRO_MAX_DEPTH);
        return NULL;
    }
    struct avro_type *type = arena_alloc(c->arena, 1, sizeof *type);
    if (!type)
        return NULL;
    type->kind = kind;
    note_logical_type(c, type, json);
    c->depth += level;
    bool ok = compile_parts(c, type, json, space);
    c->depth -= level;
    return ok ? type : NULL;
}

static bool compile_text(struct avro_schema *schema, struct bytes text, struct err *err) {
    if (text.len > MAX_SCHEMA_SIZE)
        return err_set(err, ERR_LIMIT, "the Avro schema is over the limit of %s",
                       human_size(MAX_SCHEMA_SIZE).text);
    /* Integers are read as reals so that a huge default, which we ignore, is no error. */
    json_error_t problem;
    json_t *json = json_loadb(text.len ? (const char *)text.ptr : "", text.len,
                              JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &problem);
    if (!json && json_error_code(&problem) == json_error_out_of_memory)
        return err_no_memory(err);
    if (!json)
        return err_set(err, ERR_CORRUPT, "the Avro schema is not JSON: %s",
                       quoted(bytes_str(problem.text)).text);
    struct compiler compiler = {.arena = &schema->arena, .err = err};
    schema->root = compile(&compiler, json, BYTES(""));
    schema->text = arena_bytes(&schema->arena, text);
    map_free(&compiler.named);
    text_free(&compiler.scratch);
    json_decref(json);
    return arena_ok(&schema->arena, err) && schema->root;
}

static void finish_schema(struct shared *shared) {
    arena_free(&((struct avro_schema *)shared)->arena);
}

struct avro_schema *avro_schema_parse(struct bytes json, struct budget *budget, struct err *err) {
    struct avro_schema *schema =
        shared_new(sizeof *schema, sizeof *schema, budget, finish_schema, err);
    if (!schema)
        return NULL;
    schema->arena.budget = budget;
    if (!compile_text(schema, json, err)) {
        avro_schema_release(schema);
        return NULL;
    }
    shared_adopt_arena(&schema->shared, &schema->arena);
    const struct avro_member *key = avro_type_field(schema->root, BYTES("key"));
    schema->key_field = key && key->type->kind == AVRO_STRING ? key : NULL;
    return schema;
}

const struct avro_type *avro_type_without_null(const struct avro_type *type) {
    if (type->kind != AVRO_UNION || type->count != 2)
        return type;
    for (size_t i = 0; i < 2; i++)
        if (type->members[i].type->kind == AVRO_NULL)
            return type->members[1 - i].type;
    return type;
}
