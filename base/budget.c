#include "base/budget.h"

_Thread_local struct spender *current_spender;

/* Each of many gets a part of what is left of half the budget. However many of them stop to wait
 * for their clients, they do not fill the other half. */
uint64_t budget_portion(const struct budget *budget, uint64_t usual) {
    unsigned sharers = budget ? atomic_load_explicit(&budget->sharers, memory_order_relaxed) : 0;
    if (sharers < 2)
        return usual;
    uint64_t half = budget->limit / 2;
    uint64_t part = (half - min_u64(budget_used(budget), half)) / (4 + sharers);
    return min_u64(usual, max_u64(part, 256 * KIB));
}
