#include "audit/figures.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

PRINTF_LIKE(1) static struct human written(const char *format, ...) {
    struct human result;
    va_list args;
    va_start(args, format);
    vsnprintf(result.text, sizeof result.text, format, args);
    va_end(args);
    return result;
}

struct human human_usd(double usd) {
    const char *sign = usd < 0 ? "-" : "";
    double amount = fabs(usd);
    if (isnan(usd))
        return written("-");
    if (amount < 1e-12)
        return written("$0");
    /* Three significant digits, since one call costs $0.0000004. Rounding may add a digit. */
    if (amount < 1)
        return written("%s$%.*f", sign, 2 - (int)floor(log10(amount * 1.0005)), amount);
    if (amount > 1e15)
        return written("%s$%.3g", sign, amount);
    uint64_t cents = (uint64_t)llround(amount * 100);
    return written("%s$%s.%02u", sign, human_count(cents / 100).text, (unsigned)(cents % 100));
}

struct human human_ratio(double ratio) {
    if (isnan(ratio))
        return written("-");
    return written("%.*fx", ratio < 10 ? 2 : ratio < 100 ? 1 : 0, ratio);
}

struct human human_seconds(double seconds) {
    static const struct {
        double seconds;
        const char *name;
    } units[] = {{86400, "d"}, {3600, "h"}, {60, "min"}, {1, "s"}, {0.001, "ms"}};
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && seconds < units[unit].seconds)
        unit++;
    double value = seconds / units[unit].seconds;
    return written("%.*f %s", value < 100, value, units[unit].name);
}

struct human human_share(uint64_t part, uint64_t whole) {
    return whole ? written("%.0f%%", 100 * (double)part / (double)whole) : written("-");
}
