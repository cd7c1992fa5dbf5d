#include "tests/fuzz/support/fuzz.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include <jansson.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct budget budget = {.limit = FUZZ_MEMORY};
struct arena scratch = {.budget = &budget};

static const char *seed_folder;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    json_object_seed(1);
    setenv("CMOCKA_TEST_ABORT", "1", true); /* The unit tests' helpers run outside any test. */
    seed_folder = getenv("KEYHOLE_FUZZ_SEEDS");
    if (seed_folder)
        fuzz_seeds();
    arena_free(&scratch);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_one(bytes_of(data, size));
    arena_free(&scratch);
    require(budget.used == 0);
    return 0;
}

void seed(struct bytes input) {
    static unsigned count;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/seed-%u", seed_folder, count++);
    FILE *file = fopen(path, "wb");
    require(file);
    require(fwrite(input.ptr, 1, input.len, file) == input.len);
    require(fclose(file) == 0);
}

void seed_text(struct text *input) {
    require(!input->failed);
    seed(text_bytes(input));
    text_free(input);
}

struct bytes take_part(struct bytes *input) {
    struct bytes part = bytes_head(*input, bytes_find(*input, BYTES(PART)));
    *input = bytes_skip(*input, part.len + strlen(PART));
    uint8_t *copy = arena_alloc(&scratch, part.len, 1);
    require(copy);
    return bytes_of(part.len ? memcpy(copy, part.ptr, part.len) : copy, part.len);
}

const char *take_string(struct bytes *input) {
    const char *string = arena_string(&scratch, take_part(input));
    require(string);
    return string;
}

/* On standard output, since a run closes standard error against the parsers' warnings. */
void property_failed(const char *file, int line, const char *property) {
    printf("%s:%d: this does not hold: %s\n", file, line, property);
    fflush(stdout);
    abort();
}

bool outcome(bool ok, struct err *err) {
    require(ok == (err->kind == ERR_NONE));
    require(ok || err->msg[0]);
    err_clear(err);
    return ok;
}

void require_json(struct bytes text) {
    json_error_t error;
    json_t *value = json_loadb(text.len ? (const char *)text.ptr : "", text.len,
                               JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &error);
    /* A NUL in a member's name is sound JSON that Jansson cannot hold. */
    if (!value && json_error_code(&error) != json_error_null_byte_in_key) {
        printf("%s in %.*s\n", error.text, BYTES_ARG(bytes_head(text, 2000)));
        property_failed(__FILE__, __LINE__, "the output is JSON");
    }
    json_decref(value);
}

void require_json_lines(struct bytes text) {
    require(text.len == 0 || bytes_ends_with(text, BYTES("\n")));
    while (text.len)
        require_json(bytes_split(&text, '\n'));
}
