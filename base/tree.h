/* An intrusive set of nodes in the byte order of their keys. Start it zeroed. It never allocates.
 * It is a treap, so each operation takes logarithmic time in whatever order the keys arrive. */
#pragma once

#include "base/bytes.h"

struct tree_node {
    struct tree_node *left, *right;
    struct bytes key; /* The owner sets it before tree_add(), and keeps its bytes alive. */
};

struct tree {
    struct tree_node *root;
};

enum tree_step {
    TREE_FROM,  /* The first key that is not less than the given one. */
    TREE_AFTER, /* The first that is greater. */
    TREE_PAST,  /* The first that is greater, and does not start with it. */
};

/* These three return NULL if there is no such node. */
struct tree_node *tree_get(const struct tree *tree, struct bytes key);
struct tree_node *tree_seek(const struct tree *tree, enum tree_step step, struct bytes key);
struct tree_node *tree_last(const struct tree *tree);

void tree_add(struct tree *tree, struct tree_node *node); /* No node may have its key yet. */
void tree_remove(struct tree *tree, struct tree_node *node);
