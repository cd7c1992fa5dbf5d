#include "coalesce/coalesce.h"

#include "base/units.h"

bool coalesce_parse_max_span(struct bytes text, struct coalesce_rule *rule, struct err *err) {
    return parse_size(text, &rule->max_span, err) &&
           (rule->max_span > 0 || err_set(err, ERR_INVALID, "the span must be positive"));
}
