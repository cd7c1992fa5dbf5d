/* A place in a filter's text, and the smallest things that can be taken from there: keywords,
 * constants and columns. grammar.c puts them together. What fails sets `err`. */
#pragma once

#include "base/array.h"
#include "lake/where/literal.h"
#include "lake/where/token.h"

struct parser {
    struct bytes source;
    struct token token; /* The next one. */
    unsigned depth;
    struct {
        ARRAY_OF(struct bytes);
    } columns;
    struct arena *arena; /* Holds all that is parsed. */
    struct err *err;
};

void parser_advance(struct parser *p);
size_t parser_position(const struct parser *p); /* Of the next token, in characters from 1. */
void *parser_allocate(struct parser *p, size_t size);

/* Both take the next token if it is this symbol or word. Only the second fails otherwise. */
bool parser_accept(struct parser *p, const char *spelling);
bool parser_require(struct parser *p, const char *spelling, const char *what);

/* Blames the next token. Returns NULL, for the caller to return. */
void *parser_expected(struct parser *p, const char *what);

bool parser_sees_literal(const struct parser *p, enum literal_kind *kind);
const struct literal *parse_literal(struct parser *p);
bool parse_column(struct parser *p, size_t *column); /* Gives an index into `columns`. */
