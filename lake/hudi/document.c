#include "lake/hudi/document.h"

#include "base/escape.h"
#include "seek/avro/container.h"

/* Jansson allocates by itself, so the budget is charged an estimate. */
enum { TREE_BYTES_PER_TEXT_BYTE = 6 };

static bool parse_json(struct document *document, struct bytes json, struct err *err) {
    uint64_t cost = (uint64_t)json.len * TREE_BYTES_PER_TEXT_BYTE;
    if (!budget_take(document->budget, cost))
        return err_over_budget(err);
    document->charged = cost;
    json_error_t problem;
    document->root = json_loadb((const char *)json.ptr, json.len, JSON_ALLOW_NUL, &problem);
    if (document->root)
        return true;
    if (json_error_code(&problem) == json_error_out_of_memory)
        return err_no_memory(err);
    return err_set(err, ERR_CORRUPT, "it is neither Avro nor JSON: %s",
                   quoted(bytes_str(problem.text)).text);
}

bool document_parse(struct document *document, struct bytes file, struct budget *budget,
                    struct err *err) {
    *document = (struct document){.budget = budget};
    if (!avro_is_container(file))
        return file.len == 0 || parse_json(document, file, err);
    struct text json = {.budget = budget};
    bool ok =
        avro_container_to_json(file, &json, err) && parse_json(document, text_bytes(&json), err);
    text_free(&json);
    return ok;
}

void document_free(struct document *document) {
    json_decref(document->root);
    budget_give(document->budget, document->charged);
    *document = (struct document){0};
}
