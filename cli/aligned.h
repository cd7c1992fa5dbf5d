/* Shows JSON Lines as aligned columns, for people at a terminal. */
#pragma once

#include "proxy/query/answer.h"

/* Wraps an answer whose steps are whole lines, each an object, or whose body is one line. The
 * first object's names are the heading. An object that starts with an array gives a row for each
 * item of its arrays. Takes over `lines`, on failure too; NULL gives NULL. */
struct answer *aligned_answer(struct answer *lines, struct err *err);
