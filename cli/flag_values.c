/* The parsers that cli/command.h offers for flags' values. */
#include <limits.h>

#include "base/escape.h"
#include "base/units.h"
#include "cli/command.h"

bool flag_switch(void *field, const char *text, struct err *err) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (bytes_is_nocase(bytes_trim(bytes_str(text)), words[i])) {
            *(bool *)field = i % 2;
            return true;
        }
    }
    return err_set(err, ERR_INVALID, "%s is neither true nor false", quoted(bytes_str(text)).text);
}

bool flag_string(void *field, const char *text, struct err *err) {
    (void)err;
    *(const char **)field = text;
    return true;
}

bool flag_strings(void *field, const char *text, struct err *err) {
    struct strings *strings = field;
    return array_push(strings, text) || err_no_memory(err);
}

bool flag_size(void *field, const char *text, struct err *err) {
    return parse_size(bytes_str(text), field, err);
}

bool flag_duration(void *field, const char *text, struct err *err) {
    return parse_duration(bytes_str(text), field, err);
}

bool flag_count(void *field, const char *text, struct err *err) {
    return parse_count(bytes_str(text), field, err);
}

bool flag_unsigned(void *field, const char *text, struct err *err) {
    uint64_t count;
    if (!parse_count(bytes_str(text), &count, err))
        return false;
    if (count > INT_MAX)
        return err_set(err, ERR_INVALID, "%s is too large", text);
    *(unsigned *)field = (unsigned)count;
    return true;
}

bool flag_positive(void *field, const char *text, struct err *err) {
    return flag_unsigned(field, text, err) &&
           (*(unsigned *)field > 0 || err_set(err, ERR_INVALID, "must be at least 1"));
}
