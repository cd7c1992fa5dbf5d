/* INI files as AWS tools read them: credentials, config and our clients file. */
#pragma once

#include "base/arena.h"
#include "base/array.h"

struct setting {
    const char *section; /* "" before the first. */
    const char *name;    /* In lower case. */
    const char *value;   /* Trimmed, but with its quotes and any comment that follows it. */
    bool continued;      /* The line is indented under `name`, and all of it is the value. */
    unsigned line;
    unsigned section_line;
};

/* In file order, a setting for each line that has a value. Start it zeroed. */
struct aws_ini {
    ARRAY_OF(struct setting);
    struct arena arena;
};

/* An error names the file and the line but never quotes it, since it may hold a secret. */
bool aws_ini_load(struct aws_ini *ini, const char *path, struct err *err);
void aws_ini_free(struct aws_ini *ini);

/* A value without the quotes around it or a comment, which starts with a blank and # or ;. */
struct bytes aws_ini_bare_value(struct bytes value);
