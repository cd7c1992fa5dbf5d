/* Recursive descent. Each rule is told whether an odd number of NOTs stands over it, and builds its
 * own negation if so. */
#include "seek/where/where.h"

#include "base/array.h"
#include "base/escape.h"
#include "seek/where/token.h"

struct parser {
    struct bytes source;
    struct token token; /* The next one. */
    unsigned depth;
    struct {
        ARRAY_OF(struct bytes);
    } columns;
    struct arena *arena;
    struct err *err;
};

static void advance(struct parser *p) {
    p->token = token_at(p->source, p->token.offset + p->token.text.len);
}

static struct token peek(const struct parser *p) {
    return token_at(p->source, p->token.offset + p->token.text.len);
}

static bool accept(struct parser *p, const char *spelling) {
    if (!token_is(p->token, spelling))
        return false;
    advance(p);
    return true;
}

/* In characters, from 1. */
static size_t position(const struct parser *p) {
    size_t count = 1;
    for (size_t i = 0; i < p->token.offset; i++)
        count += (p->source.ptr[i] & 0xc0) != 0x80;
    return count;
}

/* Blames the next token. Returns NULL, for the caller to return. */
static void *expected(struct parser *p, const char *what) {
    if (p->token.kind == TOKEN_UNCLOSED)
        err_record(p->err, ERR_INVALID, "where: the quote at position %zu is never closed",
                   position(p));
    else
        err_record(p->err, ERR_INVALID, "where: expected %s at position %zu, but found %s", what,
                   position(p),
                   p->token.kind == TOKEN_END ? "the end" : quoted(p->token.text).text);
    return NULL;
}

static bool require(struct parser *p, const char *spelling, const char *what) {
    if (accept(p, spelling))
        return true;
    expected(p, what);
    return false;
}

static void *allocate(struct parser *p, size_t size) {
    void *memory = arena_alloc(p->arena, 1, size);
    return arena_ok(p->arena, p->err) ? memory : NULL;
}

static struct where_node *new_node(struct parser *p, struct where_node fields) {
    struct where_node *node = allocate(p, sizeof *node);
    if (node)
        *node = fields;
    return node;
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

static bool literal_ahead(const struct parser *p, enum literal_kind *kind) {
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

static const struct literal *parse_literal(struct parser *p) {
    enum literal_kind kind;
    if (!literal_ahead(p, &kind))
        return expected(p, "a constant (text goes in 'single quotes')");
    const struct typed_literal *typed = typed_literal_ahead(p);
    if (typed)
        advance(p);
    struct bytes text = token_content(p->token, p->arena);
    struct literal *literal = allocate(p, sizeof *literal);
    if (!literal)
        return NULL;
    if (!literal_init(literal, kind, text))
        return expected(p, typed ? typed->example
                                 : "a number of at most 80 digits (text and dates go in quotes)");
    advance(p);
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
    return arena_ok(p->arena, p->err) && (array_push(&p->columns, copy) || err_no_memory(p->err));
}

static bool read_name(struct parser *p, struct text *name) {
    for (;;) {
        bool bare = p->token.kind == TOKEN_WORD && (name->len > 0 || !is_reserved(p->token));
        if (!bare && p->token.kind != TOKEN_QUOTED_NAME) {
            expected(p, "a column");
            return false;
        }
        text_put(name, token_content(p->token, p->arena));
        advance(p);
        if (!accept(p, "."))
            return text_ok(name, p->err);
        text_putc(name, '.');
    }
}

static bool parse_column(struct parser *p, size_t *column) {
    struct text name = {0};
    bool ok = read_name(p, &name) && intern_column(p, text_bytes(&name), column);
    text_free(&name);
    return ok;
}

/* Tests */

/* The orders that the next operator accepts, or none if it is not one. */
static unsigned accept_operator(struct parser *p) {
    static const struct {
        const char *spelling;
        unsigned accepts;
    } operators[] = {
        {"=", ORDER_EQUAL},
        {"==", ORDER_EQUAL},
        {"!=", ORDER_LESS | ORDER_GREATER},
        {"<>", ORDER_LESS | ORDER_GREATER},
        {"<", ORDER_LESS},
        {"<=", ORDER_LESS | ORDER_EQUAL},
        {">", ORDER_GREATER},
        {">=", ORDER_GREATER | ORDER_EQUAL},
    };
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (accept(p, operators[i].spelling))
            return operators[i].accepts;
    return ORDER_NONE;
}

/* Passes on the failure of a NULL `literal`. */
static struct where_node *comparison(struct parser *p, size_t column, unsigned accepts,
                                     const struct literal *literal, bool negated) {
    if (!literal)
        return NULL;
    return new_node(p, (struct where_node){.op = WHERE_COMPARE,
                                           .column = column,
                                           .accepts = negated ? accepts ^ ORDER_ANY : accepts,
                                           .literal = literal});
}

/* De Morgan's laws. */
static struct where_node *junction(struct parser *p, enum where_op op, struct where_node *first,
                                   bool negated) {
    if (!first->next)
        return first;
    if (negated)
        op = op == WHERE_AND ? WHERE_OR : WHERE_AND;
    return new_node(p, (struct where_node){.op = op, .first = first});
}

static struct where_node *parse_in(struct parser *p, size_t column, bool negated) {
    if (!require(p, "(", "a list in parentheses"))
        return NULL;
    struct where_node *first = NULL, **last = &first;
    do {
        *last = comparison(p, column, ORDER_EQUAL, parse_literal(p), negated);
        if (!*last)
            return NULL;
        last = &(*last)->next;
    } while (accept(p, ","));
    return require(p, ")", "a comma or )") ? junction(p, WHERE_OR, first, negated) : NULL;
}

static struct where_node *parse_between(struct parser *p, size_t column, bool negated) {
    struct where_node *low =
        comparison(p, column, ORDER_GREATER | ORDER_EQUAL, parse_literal(p), negated);
    if (!low || !require(p, "AND", "the AND of BETWEEN"))
        return NULL;
    low->next = comparison(p, column, ORDER_LESS | ORDER_EQUAL, parse_literal(p), negated);
    return low->next ? junction(p, WHERE_AND, low, negated) : NULL;
}

static struct where_node *parse_like(struct parser *p, size_t column, bool negated) {
    if (p->token.kind != TOKEN_STRING)
        return expected(p, "a pattern such as 'abc%'");
    struct bytes pattern = token_content(p->token, p->arena);
    advance(p);
    int escape = LIKE_NO_ESCAPE;
    if (accept(p, "ESCAPE")) {
        if (p->token.kind != TOKEN_STRING || p->token.text.len != sizeof "'c'" - 1)
            return expected(p, "one ASCII character in quotes");
        escape = p->token.text.ptr[1];
        advance(p);
    }
    struct like *like = allocate(p, sizeof *like);
    if (!like)
        return NULL;
    like_compile(like, pattern, escape, p->arena); /* The arena remembers a failure. */
    return new_node(p, (struct where_node){
                           .op = WHERE_LIKE, .column = column, .negated = negated, .like = like});
}

static struct where_node *parse_is(struct parser *p, size_t column, bool negated) {
    negated ^= accept(p, "NOT");
    if (!require(p, "NULL", "NULL or NOT NULL"))
        return NULL;
    return new_node(p,
                    (struct where_node){.op = WHERE_IS_NULL, .column = column, .negated = negated});
}

/* `10 < fare` */
static struct where_node *parse_mirrored_test(struct parser *p, bool negated) {
    const struct literal *literal = parse_literal(p);
    if (!literal)
        return NULL;
    unsigned accepts = accept_operator(p);
    if (accepts == ORDER_NONE)
        return expected(p, "a comparison with a column");
    if (!(accepts & ORDER_LESS) != !(accepts & ORDER_GREATER))
        accepts ^= ORDER_LESS | ORDER_GREATER;
    enum literal_kind kind;
    size_t column;
    if (literal_ahead(p, &kind))
        return expected(p, "a column, which takes no single quotes,");
    return parse_column(p, &column) ? comparison(p, column, accepts, literal, negated) : NULL;
}

/* A column alone asks whether it is true. */
static struct where_node *parse_bare_column(struct parser *p, size_t column, bool negated) {
    static const struct literal truth = {
        .kind = LITERAL_BOOLEAN, .is_boolean = true, .boolean = true};
    if (p->token.kind != TOKEN_END && !token_is(p->token, ")") && !token_is(p->token, "AND") &&
        !token_is(p->token, "OR"))
        return expected(p, "=, !=, <, <=, >, >=, IN, BETWEEN, IS or LIKE");
    return comparison(p, column, ORDER_EQUAL, &truth, negated);
}

static struct where_node *parse_test(struct parser *p, bool negated) {
    enum literal_kind kind;
    if (literal_ahead(p, &kind))
        return parse_mirrored_test(p, negated);
    size_t column;
    if (!parse_column(p, &column))
        return NULL;
    unsigned accepts = accept_operator(p);
    if (accepts != ORDER_NONE)
        return comparison(p, column, accepts, parse_literal(p), negated);
    if (accept(p, "IS"))
        return parse_is(p, column, negated);
    bool has_not = accept(p, "NOT");
    if (accept(p, "IN"))
        return parse_in(p, column, negated != has_not);
    if (accept(p, "BETWEEN"))
        return parse_between(p, column, negated != has_not);
    if (accept(p, "LIKE"))
        return parse_like(p, column, negated != has_not);
    return has_not ? expected(p, "IN, BETWEEN or LIKE") : parse_bare_column(p, column, negated);
}

/* Logic */

static struct where_node *parse_junction(struct parser *p, enum where_op op, bool negated);

static struct where_node *parse_factor(struct parser *p, bool negated) {
    bool is_not = token_is(p->token, "NOT");
    if (!is_not && !token_is(p->token, "("))
        return parse_test(p, negated);
    if (p->depth == WHERE_MAX_DEPTH) {
        err_record(p->err, ERR_LIMIT,
                   "where: parentheses and NOT nest more than %d deep at position %zu",
                   WHERE_MAX_DEPTH, position(p));
        return NULL;
    }
    advance(p);
    p->depth++;
    struct where_node *node =
        is_not ? parse_factor(p, !negated) : parse_junction(p, WHERE_OR, negated);
    p->depth--;
    return node && (is_not || require(p, ")", "AND, OR or )")) ? node : NULL;
}

/* A chain is one node however long it is, so the tree is no deeper than the text. */
static struct where_node *parse_junction(struct parser *p, enum where_op op, bool negated) {
    struct where_node *first = NULL, **last = &first;
    do {
        *last = op == WHERE_OR ? parse_junction(p, WHERE_AND, negated) : parse_factor(p, negated);
        if (!*last)
            return NULL;
        last = &(*last)->next;
    } while (accept(p, op == WHERE_OR ? "OR" : "AND"));
    return junction(p, op, first, negated);
}

static const struct where *parse_filter(struct parser *p) {
    const struct where_node *root = parse_junction(p, WHERE_OR, false);
    if (!root)
        return NULL;
    if (p->token.kind != TOKEN_END)
        return expected(p, "AND, OR or the end");
    struct bytes *columns = allocate(p, p->columns.count * sizeof *columns);
    struct where *filter = allocate(p, sizeof *filter);
    if (!columns || !filter)
        return NULL;
    for (size_t i = 0; i < p->columns.count; i++)
        columns[i] = p->columns.items[i];
    *filter = (struct where){root, columns, p->columns.count};
    return filter;
}

const struct where *where_parse(struct bytes text, struct arena *arena, struct err *err) {
    struct parser parser = {.source = text, .token = token_at(text, 0), .arena = arena, .err = err};
    const struct where *filter = parse_filter(&parser);
    array_free(&parser.columns);
    return filter;
}
