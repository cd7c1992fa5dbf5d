/* Parses a filter by recursive descent: tokens, then constants and columns, then the rules. */
#include "lake/where/where.h"

#include "base/arena_array.h"
#include "base/escape.h"

/* Tokens */

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,        /* A keyword or a name. */
    TOKEN_QUOTED_NAME, /* In double quotes or backticks. */
    TOKEN_STRING,
    TOKEN_NUMBER, /* Starts like one; it may still be malformed. */
    TOKEN_SYMBOL, /* An operator, or any other character. */
    TOKEN_UNCLOSED,
};

struct token {
    enum token_kind kind;
    struct bytes text; /* As written, with its quotes. */
    size_t offset;
};

static bool is_digit(uint8_t c) {
    return c >= '0' && c <= '9';
}

static bool is_word_part(uint8_t c) {
    uint8_t lower = c | 0x20;
    return (lower >= 'a' && lower <= 'z') || is_digit(c) || c == '_' || c >= 0x80;
}

static uint8_t byte_at(struct bytes text, size_t index) {
    return index < text.len ? text.ptr[index] : 0;
}

static size_t word_size(struct bytes text) {
    size_t size = 0;
    while (is_word_part(byte_at(text, size)))
        size++;
    return size;
}

/* 0 if `text` does not start like a number. Letters are taken too, so that 12abc is one error. */
static size_t number_size(struct bytes text) {
    size_t size = text.ptr[0] == '-' || text.ptr[0] == '+';
    if (!is_digit(byte_at(text, size + (byte_at(text, size) == '.'))))
        return 0;
    for (;; size++) {
        uint8_t c = byte_at(text, size);
        bool exponent_sign = (c == '-' || c == '+') && (text.ptr[size - 1] | 0x20) == 'e';
        if (!is_word_part(c) && c != '.' && !exponent_sign)
            return size;
    }
}

/* 0 if the quote is never closed. */
static size_t quoted_size(struct bytes text) {
    for (size_t i = 1; i < text.len; i++)
        if (text.ptr[i] == text.ptr[0] && byte_at(text, ++i) != text.ptr[0])
            return i;
    return 0;
}

static size_t symbol_size(struct bytes text) {
    static const char *const pairs[] = {"<=", ">=", "<>", "!=", "==", "&&", "||"};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (bytes_starts_with(text, bytes_str(pairs[i])))
            return 2;
    return 1;
}

static enum token_kind classify(struct bytes text, size_t *size) {
    uint8_t first = text.ptr[0];
    if (first == '\'' || first == '"' || first == '`') {
        *size = quoted_size(text);
        if (*size > 0)
            return first == '\'' ? TOKEN_STRING : TOKEN_QUOTED_NAME;
        *size = text.len;
        return TOKEN_UNCLOSED;
    }
    *size = number_size(text);
    if (*size > 0)
        return TOKEN_NUMBER;
    *size = word_size(text);
    if (*size > 0)
        return TOKEN_WORD;
    *size = symbol_size(text);
    return TOKEN_SYMBOL;
}

/* The first token at or after `offset`. */
static struct token token_at(struct bytes source, size_t offset) {
    struct bytes rest = bytes_trim_start(bytes_skip(source, offset));
    if (rest.len == 0)
        return (struct token){.kind = TOKEN_END, .offset = source.len};
    size_t size;
    enum token_kind kind = classify(rest, &size);
    return (struct token){kind, bytes_head(rest, size), (size_t)(rest.ptr - source.ptr)};
}

/* Whether it is this symbol, or this word in any letter case. */
static bool token_is(struct token token, const char *spelling) {
    return (token.kind == TOKEN_WORD || token.kind == TOKEN_SYMBOL) &&
           bytes_is_nocase(token.text, spelling);
}

/* A copy without the outer quotes, and with doubled ones made single. Its `ptr` is NULL when memory
 * runs out. */
static struct bytes token_content(struct token token, struct arena *arena) {
    if (token.kind != TOKEN_STRING && token.kind != TOKEN_QUOTED_NAME)
        return arena_bytes(arena, token.text);
    uint8_t *content = arena_alloc(arena, token.text.len, 1);
    size_t len = 0;
    for (size_t i = 1; content && i + 1 < token.text.len; i++) {
        content[len++] = token.text.ptr[i];
        i += token.text.ptr[i] == token.text.ptr[0];
    }
    return bytes_of(content, len);
}

/* Moving through the text. Whatever fails sets `err`. */

struct where_parser {
    struct bytes source;
    struct token token; /* The next one. */
    unsigned depth;
    struct {
        ARRAY_OF(struct bytes);
    } columns;
    struct arena *arena; /* Holds all that is parsed. */
    struct err *err;
};

static void parser_advance(struct where_parser *p) {
    p->token = token_at(p->source, p->token.offset + p->token.text.len);
}

static struct token peek(const struct where_parser *p) {
    return token_at(p->source, p->token.offset + p->token.text.len);
}

/* Takes the next token if it is this symbol or word. */
static bool parser_accept(struct where_parser *p, const char *spelling) {
    if (!token_is(p->token, spelling))
        return false;
    parser_advance(p);
    return true;
}

/* Of the next token, in characters from 1. */
static size_t parser_position(const struct where_parser *p) {
    size_t count = 1;
    for (size_t i = 0; i < p->token.offset; i++)
        count += (p->source.ptr[i] & 0xc0) != 0x80;
    return count;
}

/* Blames the next token. Returns NULL, for the caller to return. */
static void *parser_expected(struct where_parser *p, const char *what) {
    if (p->token.kind == TOKEN_UNCLOSED)
        err_record(p->err, ERR_INVALID, "where: the quote at position %zu is never closed",
                   parser_position(p));
    else
        err_record(p->err, ERR_INVALID, "where: expected %s at position %zu, but found %s", what,
                   parser_position(p),
                   p->token.kind == TOKEN_END ? "the end" : quoted(p->token.text).text);
    return NULL;
}

static bool parser_require(struct where_parser *p, const char *spelling, const char *what) {
    if (parser_accept(p, spelling))
        return true;
    parser_expected(p, what);
    return false;
}

static void *parser_allocate(struct where_parser *p, size_t size) {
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
static const struct typed_literal *typed_literal_ahead(const struct where_parser *p) {
    for (size_t i = 0; i < COUNT_OF(typed_literals); i++)
        if (token_is(p->token, typed_literals[i].keyword) && peek(p).kind == TOKEN_STRING)
            return &typed_literals[i];
    return NULL;
}

static bool parser_sees_literal(const struct where_parser *p, enum literal_kind *kind) {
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

static const struct literal *parse_literal(struct where_parser *p) {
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

static bool intern_column(struct where_parser *p, struct bytes name, size_t *column) {
    for (*column = 0; *column < p->columns.count; ++*column)
        if (bytes_equal(p->columns.items[*column], name))
            return true;
    struct bytes copy = arena_bytes(p->arena, name);
    return (copy.ptr && arena_push(p->arena, &p->columns, copy)) || arena_ok(p->arena, p->err);
}

static bool read_name(struct where_parser *p, struct text *name) {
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

/* Gives an index into `columns`. */
static bool parse_column(struct where_parser *p, size_t *column) {
    struct text name = {0};
    bool ok = read_name(p, &name) && intern_column(p, text_bytes(&name), column);
    text_free(&name);
    return ok;
}

/* The rules. Each is told whether an odd number of NOTs stands over it, and builds its own negation
 * if so. */

static struct where_node *new_node(struct where_parser *p, struct where_node fields) {
    struct where_node *node = parser_allocate(p, sizeof *node);
    if (node)
        *node = fields;
    return node;
}

/* The orders that the next operator accepts, or none if it is not one. */
static unsigned accept_operator(struct where_parser *p) {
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
        if (parser_accept(p, operators[i].spelling))
            return operators[i].accepts;
    return ORDER_NONE;
}

/* Passes on the failure of a NULL `literal`. */
static struct where_node *comparison(struct where_parser *p, size_t column, unsigned accepts,
                                     const struct literal *literal, bool negated) {
    if (!literal)
        return NULL;
    return new_node(p, (struct where_node){.op = WHERE_COMPARE,
                                           .column = column,
                                           .accepts = negated ? accepts ^ ORDER_ANY : accepts,
                                           .literal = literal});
}

/* De Morgan's laws. */
static struct where_node *junction(struct where_parser *p, enum where_op op,
                                   struct where_node *first, bool negated) {
    if (!first->next)
        return first;
    if (negated)
        op = op == WHERE_AND ? WHERE_OR : WHERE_AND;
    return new_node(p, (struct where_node){.op = op, .first = first});
}

static struct where_node *parse_in(struct where_parser *p, size_t column, bool negated) {
    if (!parser_require(p, "(", "a list in parentheses"))
        return NULL;
    struct where_node *first = NULL, **last = &first;
    do {
        *last = comparison(p, column, ORDER_EQUAL, parse_literal(p), negated);
        if (!*last)
            return NULL;
        last = &(*last)->next;
    } while (parser_accept(p, ","));
    return parser_require(p, ")", "a comma or )") ? junction(p, WHERE_OR, first, negated) : NULL;
}

static struct where_node *parse_between(struct where_parser *p, size_t column, bool negated) {
    struct where_node *low =
        comparison(p, column, ORDER_GREATER | ORDER_EQUAL, parse_literal(p), negated);
    if (!low || !parser_require(p, "AND", "the AND of BETWEEN"))
        return NULL;
    low->next = comparison(p, column, ORDER_LESS | ORDER_EQUAL, parse_literal(p), negated);
    return low->next ? junction(p, WHERE_AND, low, negated) : NULL;
}

static struct where_node *parse_like(struct where_parser *p, size_t column, bool negated) {
    if (p->token.kind != TOKEN_STRING)
        return parser_expected(p, "a pattern such as 'abc%'");
    struct bytes pattern = token_content(p->token, p->arena);
    parser_advance(p);
    int escape = LIKE_NO_ESCAPE;
    if (parser_accept(p, "ESCAPE")) {
        if (p->token.kind != TOKEN_STRING || p->token.text.len != sizeof "'c'" - 1)
            return parser_expected(p, "one ASCII character in quotes");
        escape = p->token.text.ptr[1];
        parser_advance(p);
    }
    struct like *like = parser_allocate(p, sizeof *like);
    if (!like)
        return NULL;
    like_compile(like, pattern, escape, p->arena); /* The arena remembers a failure. */
    return new_node(p, (struct where_node){
                           .op = WHERE_LIKE, .column = column, .negated = negated, .like = like});
}

static struct where_node *parse_is(struct where_parser *p, size_t column, bool negated) {
    negated ^= parser_accept(p, "NOT");
    if (!parser_require(p, "NULL", "NULL or NOT NULL"))
        return NULL;
    return new_node(p,
                    (struct where_node){.op = WHERE_IS_NULL, .column = column, .negated = negated});
}

/* `10 < fare` */
static struct where_node *parse_mirrored_test(struct where_parser *p, bool negated) {
    const struct literal *literal = parse_literal(p);
    if (!literal)
        return NULL;
    unsigned accepts = accept_operator(p);
    if (accepts == ORDER_NONE)
        return parser_expected(p, "a comparison with a column");
    if (!(accepts & ORDER_LESS) != !(accepts & ORDER_GREATER))
        accepts ^= ORDER_LESS | ORDER_GREATER;
    enum literal_kind kind;
    size_t column;
    if (parser_sees_literal(p, &kind))
        return parser_expected(p, "a column, which takes no single quotes,");
    return parse_column(p, &column) ? comparison(p, column, accepts, literal, negated) : NULL;
}

/* A column alone asks whether it is true. */
static struct where_node *parse_bare_column(struct where_parser *p, size_t column, bool negated) {
    static const struct literal truth = {
        .kind = LITERAL_BOOLEAN, .is_boolean = true, .boolean = true};
    if (p->token.kind != TOKEN_END && !token_is(p->token, ")") && !token_is(p->token, "AND") &&
        !token_is(p->token, "OR"))
        return parser_expected(p, "=, !=, <, <=, >, >=, IN, BETWEEN, IS or LIKE");
    return comparison(p, column, ORDER_EQUAL, &truth, negated);
}

static struct where_node *parse_test(struct where_parser *p, bool negated) {
    enum literal_kind kind;
    if (parser_sees_literal(p, &kind))
        return parse_mirrored_test(p, negated);
    size_t column;
    if (!parse_column(p, &column))
        return NULL;
    unsigned accepts = accept_operator(p);
    if (accepts != ORDER_NONE)
        return comparison(p, column, accepts, parse_literal(p), negated);
    if (parser_accept(p, "IS"))
        return parse_is(p, column, negated);
    bool has_not = parser_accept(p, "NOT");
    if (parser_accept(p, "IN"))
        return parse_in(p, column, negated != has_not);
    if (parser_accept(p, "BETWEEN"))
        return parse_between(p, column, negated != has_not);
    if (parser_accept(p, "LIKE"))
        return parse_like(p, column, negated != has_not);
    return has_not ? parser_expected(p, "IN, BETWEEN or LIKE")
                   : parse_bare_column(p, column, negated);
}

static struct where_node *parse_junction(struct where_parser *p, enum where_op op, bool negated);

static struct where_node *parse_factor(struct where_parser *p, bool negated) {
    bool is_not = token_is(p->token, "NOT");
    if (!is_not && !token_is(p->token, "("))
        return parse_test(p, negated);
    if (p->depth == WHERE_MAX_DEPTH) {
        err_record(p->err, ERR_LIMIT,
                   "where: parentheses and NOT nest more than %d deep at position %zu",
                   WHERE_MAX_DEPTH, parser_position(p));
        return NULL;
    }
    parser_advance(p);
    p->depth++;
    struct where_node *node =
        is_not ? parse_factor(p, !negated) : parse_junction(p, WHERE_OR, negated);
    p->depth--;
    return node && (is_not || parser_require(p, ")", "AND, OR or )")) ? node : NULL;
}

/* A chain is one node however long it is, so the tree is no deeper than the text. */
static struct where_node *parse_junction(struct where_parser *p, enum where_op op, bool negated) {
    struct where_node *first = NULL, **last = &first;
    do {
        *last = op == WHERE_OR ? parse_junction(p, WHERE_AND, negated) : parse_factor(p, negated);
        if (!*last)
            return NULL;
        last = &(*last)->next;
    } while (parser_accept(p, op == WHERE_OR ? "OR" : "AND"));
    return junction(p, op, first, negated);
}

static const struct where *parse_filter(struct where_parser *p) {
    const struct where_node *root = parse_junction(p, WHERE_OR, false);
    if (!root)
        return NULL;
    if (p->token.kind != TOKEN_END)
        return parser_expected(p, "AND, OR or the end");
    struct where *filter = parser_allocate(p, sizeof *filter);
    if (filter)
        *filter = (struct where){root, p->columns.items, p->columns.count};
    return filter;
}

const struct where *where_parse(struct bytes text, struct arena *arena, struct err *err) {
    struct where_parser parser = {
        .source = text, .token = token_at(text, 0), .arena = arena, .err = err};
    return parse_filter(&parser);
}
