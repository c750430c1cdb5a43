/* Preloaded, it kills a process just before its Nth renaming or removal of a file, where N is $KILL_AT. */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>

static void count_change(void) {
    static long changes;
    const char *fatal = getenv("KILL_AT");
    if (fatal != NULL && __atomic_add_fetch(&changes, 1, __ATOMIC_RELAXED) == strtol(fatal, NULL, 10)) raise(SIGKILL);
}

int rename(const char *from, const char *to) {
    int (*real)(const char *, const char *);
    *(void **)&real = dlsym(RTLD_NEXT, "rename");
    count_change();
    return real(from, to);
}

int unlink(const char *path) { /* NOLINT(readability-inconsistent-declaration-parameter-name) */
    int (*real)(const char *);
    *(void **)&real = dlsym(RTLD_NEXT, "unlink");
    count_change();
    return real(path);
}
