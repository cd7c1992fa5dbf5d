#include "proxy/http/curl_setup.h"

#include <pthread.h>

enum { FIRST_TO_CACHE_A_BUNDLE = 0x075700 }; /* libcurl 7.87 */

static const curl_version_info_data *loaded;

static void ask_library(void) {
    loaded = curl_version_info(CURLVERSION_NOW);
}

/* Each call of curl_version_info() rewrites the same static memory. */
const curl_version_info_data *libcurl_loaded(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ask_library);
    return loaded;
}

/* A system may offer its authorities both as one bundle and as a folder. Parsing the bundle takes
 * some 40 ms, and libcurl does so for each connection unless it can cache it, which it does only
 * when it has no folder. A folder is read as needed, but a container may have just the bundle. */
bool trust_authorities(CURL *easy, const char *ca_file) {
    const curl_version_info_data *library = libcurl_loaded();
    if (!ca_file && !library->cainfo)
        return true;
    if (!ca_file && library->capath && library->version_num < FIRST_TO_CACHE_A_BUNDLE)
        return curl_easy_setopt(easy, CURLOPT_CAINFO, NULL) == CURLE_OK;
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    return !ca_file || curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file) == CURLE_OK;
}
