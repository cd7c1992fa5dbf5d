#include "lake/where/parser.h"

#include "base/arena_array.h"
#include "base/escape.h"

void parser_advance(struct parser *p) {
    p->token = token_at(p->source, p->token.offset + p->token.text.len);
}

static struct token peek(const struct parser *p) {
    return token_at(p->source, p->token.offset + p->token.text.len);
}

bool parser_accept(struct parser *p, const char *spelling) {
    if (!token_is(p->token, spelling))
        return false;
    parser_advance(p);
    return true;
}

size_t parser_position(const struct parser *p) {
    size_t count = 1;
    for (size_t i = 0; i < p->token.offset; i++)
        count += (p->source.ptr[i] & 0xc0) != 0x80;
    return count;
}

void *parser_expected(struct parser *p, const char *what) {
    if (p->token.kind == TOKEN_UNCLOSED)
        err_record(p->err, ERR_INVALID, "where: the quote at position %zu is never closed",
                   parser_position(p));
    else
        err_record(p->err, ERR_INVALID, "where: expected %s at position %zu, but found %s", what,
                   parser_position(p),
                   p->token.kind == TOKEN_END ? "the end" : quoted(p->token.text).text);
    return NULL;
}

bool parser_require(struct parser *p, const char *spelling, const char *what) {
    if (parser_accept(p, spelling))
        return true;
    parser_expected(p, what);
    return false;
}

void *parser_allocate(struct parser *p, size_t size) {
    void *memory = arena_alloc(p->arena, 1, size);
    return arena_ok(p->arena, p->err) ? memory : NULL;
}

/* Constants */

static const struct typed_literal {
    const char *keyword;
    enum literal_kind kind;
    const char *example;
} typed_literals[] = {
    {"DATE", LITERAL_MOMENT, "a date such as '2024-01-15'"},
    {"TIMESTAMP", LITERAL_MOMENT, "a timestamp such as '2024-01-15 09:30:00'"},
    {"TIME", LITERAL_TIME, "a time such as '09:30:00'"},
};

/* These words are keywords only before a string: columns are often called date or timestamp. */
static const struct typed_literal *typed_literal_ahead(const struct parser *p) {
    for (size_t i = 0; i < COUNT_OF(typed_literals); i++)
        if (token_is(p->token, typed_literals[i].keyword) && peek(p).kind == TOKEN_STRING)
            return &typed_literals[i];
    return NULL;
}

bool parser_sees_literal(const struct parser *p, enum literal_kind *kind) {
    const struct typed_literal *typed = typed_literal_ahead(p);
    if (typed)
        *kind = typed->kind;
    else if (p->token.kind == TOKEN_STRING)
        *kind = LITERAL_STRING;
    else if (p->token.kind == TOKEN_NUMBER)
        *kind = LITERAL_NUMBER;
    else if (token_is(p->token, "TRUE") || token_is(p->token, "FALSE"))
        *kind = LITERAL_BOOLEAN;
    else if (token_is(p->token, "NULL"))
        *kind = LITERAL_NULL;
    else
        return false;
    return true;
}

const struct literal *parse_literal(struct parser *p) {
    enum literal_kind kind;
    if (!parser_sees_literal(p, &kind))
        return parser_expected(p, "a constant (text goes in 'single quotes')");
    const struct typed_literal *typed = typed_literal_ahead(p);
    if (typed)
        parser_advance(p);
    struct bytes text = token_content(p->token, p->arena);
    struct literal *literal = parser_allocate(p, sizeof *literal);
    if (!literal)
        return NULL;
    if (!literal_init(literal, kind, text))
        return parser_expected(
            p,
            typed ? typed->example : "a number of at most 80 digits (text and dates go in quotes)");
    parser_advance(p);
    return literal;
}

/* Columns */

static bool is_reserved(struct token token) {
    static const char *const words[] = {"AND", "OR", "NOT", "IN", "IS", "BETWEEN", "LIKE"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (token_is(token, words[i]))
            return true;
    return false;
}

static bool intern_column(struct parser *p, struct bytes name, size_t *column) {
    for (*column = 0; *column < p->columns.count; ++*column)
        if (bytes_equal(p->columns.items[*column], name))
            return true;
    struct bytes copy = arena_bytes(p->arena, name);
    return (copy.ptr && arena_push(p->arena, &p->columns, copy)) || arena_ok(p->arena, p->err);
}

static bool read_name(struct parser *p, struct text *name) {
    for (;;) {
        bool bare = p->token.kind == TOKEN_WORD && (name->len > 0 || !is_reserved(p->token));
        if (!bare && p->token.kind != TOKEN_QUOTED_NAME) {
            parser_expected(p, "a column");
            return false;
        }
        text_put(name, token_content(p->token, p->arena));
        parser_advance(p);
        if (!parser_accept(p, "."))
            return text_ok(name, p->err);
        text_putc(name, '.');
    }
}

bool parse_column(struct parser *p, size_t *column) {
    struct text name = {0};
    bool ok = read_name(p, &name) && intern_column(p, text_bytes(&name), column);
    text_free(&name);
    return ok;
}
