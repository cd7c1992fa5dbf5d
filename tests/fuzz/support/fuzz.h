/* What a fuzz target defines, and the helpers that all of them use. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

/* Each target defines these two. */
void fuzz_seeds(void); /* Calls seed() with sound inputs to start from. */
void fuzz_one(struct bytes input);

void seed(struct bytes input);
void seed_text(struct text *input); /* Frees it. */

/* An input may have several parts, with this between them. */
#define PART "\n==\n"

/* Takes the next part, as a copy in `scratch` that the sanitizer can see the end of. */
struct bytes take_part(struct bytes *input);
const char *take_string(struct bytes *input);

/* Emptied after each input. Its budget is small enough to keep a run quick. */
extern struct arena scratch;
#define FUZZ_MEMORY (16 * MIB)

/* A property that must hold whatever the input. */
#define require(property) ((property) ? (void)0 : property_failed(__FILE__, __LINE__, #property))
_Noreturn void property_failed(const char *file, int line, const char *property);

/* A call fails exactly when it sets an error. Returns `ok`, and clears the error. */
bool outcome(bool ok, struct err *err);

void require_json(struct bytes text);
void require_json_lines(struct bytes text);
