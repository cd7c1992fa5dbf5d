#include "proxy/query/hint.h"

#include <stdio.h>

#include "base/escape.h"
#include "proxy/query/answer.h"

static bool plus_was_a_trap(const struct params *params, const struct key_tally *tally) {
    for (size_t i = 0; i < params->count; i++) {
        const struct param *param = &params->items[i];
        if (!param->had_plus || !bytes_is(param->name, "key"))
            continue;
        size_t key = selector_find_key(tally->selector, param->value);
        if (key != NOT_A_KEY && !tally->is_found[key])
            return true;
    }
    return false;
}

static bool has_any_of(struct bytes text, const char *characters) {
    for (; text.len > 0 && *characters; characters++)
        if (memchr(text.ptr, *characters, text.len))
            return true;
    return false;
}

static bool is_form(struct bytes line) {
    static const char *const starts[] = {"key=", "keys=", "keys[", "keys%5B", "prefix=", "--"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (bytes_starts_with(line, bytes_str(starts[i])))
            return true;
    return false;
}

/* What a body that was read as a key on each line may have been meant as. */
static const char *mistake_in_lines(const struct selector *selector) {
    enum { LONGEST_USUAL_KEY = 100 };
    struct bytes line = bytes_trim(selector->first_key);
    if (has_any_of(bytes_head(line, 1), "{["))
        return "for JSON, send {\"keys\":[...]} with Content-Type: application/json";
    if (is_form(line))
        return "the body looks like a form: send one key a line, as curl --data-binary does";
    /* A key of several fields has commas of its own, and a colon before the first. */
    struct bytes rest = line, before_colon = bytes_split(&rest, ':');
    if (has_any_of(before_colon, ",;\t|\""))
        return "the body looks like CSV: send only the keys, one a line and without quotes";
    if (selector->keys.count == 1 && line.len > LONGEST_USUAL_KEY)
        return "the body is one line: curl -d drops line ends, and --data-binary keeps them";
    return NULL;
}

static const char *stray_spaces(const struct selector *selector) {
    for (size_t i = 0; i < selector->keys.count; i++)
        if (bytes_trim(selector->keys.items[i]).len < selector->keys.items[i].len)
            return "spaces before or after a key count as part of it";
    return NULL;
}

void keys_hint(const struct question *question, const struct key_tally *tally,
               const struct names *key_fields, struct key_hint *hint) {
    const struct selector *selector = tally->selector;
    if (plus_was_a_trap(question->params, tally)) {
        hint->cause = "a key with a bare + found nothing: + means a space, so write it as %2B";
        return;
    }
    if (tally->found > 0 || selector->keys.count == 0 || selector->ranges.count > 0)
        return;
    if (question->has_body && !question->body_is_json)
        hint->cause = mistake_in_lines(selector);
    if (!hint->cause)
        hint->cause = stray_spaces(selector);
    hint->key_fields = key_fields;
    /* One who writes a key in a URL has it before their eyes. */
    if (question->has_body || hint->cause || key_fields)
        hint->first_key = &selector->first_key;
}

struct hint_text hint_to_text(const struct key_hint *hint) {
    struct hint_text result = {""};
    struct text text = {0};
    if (hint->first_key)
        text_printf(&text, "the first key was read as %s", quoted(*hint->first_key).text);
    if (hint->cause)
        text_printf(&text, "%s%s", text.len ? "; " : "", hint->cause);
    for (size_t i = 0; hint->key_fields && i < hint->key_fields->count; i++) {
        if (i == 0)
            text_printf(&text, "%sthis table's keys have the form ", text.len ? "; " : "");
        text_printf(&text, "%s%.*s:%zu", i ? "," : "", BYTES_ARG(hint->key_fields->items[i]),
                    i + 1);
    }
    if (text.len > 0)
        snprintf(result.text, sizeof result.text, "%.*s", BYTES_ARG(text_bytes(&text)));
    text_free(&text);
    return result;
}
