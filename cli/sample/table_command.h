/* `keyhole sample --table`: the metadata of a made-up Hudi table, at any scale. */
#pragma once

#include <stdbool.h>

bool sample_table_is_asked(int argc, char **argv);

/* Takes the whole command line of `keyhole sample`, with `--table` anywhere in it, and returns the
 * exit status. `--table --help` describes its flags. */
int sample_table_run(int argc, char **argv);
