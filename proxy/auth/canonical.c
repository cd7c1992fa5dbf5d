#include "proxy/auth/canonical.h"

#include <ctype.h>

#include "base/encode.h"

/* An escaped byte starts with %, which sorts before every byte that stays literal. */
static int encoded_rank(uint8_t c) {
    bool literal = isalnum(c) || c == '-' || c == '.' || c == '_' || c == '~';
    return literal ? 256 + c : c;
}

/* The order that two values would have if they were percent-encoded. */
static int compare_encoded(struct bytes a, struct bytes b) {
    for (size_t i = 0; i < a.len && i < b.len; i++)
        if (a.ptr[i] != b.ptr[i])
            return encoded_rank(a.ptr[i]) - encoded_rank(b.ptr[i]);
    return compare_u64(a.len, b.len);
}

static int compare_parameters(const void *left, const void *right) {
    const struct param *const *a = left, *const *b = right;
    int order = compare_encoded((*a)->name, (*b)->name);
    return order ? order : compare_encoded((*a)->value, (*b)->value);
}

/* The values of a repeated header keep their order of arrival. */
static int compare_headers(const void *left, const void *right) {
    const struct param *const *a = left, *const *b = right;
    int order = bytes_compare((*a)->name, (*b)->name);
    return order ? order : (*a > *b) - (*a < *b);
}

static bool put_in_order(struct canonical *c, const struct params *params,
                         int (*compare)(const void *, const void *)) {
    c->order.count = 0;
    bool sorted = true;
    for (size_t i = 0; params && i < params->count; i++) {
        if (!array_push(&c->order, &params->items[i]))
            return false;
        sorted = sorted && (i == 0 || compare(&c->order.items[i - 1], &c->order.items[i]) <= 0);
    }
    if (!sorted)
        array_sort(&c->order, compare);
    return true;
}

static bool write_target(struct canonical *c, const struct signable *request) {
    if (request->target.len) {
        struct bytes query = request->target;
        text_put(&c->request, bytes_split(&query, '?'));
        text_putc(&c->request, '\n');
        text_put(&c->request, query);
        return true;
    }
    if (!put_in_order(c, request->query, compare_parameters))
        return false;
    text_percent_encode_path(&c->request, request->path.len ? request->path : BYTES("/"));
    text_putc(&c->request, '\n');
    const char *separator = "";
    for (size_t i = 0; i < c->order.count; i++) {
        const struct param *param = c->order.items[i];
        if (bytes_equal(param->name, BYTES("X-Amz-Signature")))
            continue;
        text_puts(&c->request, separator);
        text_percent_encode(&c->request, param->name);
        text_putc(&c->request, '=');
        text_percent_encode(&c->request, param->value);
        separator = "&";
    }
    return true;
}

/* Trimmed, and with each run of blanks as one space. */
static void write_header_value(struct text *out, struct bytes value) {
    if (value.len && !memchr(value.ptr, ' ', value.len) && !memchr(value.ptr, '\t', value.len)) {
        text_put(out, value);
        return;
    }
    value = bytes_trim(value);
    uint8_t *room = text_room(out, value.len);
    if (!room)
        return;
    size_t len = 0;
    uint8_t previous = 0;
    for (size_t i = 0; i < value.len; i++) {
        uint8_t c = value.ptr[i] == '\t' ? ' ' : value.ptr[i];
        if (c != ' ' || previous != ' ')
            room[len++] = c;
        previous = c;
    }
    out->len += len;
}

static bool write_headers(struct canonical *c, const struct params *headers) {
    if (!put_in_order(c, headers, compare_headers))
        return false;
    for (size_t i = 0; i < c->order.count; i++) {
        const struct param *header = c->order.items[i];
        if (i > 0 && bytes_equal(header->name, c->order.items[i - 1]->name)) {
            text_putc(&c->request, ',');
        } else {
            if (i > 0)
                text_putc(&c->header_names, ';');
            text_put(&c->header_names, header->name);
            text_putc(&c->request, '\n');
            text_put(&c->request, header->name);
            text_putc(&c->request, ':');
        }
        write_header_value(&c->request, header->value);
    }
    text_put(&c->request, BYTES("\n\n"));
    text_put(&c->request, text_bytes(&c->header_names));
    return true;
}

bool canonical_build(struct canonical *canonical, const struct signable *request, struct err *err) {
    canonical->request.len = canonical->header_names.len = 0;
    text_puts(&canonical->request, request->method);
    text_putc(&canonical->request, '\n');
    bool ok = write_target(canonical, request) && write_headers(canonical, request->headers);
    text_putc(&canonical->request, '\n');
    text_puts(&canonical->request, request->payload_hash);
    if (ok && !canonical->request.failed && !canonical->header_names.failed)
        return true;
    canonical_free(canonical);
    return err_no_memory(err);
}

void canonical_free(struct canonical *canonical) {
    text_free(&canonical->request);
    text_free(&canonical->header_names);
    array_free(&canonical->order);
}
