/* Intrusive, circular, doubly linked lists. A list's head is a link of its own. */
#pragma once

#include <stdbool.h>

#include "base/util.h"

struct link {
    struct link *previous, *next;
};

static inline void list_init(struct link *head) {
    head->previous = head->next = head;
}

static inline bool list_is_empty(const struct link *head) {
    return head->next == head;
}

/* Appends to a list; given any other link, inserts before it. */
static inline void list_append(struct link *head, struct link *link) {
    link->previous = head->previous;
    link->next = head;
    head->previous->next = link;
    head->previous = link;
}

/* Whether a link that started zeroed is in a list now. */
static inline bool link_is_listed(const struct link *link) {
    return link->next != NULL;
}

/* Does nothing to a link that is in no list. */
static inline void link_remove(struct link *link) {
    if (!link_is_listed(link))
        return;
    link->previous->next = link->next;
    link->next->previous = link->previous;
    link->previous = link->next = NULL;
}

/* Removes and returns the first link, or NULL. */
static inline struct link *list_pop(struct link *head) {
    struct link *first = head->next;
    if (first == head)
        return NULL;
    head->next = first->next;
    head->next->previous = head;
    first->previous = first->next = NULL;
    return first;
}

/* The body may remove `at`, but no other link. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `at` is a name being declared. */
#define list_each(at, head)                                                                        \
    for (struct link *at = (head)->next, *at##_next = at->next; at != (head);                      \
         at = at##_next, at##_next = at->next)
/* NOLINTEND(bugprone-macro-parentheses) */
