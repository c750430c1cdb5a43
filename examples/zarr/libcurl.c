/* Loads libcurl when it is first needed. */
#include "command.h"

#ifdef LIBCURL_FILE
#include "libcurl.h"

#include <dlfcn.h>
#include <string.h>

#define DEFINE_POINTER(name) __typeof__(loaded_curl_##name) loaded_curl_##name;
EACH_CURL_FUNCTION(DEFINE_POINTER)

/* ISO C has no cast from dlsym's result to a function, so its bytes are copied. */
static void find_function(const invocation *run, void *library, const char *name, void *pointer) {
    void *found = dlsym(library, name);
    if (found == NULL) fail(run, "URLs need libcurl 7.87 or later, and %s lacks %s", LIBCURL_FILE, name);
    memcpy(pointer, &found, sizeof found);
}

void load_libcurl(const invocation *run) {
    static void *library;
    if (library != NULL) return;
    library = dlopen(LIBCURL_FILE, RTLD_LAZY);
    if (library == NULL) fail(run, "URLs need libcurl: %s", dlerror());
#define FIND_FUNCTION(name) find_function(run, library, "curl_" #name, (void *)&loaded_curl_##name);
    EACH_CURL_FUNCTION(FIND_FUNCTION)
}
#endif
