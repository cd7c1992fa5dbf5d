/* The storage that commands read through, and what they say of its cost. */
#pragma once

#include "proxy/storage/storage.h"

/* Prints the calls and bytes so far as one line on standard error. */
void storage_print_cost(const struct storage *storage);
