/* A call goes back and forth: a disk thread reads a part, then its loop delivers it. */
#include <unistd.h>

#include "proxy/event/pool.h"
#include "proxy/origin/folder_answer.h"

enum { DISK_THREADS = 16 };

struct folder_origin {
    struct origin base;
    struct folder_root root;
    uint64_t latency;
    struct pool *disk;
    struct text description;
};

struct folder_call {
    struct call base;
    struct folder_origin *origin;
    struct loop *loop;

    /* The loop. */
    struct call_listener *listener; /* NULL once cancelled. */
    struct timer start;
    bool is_busy; /* A task is under way, and frees the call if it finds it cancelled. */
    bool is_paused, has_sent_head;

    /* Whichever thread has the task. */
    struct task read, deliver;
    struct origin_request request;
    struct folder_answer answer;
    struct err failure;
    struct arena arena;
};

static struct folder_call *folder_call_of(struct call *call) {
    return CONTAINER_OF(call, struct folder_call, base);
}

static void free_call(struct folder_call *call) {
    timer_cancel(&call->start);
    if (call->answer.fd >= 0)
        close(call->answer.fd);
    text_free(&call->answer.document);
    arena_free(&call->arena);
    free(call);
}

static void read_part(struct task *task) {
    struct folder_call *call = CONTAINER_OF(task, struct folder_call, read);
    struct folder_answer *answer = &call->answer;
    bool is_answered = answer->reply.status || folder_answer(&call->origin->root, &call->request,
                                                             &call->arena, answer, &call->failure);
    if (is_answered && range_size(answer->unread))
        folder_answer_read(answer, step_of(&call->request), &answer->document, &call->failure);
    loop_post(call->loop, &call->deliver);
}

static void read_next(struct folder_call *call) {
    call->is_busy = true;
    pool_submit(call->origin->disk, &call->read);
}

static void deliver_part(struct task *task) {
    struct folder_call *call = CONTAINER_OF(task, struct folder_call, deliver);
    struct text *part = &call->answer.document;
    bool has_failed = call->failure.kind != ERR_NONE;
    if (call->listener && !has_failed && !call->has_sent_head)
        call->listener->events->head(call->listener, &call->answer.reply);
    if (call->listener && !has_failed && part->len)
        call->listener->events->body(call->listener, text_bytes(part));
    call->has_sent_head = true;
    part->len = 0;

    bool is_over = has_failed || range_size(call->answer.unread) == 0;
    if (call->listener && is_over)
        call->listener->events->done(call->listener, has_failed ? &call->failure : NULL);
    if (!call->listener || is_over)
        free_call(call);
    else if (call->is_paused)
        call->is_busy = false;
    else
        read_next(call);
}

static void begin(struct timer *timer) {
    struct folder_call *call = CONTAINER_OF(timer, struct folder_call, start);
    read_next(call);
    call->listener->events->sent(call->listener);
}

static void pause_call(struct call *base, bool paused) {
    struct folder_call *call = folder_call_of(base);
    call->is_paused = paused;
    if (!paused && !call->is_busy && call->has_sent_head)
        read_next(call);
}

static void resume_upload(struct call *base) {
    (void)base; /* Writes are refused without reading their bodies. */
}

static void cancel_call(struct call *base) {
    struct folder_call *call = folder_call_of(base);
    call->listener = NULL;
    if (!call->is_busy)
        free_call(call);
}

static const struct call_ops folder_call_ops = {
    .pause = pause_call, .resume_upload = resume_upload, .cancel = cancel_call};

/* The disk thread needs its own, since a cancelled caller frees the original at once. */
static bool copy_request(struct folder_call *call, const struct origin_request *request) {
    call->request.method = arena_string(&call->arena, bytes_str(request->method));
    call->request.bucket = arena_string(&call->arena, bytes_str(request->bucket));
    call->request.key = arena_string(&call->arena, bytes_str(request->key));
    call->request.step = request->step;
    params_add_all(&call->request.query, &call->arena, &request->query);
    params_add_all(&call->request.headers, &call->arena, &request->headers);
    return !call->arena.failed;
}

static struct call *start_call(struct origin *base, struct loop *loop,
                               const struct origin_request *request, struct call_listener *listener,
                               struct err *err) {
    struct folder_call *call = malloc(sizeof *call);
    if (!call) {
        (void)err_no_memory(err);
        return NULL;
    }
    *call = (struct folder_call){
        .base.ops = &folder_call_ops,
        .origin = CONTAINER_OF(base, struct folder_origin, base),
        .loop = loop,
        .listener = listener,
        .start.fire = begin,
        .read.run = read_part,
        .deliver.run = deliver_part,
        .answer.fd = -1,
    };
    if (!copy_request(call, request)) {
        free_call(call);
        (void)err_no_memory(err);
        return NULL;
    }
    timer_set(loop, &call->start, call->origin->latency);
    return &call->base;
}

static void stop_origin(struct origin *base) {
    struct folder_origin *origin = CONTAINER_OF(base, struct folder_origin, base);
    pool_free(origin->disk);
    origin->disk = NULL;
}

static void free_origin(struct origin *base) {
    struct folder_origin *origin = CONTAINER_OF(base, struct folder_origin, base);
    stop_origin(base);
    folder_root_close(&origin->root);
    text_free(&origin->description);
    free(origin);
}

static const struct origin_ops folder_ops = {
    .call = start_call, .stop = stop_origin, .free = free_origin};

static bool open_folder(struct folder_origin *origin, const char *path, struct err *err) {
    if (!folder_root_open(&origin->root, path, err))
        return false;
    text_printf(&origin->description, "origin folder %s", origin->root.path);
    origin->base.description = text_str(&origin->description);
    origin->base.identity = origin->base.folder = origin->root.path;
    origin->disk = pool_new("keyhole-disk", DISK_THREADS, 0, err);
    return origin->disk && text_ok(&origin->description, err);
}

struct origin *folder_origin_open(const struct origin_config *config, struct err *err) {
    struct folder_origin *origin = calloc(1, sizeof *origin);
    if (!origin) {
        (void)err_no_memory(err);
        return NULL;
    }
    origin->base.ops = &folder_ops;
    origin->latency = config->latency;
    if (!open_folder(origin, config->location, err)) {
        free_origin(&origin->base);
        return NULL;
    }
    return &origin->base;
}
