#include "proxy/fetch/requester.h"

#include "proxy/fetch/freshness.h"
#include "proxy/http/headers.h"

void requester_identify(const struct requester *requester, struct origin_request *request,
                        struct arena *arena) {
    fetch_identify(requester->fetch, requester->bill, request, arena);
    params_add_all(&request->headers, arena, &requester->private_headers);
}

bool requester_sleep(struct requester *requester, struct err *err) {
    while (!atomic_load(&requester->is_cancelled) && sem_wait(&requester->wakeup) != 0)
        continue;
    return !atomic_load(&requester->is_cancelled) || err_set(err, ERR_CANCELLED, "cancelled");
}

void handle_adopt(struct handle *handle, struct version *version) {
    handle->version = version;
    handle->object.etag = version->etag;
    handle->object.size = version->size;
}

bool version_fits_pin(const struct version *version, const struct object *object) {
    return (!object->etag || etags_equal(object->etag, version->etag)) &&
           (object->size == SIZE_UNKNOWN || object->size == version->size);
}

bool handle_may_use_cache(const struct handle *handle, const struct requester *requester) {
    return !requester_is_private(requester) &&
           (handle->is_immutable || handle->is_confirmed || requester->may_use_stale_index);
}

/* A version that is not fresh is taken only if confirming it is likely to pay off. Otherwise a read
 * that starts afresh costs one call, as it would at the origin. */
void handle_consult_cache(struct handle *handle, const struct requester *requester) {
    if (handle->version) {
        handle->is_confirmed =
            handle->is_confirmed || freshness_trusts(requester, handle, handle->version);
        return;
    }
    bool takes_any = handle_may_use_cache(handle, requester);
    if (!takes_any && (handle->largest_kept == 0 || requester_is_private(requester)))
        return;
    struct version *cached = version_get(requester->fetch->cache, handle->name);
    bool fits = cached && version_fits_pin(cached, &handle->object);
    if (fits && !handle->is_confirmed)
        handle->is_confirmed = freshness_trusts(requester, handle, cached);
    if (fits && (takes_any || handle->is_confirmed))
        handle_adopt(handle, cached);
    else
        version_release(cached);
}

bool handle_confirm(struct handle *handle, struct version *found, struct err *err) {
    if (handle->version ? !versions_equal(handle->version, found)
                        : !version_fits_pin(found, &handle->object))
        return err_changed(err);
    /* A copy onto itself keeps the ETag. Only the date then shows that the headers are new. */
    if (handle->version && !handle->is_confirmed && handle->version->modified != found->modified)
        return err_changed(err);
    if (!handle->version)
        handle_adopt(handle, version_retain(found));
    handle->is_confirmed = true;
    return true;
}

void handle_release(struct handle *handle) {
    version_release(handle->version);
    extents_free(&handle->held);
}
