/* Recursive descent. Each rule is told whether an odd number of NOTs stands over it, and builds its
 * own negation if so. */
#include "lake/where/where.h"

#include "lake/where/parser.h"

static struct where_node *new_node(struct parser *p, struct where_node fields) {
    struct where_node *node = parser_allocate(p, sizeof *node);
    if (node)
        *node = fields;
    return node;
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
        if (parser_accept(p, operators[i].spelling))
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

static struct where_node *parse_between(struct parser *p, size_t column, bool negated) {
    struct where_node *low =
        comparison(p, column, ORDER_GREATER | ORDER_EQUAL, parse_literal(p), negated);
    if (!low || !parser_require(p, "AND", "the AND of BETWEEN"))
        return NULL;
    low->next = comparison(p, column, ORDER_LESS | ORDER_EQUAL, parse_literal(p), negated);
    return low->next ? junction(p, WHERE_AND, low, negated) : NULL;
}

static struct where_node *parse_like(struct parser *p, size_t column, bool negated) {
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

static struct where_node *parse_is(struct parser *p, size_t column, bool negated) {
    negated ^= parser_accept(p, "NOT");
    if (!parser_require(p, "NULL", "NULL or NOT NULL"))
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
static struct where_node *parse_bare_column(struct parser *p, size_t column, bool negated) {
    static const struct literal truth = {
        .kind = LITERAL_BOOLEAN, .is_boolean = true, .boolean = true};
    if (p->token.kind != TOKEN_END && !token_is(p->token, ")") && !token_is(p->token, "AND") &&
        !token_is(p->token, "OR"))
        return parser_expected(p, "=, !=, <, <=, >, >=, IN, BETWEEN, IS or LIKE");
    return comparison(p, column, ORDER_EQUAL, &truth, negated);
}

static struct where_node *parse_test(struct parser *p, bool negated) {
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

/* Logic */

static struct where_node *parse_junction(struct parser *p, enum where_op op, bool negated);

static struct where_node *parse_factor(struct parser *p, bool negated) {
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
static struct where_node *parse_junction(struct parser *p, enum where_op op, bool negated) {
    struct where_node *first = NULL, **last = &first;
    do {
        *last = op == WHERE_OR ? parse_junction(p, WHERE_AND, negated) : parse_factor(p, negated);
        if (!*last)
            return NULL;
        last = &(*last)->next;
    } while (parser_accept(p, op == WHERE_OR ? "OR" : "AND"));
    return junction(p, op, first, negated);
}

static const struct where *parse_filter(struct parser *p) {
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
    struct parser parser = {.source = text, .token = token_at(text, 0), .arena = arena, .err = err};
    return parse_filter(&parser);
}
