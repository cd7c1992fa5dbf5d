#include "meter/metrics.h"
#include "base/units.h"
#include "proxy/admission/admission.h"

void admission_write_metrics(struct admission *admission, struct text *out) {
    static const char *const causes[REFUSAL_CAUSES] = {
        [REFUSED_MEMORY] = "memory",
        [REFUSED_WORKERS] = "workers",
        [REFUSED_TURNS] = "turns",
        [REFUSED_SIZE] = "size",
    };
    struct admission_stats stats = admission_stats(admission);
    metric_begin(out, "gauge", "queued_requests", "Requests that wait to be admitted.");
    metric_sample(out, "queued_requests", "size", "small", stats.waiting_small);
    metric_sample(out, "queued_requests", "size", "large", stats.waiting_large);
    metric_counter(out, "queue_waits_total", stats.waits, "Waits for admission that have ended.");
    metric_begin(out, "counter", "queue_wait_seconds_total", "How long those waits took.");
    text_printf(out, "keyhole_queue_wait_seconds_total %.6f\n", (double)stats.wait_time / SECOND);
    metric_begin(out, "counter", "refused_requests_total", "Refusals, by what was lacking.");
    for (int cause = 0; cause < REFUSAL_CAUSES; cause++)
        metric_sample(out, "refused_requests_total", "cause", causes[cause], stats.refusals[cause]);
}
