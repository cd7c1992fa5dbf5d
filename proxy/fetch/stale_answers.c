#include "proxy/fetch/stale_answers.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/list.h"
#include "base/tree.h"
#include "lake/object_name.h"

/* An answer's name is one of these, the bucket, a NUL, and the key or prefix. A page's goes on with
 * a NUL, its other parameters, and last its token or marker. So the answers about a table are
 * neighbours, and so are the pages of a listing. */
enum { NAME_MISSING = 'm', NAME_PAGE = 'p', NAME_COMMIT = 'c' };

struct stale_answer {
    struct tree_node node;
    struct link link;
    uint64_t sent_at; /* For a later page, that of the first: they expire together. */
    uint64_t stored_at;
    struct bytes document;
    uint8_t data[]; /* The name, then the document. */
};

struct stale_answers {
    pthread_mutex_t lock;
    struct tree by_name;
    struct link by_age;
    uint64_t size, memory_limit;
    uint64_t newest_commit_at; /* A call that was sent before this may lack that commit's files. */
};

static struct stale_answer *answer_of(struct tree_node *node) {
    return node ? CONTAINER_OF(node, struct stale_answer, node) : NULL;
}

static uint64_t cost_of(struct bytes name, struct bytes document) {
    return sizeof(struct stale_answer) + name.len + document.len;
}

static void drop(struct stale_answers *answers, struct stale_answer *answer) {
    if (!answer)
        return;
    tree_remove(&answers->by_name, &answer->node);
    link_remove(&answer->link);
    answers->size -= cost_of(answer->node.key, answer->document);
    free(answer);
}

static void drop_starting_with(struct stale_answers *answers, struct bytes start) {
    for (struct tree_node *node; (node = tree_seek(&answers->by_name, TREE_FROM, start)) &&
                                 bytes_starts_with(node->key, start);)
        drop(answers, answer_of(node));
}

static struct stale_answer *find(struct stale_answers *answers, const struct text *name) {
    return name->failed ? NULL : answer_of(tree_get(&answers->by_name, text_bytes(name)));
}

static void store(struct stale_answers *answers, const struct text *name, struct bytes document,
                  uint64_t sent_at, uint64_t now) {
    drop(answers, find(answers, name));
    uint64_t cost = cost_of(text_bytes(name), document);
    if (name->failed || cost > answers->memory_limit)
        return;
    while (answers->size + cost > answers->memory_limit)
        drop(answers, CONTAINER_OF(answers->by_age.next, struct stale_answer, link));
    struct stale_answer *answer = malloc(cost);
    if (!answer)
        return;
    *answer = (struct stale_answer){.node.key = bytes_of(answer->data, name->len),
                                    .sent_at = sent_at,
                                    .stored_at = now,
                                    .document = bytes_of(answer->data + name->len, document.len)};
    memcpy(answer->data, name->ptr, name->len);
    if (document.len)
        memcpy(answer->data + name->len, document.ptr, document.len);
    tree_add(&answers->by_name, &answer->node);
    list_append(&answers->by_age, &answer->link);
    answers->size += cost;
}

static void name_path(struct text *name, char kind, const char *bucket, struct bytes path) {
    name->len = 0;
    text_printf(name, "%c%s%c", kind, bucket, '\0');
    text_put(name, path);
}

/* Names the first page of a listing, and returns what a later page adds to that. */
static struct bytes name_listing(struct text *name, const char *bucket,
                                 const struct listing_query *query) {
    static const char *const parameters[] = {"list-type",     "delimiter",   "max-keys",
                                             "encoding-type", "fetch-owner", "start-after"};
    name_path(name, NAME_PAGE, bucket, query->prefix);
    text_putc(name, '\0');
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        struct bytes value = params_value(query->params, parameters[i]);
        text_varint(name, value.len);
        text_put(name, value);
    }
    return query->is_v2 ? query->token : query->after;
}

/* Without the memory for a name, it drops everything. */
static void drop_named(struct stale_answers *answers, const struct text *start) {
    drop_starting_with(answers, start->failed ? BYTES("") : text_bytes(start));
}

static void drop_table(struct stale_answers *answers, const char *bucket, struct bytes table,
                       struct text *name) {
    name_path(name, NAME_MISSING, bucket, table);
    drop_named(answers, name);
    name_path(name, NAME_PAGE, bucket, table);
    drop_named(answers, name);
    /* A listing with a shorter prefix reaches into the table too. */
    for (size_t len = 0; len < table.len; len++) {
        name_path(name, NAME_PAGE, bucket, bytes_head(table, len));
        text_putc(name, '\0');
        drop_named(answers, name);
    }
}

/* A commit that has been evicted counts as new again, which only costs calls. */
static void note_commits(struct stale_answers *answers, const char *bucket,
                         const struct seen_page *page, uint64_t now, struct text *name) {
    struct bytes dropped = {0};
    for (size_t i = 0; i < page->entries.count; i++) {
        struct bytes key = bytes_str(page->entries.items[i].name), table;
        if (!is_commit_file(key, &table))
            continue;
        name_path(name, NAME_COMMIT, bucket, key);
        bool is_new = !find(answers, name);
        store(answers, name, BYTES(""), now, now);
        if (is_new && !(dropped.ptr && bytes_equal(dropped, table))) {
            drop_table(answers, bucket, table, name);
            dropped = table;
            answers->newest_commit_at = max_u64(answers->newest_commit_at, now);
        }
    }
}

static void put_page(struct stale_answers *answers, const char *bucket,
                     const struct seen_page *page, struct bytes document, uint64_t sent_at,
                     uint64_t now, struct text *name) {
    bool is_recent = sent_at > answers->newest_commit_at;
    note_commits(answers, bucket, page, now, name);
    struct bytes position = name_listing(name, bucket, &page->query);
    if (position.len == 0) {
        drop_named(answers, name);
    } else {
        const struct stale_answer *first = find(answers, name);
        is_recent = is_recent && first && sent_at > first->stored_at;
        sent_at = first ? first->sent_at : 0;
        text_put(name, position);
    }
    if (is_recent)
        store(answers, name, document, sent_at, now);
}

void stale_answers_put_page(struct stale_answers *answers, const char *bucket,
                            const struct seen_page *page, struct bytes document, uint64_t sent_at,
                            uint64_t now) {
    struct text name = {0};
    pthread_mutex_lock(&answers->lock);
    if (page) {
        put_page(answers, bucket, page, document, sent_at, now, &name);
    } else {
        drop_starting_with(answers, BYTES(""));
        answers->newest_commit_at = max_u64(answers->newest_commit_at, now);
    }
    pthread_mutex_unlock(&answers->lock);
    text_free(&name);
}

void stale_answers_put_missing(struct stale_answers *answers, const char *bucket, struct bytes key,
                               uint64_t sent_at) {
    struct text name = {0};
    name_path(&name, NAME_MISSING, bucket, key);
    pthread_mutex_lock(&answers->lock);
    if (sent_at > answers->newest_commit_at)
        store(answers, &name, BYTES(""), sent_at, sent_at);
    pthread_mutex_unlock(&answers->lock);
    text_free(&name);
}

void stale_answers_forget_missing(struct stale_answers *answers, const char *bucket,
                                  struct bytes key) {
    struct text name = {0};
    name_path(&name, NAME_MISSING, bucket, key);
    pthread_mutex_lock(&answers->lock);
    drop(answers, find(answers, &name));
    pthread_mutex_unlock(&answers->lock);
    text_free(&name);
}

void stale_answers_expect_write(struct stale_answers *answers, const char *bucket, struct bytes key,
                                uint64_t now) {
    struct bytes table;
    if (!is_commit_file(key, &table))
        return;
    struct text name = {0};
    pthread_mutex_lock(&answers->lock);
    drop_table(answers, bucket, table, &name);
    answers->newest_commit_at = max_u64(answers->newest_commit_at, now);
    pthread_mutex_unlock(&answers->lock);
    text_free(&name);
}

/* Frees the name. `out` may be NULL. */
static uint64_t get(struct stale_answers *answers, struct text *name, uint64_t oldest,
                    struct text *out) {
    pthread_mutex_lock(&answers->lock);
    const struct stale_answer *answer = find(answers, name);
    uint64_t sent_at = answer && answer->sent_at > oldest ? answer->sent_at : 0;
    if (sent_at && out)
        text_put(out, answer->document);
    pthread_mutex_unlock(&answers->lock);
    text_free(name);
    return out && out->failed ? 0 : sent_at;
}

uint64_t stale_answers_get_page(struct stale_answers *answers, const char *bucket,
                                const struct params *query, uint64_t oldest, struct text *out) {
    struct listing_query asked;
    struct err ignored = {0};
    if (!listing_query_read(&asked, query, &ignored))
        return 0;
    struct text name = {0};
    struct bytes position = name_listing(&name, bucket, &asked);
    text_put(&name, position);
    return get(answers, &name, oldest, out);
}

uint64_t stale_answers_get_missing(struct stale_answers *answers, const char *bucket,
                                   struct bytes key, uint64_t oldest) {
    struct text name = {0};
    name_path(&name, NAME_MISSING, bucket, key);
    return get(answers, &name, oldest, NULL);
}

uint64_t stale_answers_size(struct stale_answers *answers) {
    pthread_mutex_lock(&answers->lock);
    uint64_t size = answers->size;
    pthread_mutex_unlock(&answers->lock);
    return size;
}

struct stale_answers *stale_answers_new(uint64_t memory_limit, struct err *err) {
    struct stale_answers *answers = malloc(sizeof *answers);
    if (!answers) {
        (void)err_no_memory(err);
        return NULL;
    }
    *answers =
        (struct stale_answers){.lock = PTHREAD_MUTEX_INITIALIZER, .memory_limit = memory_limit};
    list_init(&answers->by_age);
    return answers;
}

void stale_answers_free(struct stale_answers *answers) {
    if (!answers)
        return;
    drop_starting_with(answers, BYTES(""));
    pthread_mutex_destroy(&answers->lock);
    free(answers);
}
