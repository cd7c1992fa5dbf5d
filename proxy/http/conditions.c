#include "proxy/http/conditions.h"

#include "base/clock.h"

static struct bytes unquoted(struct bytes etag) {
    if (bytes_strip(&etag, BYTES("\"")) && bytes_ends_with(etag, BYTES("\"")))
        etag.len--;
    return etag;
}

bool etags_equal(const char *a, const char *b) {
    return bytes_equal(unquoted(bytes_str(a)), unquoted(bytes_str(b)));
}

static bool list_holds(const char *list, const char *etag, bool weak_matches) {
    for (struct bytes rest = bytes_str(list); rest.len;) {
        struct bytes element = bytes_trim(bytes_split(&rest, ','));
        if (weak_matches)
            bytes_strip(&element, BYTES("W/"));
        if (bytes_is(element, "*") || bytes_equal(unquoted(element), unquoted(bytes_str(etag))))
            return true;
    }
    return false;
}

/* A date that cannot be read is ignored. */
static bool read_date(const char *header, time_t *date) {
    return header && parse_http_date(header, date);
}

enum verdict conditions_evaluate(const struct conditions *conditions, const char *etag,
                                 time_t modified) {
    /* In each pair the ETag overrides the date. */
    time_t date;
    if (conditions->if_match ? !list_holds(conditions->if_match, etag, false)
                             : read_date(conditions->if_unmodified_since, &date) && modified > date)
        return VERDICT_FAILED;
    if (conditions->if_none_match
            ? list_holds(conditions->if_none_match, etag, true)
            : read_date(conditions->if_modified_since, &date) && modified <= date)
        return VERDICT_NOT_MODIFIED;
    return VERDICT_PROCEED;
}

const char *range_to_serve(const char *range, const char *if_range, const char *etag) {
    return !if_range || etags_equal(if_range, etag) ? range : NULL;
}
