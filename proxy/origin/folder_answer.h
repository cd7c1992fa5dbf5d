/* What S3 would answer if a folder were its storage. These functions block. */
#pragma once

#include "proxy/origin/folder_root.h"
#include "proxy/origin/origin.h"

struct folder_answer {
    struct reply reply;
    struct text document; /* The body, unless it is part of a file. */
    int fd;               /* -1 without a file. */
    struct stat opened;
    struct range unread; /* Of the file. */
};

/* A refusal, such as 404, is an answer too; false means that none could be made. */
bool folder_answer(const struct folder_root *root, const struct origin_request *request,
                   struct arena *arena, struct folder_answer *answer, struct err *err);

/* Appends up to `most` more bytes of the file. Fails if the file is being changed in place. */
bool folder_answer_read(struct folder_answer *answer, uint64_t most, struct text *out,
                        struct err *err);
