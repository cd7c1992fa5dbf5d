#include "proxy/proxy.h"

static void settle_background(void *context, const struct bill *bill) {
    struct proxy *proxy = context;
    proxy->settled(proxy, bill);
}

struct bill *proxy_background_bill(struct proxy *proxy, const char *task, const char *bucket,
                                   const char *key) {
    struct bill *bill = bill_new_background(task, bucket, key);
    if (bill) {
        bill->settle = settle_background;
        bill->settle_context = proxy;
    }
    return bill;
}
