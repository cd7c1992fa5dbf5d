/* Brings ledgers and logs to a reader from wherever they are. */
#pragma once

#include "audit/logs/reader.h"
#include "proxy/config.h"

/* Reads a file, every file under a folder but the hidden ones, or standard input for "-". */
bool read_local_source(const char *path, struct log_reader *reader, struct err *err);

/* Reads the object with this s3:// URL, or else every object whose key starts with it. */
bool read_remote_source(const char *url, const struct fetch_config *config,
                        struct log_reader *reader, struct err *err);
