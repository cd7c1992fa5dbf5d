#include "base/tree.h"

#include "base/map.h"

/* No node has a higher priority than its parent. Since priorities are as good as random, the tree
 * has the shape that it would have if the keys had come in random order. */
static uint64_t priority(const struct tree_node *node) {
    uintptr_t address = (uintptr_t)node;
    return map_hash(bytes_of(&address, sizeof address));
}

struct tree_node *tree_seek(const struct tree *tree, enum tree_step step, struct bytes key) {
    struct tree_node *best = NULL;
    for (struct tree_node *node = tree->root; node;) {
        struct bytes compared = step == TREE_PAST ? bytes_head(node->key, key.len) : node->key;
        int order = bytes_compare(compared, key);
        if (order > 0 || (order == 0 && step == TREE_FROM)) {
            best = node;
            node = node->left;
        } else {
            node = node->right;
        }
    }
    return best;
}

struct tree_node *tree_get(const struct tree *tree, struct bytes key) {
    struct tree_node *node = tree_seek(tree, TREE_FROM, key);
    return node && bytes_equal(node->key, key) ? node : NULL;
}

struct tree_node *tree_last(const struct tree *tree) {
    struct tree_node *node = tree->root;
    while (node && node->right)
        node = node->right;
    return node;
}

static struct tree_node **towards(struct tree_node *from, struct bytes key) {
    int order = bytes_compare(key, from->key);
    assert(order != 0);
    return order < 0 ? &from->left : &from->right;
}

void tree_add(struct tree *tree, struct tree_node *node) {
    struct tree_node **place = &tree->root;
    for (uint64_t own = priority(node); *place && priority(*place) > own;)
        place = towards(*place, node->key);

    /* The subtree that the node displaces is split into its two children. */
    struct tree_node *rest = *place, **less = &node->left, **greater = &node->right;
    *place = node;
    while (rest) {
        struct tree_node **next = towards(rest, node->key);
        struct tree_node ***side = next == &rest->right ? &less : &greater;
        **side = rest;
        *side = next;
        rest = *next;
    }
    *less = *greater = NULL;
}

void tree_remove(struct tree *tree, struct tree_node *node) {
    struct tree_node **place = &tree->root;
    while (*place != node) {
        assert(*place);
        place = towards(*place, node->key);
    }
    struct tree_node *less = node->left, *greater = node->right;
    while (less && greater) {
        if (priority(less) > priority(greater)) {
            *place = less;
            place = &less->right;
            less = *place;
        } else {
            *place = greater;
            place = &greater->left;
            greater = *place;
        }
    }
    *place = less ? less : greater;
}
