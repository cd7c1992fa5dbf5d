#include "audit/trace.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/path.h"

struct traced_request {
    uint64_t start, end; /* In microseconds since 1970. */
    struct range fields;
};

static void put_fields(struct text *out, const struct bill *bill, const struct tally *tally) {
    struct bytes key = bytes_str(bill->key);
    struct text name = {0};
    text_printf(&name, "%s %.*s", bill->op,
                BYTES_ARG(path_file_name(path_without_last_slashes(key))));
    text_puts(out, "\"name\":");
    text_json_string(out, bytes_trim(text_bytes(&name)));
    out->failed |= name.failed;
    text_free(&name);

    text_printf(out, ",\"cat\":\"%s\",\"args\":{\"bucket\":", bill->op);
    text_json_string(out, bytes_str(bill->bucket));
    text_puts(out, ",\"key\":");
    text_json_string(out, key);
    text_printf(out,
                ",\"status\":%u,\"calls\":%" PRIu64 ",\"bytes_transferred\":%" PRIu64
                ",\"bytes_sent\":%" PRIu64,
                bill->status, tally->calls, tally->bytes_transferred, bill->bytes_sent);
    const struct ranges *wanted = bill->rounds.count == 1 ? &bill->rounds.items[0].wanted : NULL;
    if (wanted && wanted->count == 1)
        text_printf(out, ",\"offset\":%" PRIu64, wanted->items[0].start);
    text_putc(out, '}');
}

bool trace_add(struct trace *trace, const struct bill *bill, const struct tally *tally) {
    if (trace->requests.count == MOST_TRACED_REQUESTS) {
        trace->left_out++;
        return true;
    }
    size_t before = trace->fields.len;
    put_fields(&trace->fields, bill, tally);
    struct traced_request request = {
        bill->time / 1000, (bill->time + bill->duration) / 1000, {before, trace->fields.len}};
    return !trace->fields.failed && array_push(&trace->requests, request);
}

static int by_start(const void *left, const void *right) {
    const struct traced_request *a = left, *b = right;
    return a->start != b->start ? compare_u64(a->start, b->start) : compare_u64(a->end, b->end);
}

void trace_write(struct trace *trace, struct text *out) {
    struct {
        ARRAY_OF(uint64_t);
    } busy_until = {0}; /* For each track. */
    array_sort(&trace->requests, by_start);
    text_puts(out, "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[");
    for (size_t i = 0; i < trace->requests.count; i++) {
        const struct traced_request *request = &trace->requests.items[i];
        size_t track = 0;
        while (track < busy_until.count && busy_until.items[track] > request->start)
            track++;
        if (track == busy_until.count && !array_push(&busy_until, 0)) {
            out->failed = true;
            break;
        }
        busy_until.items[track] = request->end;
        text_printf(
            out, "%s\n{\"ph\":\"X\",\"pid\":1,\"tid\":%zu,\"ts\":%" PRIu64 ",\"dur\":%" PRIu64 ",",
            i ? "," : "", track + 1, request->start - trace->requests.items[0].start,
            request->end - request->start);
        text_put(out,
                 bytes_of(trace->fields.ptr + request->fields.start, range_size(request->fields)));
        text_putc(out, '}');
    }
    text_puts(out, "]}\n");
    array_free(&busy_until);
}

void trace_free(struct trace *trace) {
    array_free(&trace->requests);
    text_free(&trace->fields);
}
