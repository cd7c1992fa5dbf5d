/* What every use of libcurl shares. Any thread may call these. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>

/* The library that is loaded, which may be newer than its headers were. */
const curl_version_info_data *libcurl_loaded(void);

/* Trusts the authorities in `ca_file` and no others, or the system's if it is NULL. False when
 * memory runs out. */
bool trust_authorities(CURL *easy, const char *ca_file);
