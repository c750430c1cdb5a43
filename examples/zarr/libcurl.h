/* libcurl and the thirty libraries that it needs take longer to load than most local commands take to run. So a build
 * with LIBCURL_FILE loads it with the first URL, and every call goes through a table. Include this before the ports. */
#ifndef ZARR_COMMAND_LIBCURL_H
#define ZARR_COMMAND_LIBCURL_H
#include "command.h"

#include <curl/curl.h>

#ifdef LIBCURL_FILE
/* A function that is missing here is found by the linker, which is not given libcurl. */
/* clang-format off */
#define EACH_CURL_FUNCTION(X)                                                                                          \
    X(easy_cleanup) X(easy_escape) X(easy_getinfo) X(easy_header) X(easy_init) X(easy_setopt) X(easy_strerror)         \
    X(easy_unescape) X(free) X(getdate) X(global_cleanup) X(global_init) X(multi_add_handle) X(multi_cleanup)          \
    X(multi_info_read) X(multi_init) X(multi_perform) X(multi_poll) X(multi_remove_handle) X(multi_setopt)             \
    X(multi_wakeup) X(slist_append) X(slist_free_all) X(strequal) X(strnequal) X(url) X(url_cleanup) X(url_get)        \
    X(url_set)
/* clang-format on */

#define CURL_POINTER(name) extern __typeof__(curl_##name) *loaded_curl_##name;
EACH_CURL_FUNCTION(CURL_POINTER)

/* curl.h has macros of these names, which only check their arguments. */
#undef curl_easy_getinfo
#undef curl_easy_setopt
#undef curl_multi_setopt

#define curl_easy_cleanup loaded_curl_easy_cleanup
#define curl_easy_escape loaded_curl_easy_escape
#define curl_easy_getinfo loaded_curl_easy_getinfo
#define curl_easy_header loaded_curl_easy_header
#define curl_easy_init loaded_curl_easy_init
#define curl_easy_setopt loaded_curl_easy_setopt
#define curl_easy_strerror loaded_curl_easy_strerror
#define curl_easy_unescape loaded_curl_easy_unescape
#define curl_free loaded_curl_free
#define curl_getdate loaded_curl_getdate
#define curl_global_cleanup loaded_curl_global_cleanup
#define curl_global_init loaded_curl_global_init
#define curl_multi_add_handle loaded_curl_multi_add_handle
#define curl_multi_cleanup loaded_curl_multi_cleanup
#define curl_multi_info_read loaded_curl_multi_info_read
#define curl_multi_init loaded_curl_multi_init
#define curl_multi_perform loaded_curl_multi_perform
#define curl_multi_poll loaded_curl_multi_poll
#define curl_multi_remove_handle loaded_curl_multi_remove_handle
#define curl_multi_setopt loaded_curl_multi_setopt
#define curl_multi_wakeup loaded_curl_multi_wakeup
#define curl_slist_append loaded_curl_slist_append
#define curl_slist_free_all loaded_curl_slist_free_all
#define curl_strequal loaded_curl_strequal
#define curl_strnequal loaded_curl_strnequal
#define curl_url loaded_curl_url
#define curl_url_cleanup loaded_curl_url_cleanup
#define curl_url_get loaded_curl_url_get
#define curl_url_set loaded_curl_url_set

void load_libcurl(const invocation *run);
#else
#define load_libcurl(run) ((void)(run))
#endif

#endif
