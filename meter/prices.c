#include "meter/prices.h"

#include <stdio.h>

#include "base/escape.h"
#include "base/saved_text.h"

#define PER_1000(get, list_or_write)                                                               \
    .get_per_1000 = (get), .list_per_1000 = (list_or_write), .put_per_1000 = (list_or_write)

/* US list prices. */
static const struct preset {
    const char *name;
    struct prices prices;
} presets[] = {
    {"s3-standard", {PER_1000(0.0004, 0.005)}},
    {"s3-cross-region", {PER_1000(0.0004, 0.005), .per_gb = 0.02}},
    {"s3-nat", {PER_1000(0.0004, 0.005), .per_gb = 0.045}},
    {"s3-internet", {PER_1000(0.0004, 0.005), .per_gb = 0.09}},
    {"s3-express",
     {PER_1000(0.00003, 0.00113), .per_gb = 0.0006, .upload_per_gb = 0.0032,
      .store = STORE_S3_EXPRESS}},
    {"gcs", {PER_1000(0.0004, 0.005), .store = STORE_GCS}},
    {"r2", {PER_1000(0.00036, 0.0045), .store = STORE_R2}},
};

static const struct price_setting {
    const char *name;
    size_t offset;
    bool required;
} settings[] = {
    {"get_per_1000", offsetof(struct prices, get_per_1000), true},
    {"list_per_1000", offsetof(struct prices, list_per_1000), true},
    {"per_gb", offsetof(struct prices, per_gb), true},
    {"put_per_1000", offsetof(struct prices, put_per_1000), false},
    {"client_per_gb", offsetof(struct prices, client_per_gb), false},
    {"upload_per_gb", offsetof(struct prices, upload_per_gb), false},
};

static const struct preset *find_preset(const char *name) {
    for (size_t i = 0; i < COUNT_OF(presets); i++)
        if (bytes_is_nocase(bytes_str(name), presets[i].name))
            return &presets[i];
    return NULL;
}

bool prices_is_preset(const char *name) {
    return find_preset(name) != NULL;
}

/* Drops what may surround a name or a number without changing it. */
static struct bytes undecorated(struct bytes text) {
    static const char *const decorations[] = {"\"", "'", "US$", "$", "USD", "usd", "\xc2\xa0"};
    for (size_t before = SIZE_MAX; text.len < before;) {
        before = text.len;
        text = bytes_trim(text);
        for (size_t i = 0; i < COUNT_OF(decorations); i++) {
            struct bytes decoration = bytes_str(decorations[i]);
            if (!bytes_strip(&text, decoration) && bytes_ends_with(text, decoration))
                text.len -= decoration.len;
        }
    }
    return text;
}

bool parse_dollars(struct bytes text, double *dollars, struct err *err) {
    struct bytes number = undecorated(text);
    char digits[64], *end;
    snprintf(digits, sizeof digits, "%.*s", BYTES_ARG(number));
    /* Only after a lone zero can a comma not be grouping thousands. */
    if (bytes_starts_with(number, BYTES("0,")))
        digits[1] = '.';
    *dollars = strtod(digits, &end);
    bool is_decimal = number.len > 0 && strspn(digits, "0123456789.eE+-") == number.len;
    return (is_decimal && *end == '\0' && *dollars >= 0 && *dollars <= 1e9) ||
           err_set(err, ERR_INVALID, "%s is not a price in dollars such as 0.09",
                   quoted(bytes_trim(text)).text);
}

static bool parse_setting(struct bytes line, struct prices *prices, bool *seen, struct err *err) {
    bool has_equals = bytes_find(line, BYTES("=")) != BYTES_NOT_FOUND;
    struct bytes name = undecorated(bytes_split(&line, has_equals ? '=' : ':'));
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (!bytes_is_nocase(name, settings[i].name))
            continue;
        if (seen[i])
            return err_set(err, ERR_INVALID, "%s is set twice: keep one", settings[i].name);
        seen[i] = true;
        prices->lacks_put &= settings[i].offset != offsetof(struct prices, put_per_1000);
        return parse_dollars(line, (double *)((char *)prices + settings[i].offset), err);
    }
    return err_set(err, ERR_INVALID,
                   "%s is not a price: write NAME = DOLLARS for get_per_1000, list_per_1000, "
                   "per_gb, put_per_1000, client_per_gb or upload_per_gb",
                   quoted(name).text);
}

static bool parse_lines(struct bytes rest, struct prices *prices, struct err *err) {
    bool seen[COUNT_OF(settings)] = {0};
    struct bytes line;
    for (unsigned number = 1; saved_text_line(&rest, &line); number++) {
        line = bytes_split(&line, '#');
        line = bytes_trim(bytes_split(&line, ';'));
        bool is_section = bytes_starts_with(line, BYTES("[")) && bytes_ends_with(line, BYTES("]"));
        if (undecorated(line).len > 0 && !is_section && !parse_setting(line, prices, seen, err))
            return err_wrap(err, "line %u", number);
    }
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (settings[i].required && !seen[i])
            return err_set(err, ERR_INVALID, "%s is missing: add it, as 0 if it is free",
                           settings[i].name);
    return true;
}

bool prices_parse(struct bytes saved, struct prices *prices, struct err *err) {
    struct text storage = {0};
    struct bytes text;
    *prices = (struct prices){.lacks_put = true};
    bool ok = saved_text_decode(saved, &storage, &text, err) && parse_lines(text, prices, err);
    text_free(&storage);
    return ok;
}

static bool no_such_prices(const char *name, struct err *err) {
    struct text names = {0};
    for (size_t i = 0; i < COUNT_OF(presets); i++)
        text_printf(&names, "%s%s", i ? ", " : "", presets[i].name);
    err_clear(err);
    err_record(err, ERR_INVALID, "%s is neither a prices file nor one of %s",
               quoted(bytes_str(name)).text, text_str(&names));
    text_free(&names);
    return false;
}

bool prices_load(const char *name_or_path, struct prices *prices, struct err *err) {
    const struct preset *preset = find_preset(name_or_path);
    if (preset) {
        *prices = preset->prices;
        return true;
    }
    struct text file = {0};
    bool ok = read_whole_file(name_or_path, MIB, &file, err) &&
              (prices_parse(text_bytes(&file), prices, err) || err_wrap(err, "%s", name_or_path));
    text_free(&file);
    return ok || (err->kind == ERR_NOT_FOUND && no_such_prices(name_or_path, err));
}

void prices_apply(const struct prices *prices, struct coalesce_rule *rule) {
    rule->usd_per_call = prices->get_per_1000 / 1000;
    rule->usd_per_byte = prices->per_gb / (double)GIB;
}
