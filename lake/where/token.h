/* Splits the text of a filter into tokens. */
#pragma once

#include "base/arena.h"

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

/* The first token at or after `offset`. */
struct token token_at(struct bytes source, size_t offset);

/* Whether it is this symbol, or this word in any letter case. */
bool token_is(struct token token, const char *spelling);

/* A copy of its text without the outer quotes, and with doubled ones made single.
 * When memory runs out its `ptr` is NULL. */
struct bytes token_content(struct token token, struct arena *arena);
