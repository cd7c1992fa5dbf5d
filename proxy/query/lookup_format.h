/* A running lookup, and the formats that turn it into a body. Internal to seek/lookup*.c. */
#pragma once

#include "seek/hfile/seek.h"
#include "seek/hfile/writer.h"

struct lookup {
    struct answer answer;
    struct store *store;
    const struct question *question;
    const struct lookup_format *format;
    struct selector selector;
    struct hfile_window window;
    struct seek *seek;

    bool *found; /* For each exact key. */
    size_t found_count;
    bool has_ended;

    const struct avro_schema *schema; /* jsonl */
    struct hfile_writer *writer;      /* hfile, */
    struct text *out;                 /* and where it writes during a step. */
};

struct lookup_format {
    const char *name;
    const char *content_type;
    enum seek_order order;
    bool sees_records;                            /* Otherwise it cannot know which keys exist. */
    bool (*begin)(struct lookup *, struct err *); /* May be NULL. */
    /* Appends one record, one block or the end. */
    enum step (*advance)(struct lookup *, struct text *out, struct err *);
};

/* The format that the parameters ask for. */
const struct lookup_format *lookup_format_of(const struct params *params, struct err *err);
