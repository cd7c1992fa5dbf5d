/* How the metadata table spells its keys, and which file group holds one. */
#pragma once

#include "base/text.h"

enum { NAME_HASH_SIZE = 12 };

/* These append Base64: NAME_HASH_SIZE characters for a column or a partition, 24 for a file. */
void key_put_name_hash(struct text *key, struct bytes name);
void key_put_file_hash(struct text *key, struct bytes file_name);

/* A secondary key is `value$record key`, both escaped. This appends the value and the `$`. */
void key_put_secondary_prefix(struct text *key, struct bytes value);

/* The length of that prefix in `key`, or 0 if it has none. */
size_t key_secondary_prefix_length(struct bytes key);

/* Appends the record key of a secondary key. */
void key_put_secondary_target(struct text *record_key, struct bytes key);

uint32_t key_java_hash(struct bytes key); /* Java's String.hashCode() of UTF-8 text. */

/* The position of the key's group among `count`, by that hash. */
size_t key_group(struct bytes key, size_t count);
