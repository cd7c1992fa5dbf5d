/* The flags that several commands share. */
#pragma once

#include "cli/command.h"

extern const struct flag storage_flags[]; /* struct fetch_config: any command that reads storage. */
extern const struct flag server_flags[];  /* struct server_config: serve and measure. */
