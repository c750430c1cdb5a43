/* Splits PATH into a store, which is the outermost node around it, and a path within that. */
#include "command.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Resolves links and dots in the part of the path that exists. */
static char *make_absolute(const invocation *run) {
    char existing[PATH_MAX], resolved[PATH_MAX], *absolute;
    size_t size = strlen(run->path);
    if (size >= sizeof existing) fail(run, "%s", strerror(ENAMETOOLONG));
    memcpy(existing, run->path, size + 1);
    while (realpath(size > 0 ? existing : *run->path == '/' ? "/" : ".", resolved) == NULL) {
        if (errno != ENOENT || size == 0) fail(run, "%s", strerror(errno));
        const char *slash = strrchr(existing, '/');
        size = slash != NULL ? (size_t)(slash - existing) : 0;
        existing[size] = '\0';
    }
    const char *rest = run->path + size + strspn(run->path + size, "/");
    if (asprintf(&absolute, "%s%s%s", resolved, *rest != '\0' ? "/" : "", rest) < 0) fail(run, "out of memory");
    return absolute;
}

static bool is_node(const char *path, int size) {
    static const char *const names[] = {"zarr.json", ".zgroup", ".zarray"};
    char file[2 * PATH_MAX];
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
        if (snprintf(file, sizeof file, "%.*s/%s", size, path, names[i]) > 0 && access(file, F_OK) == 0) return true;
    return false;
}

void open_store(invocation *run) {
    const zarr_store_options options = {
        .threads = (uint32_t)parse_number(run, OPTION_THREADS, 1, ZARR_MAX_THREADS, ZARR_ALL_CORES),
        .lock_timeout_ms = (uint32_t)parse_number(run, OPTION_LOCK_TIMEOUT, 1, INT32_MAX, 0),
        .no_sync = run->options[OPTION_NO_SYNC] != NULL,
        .single_writer = run->options[OPTION_SINGLE_WRITER] != NULL,
    };
    if (strstr(run->path, "://") != NULL) fail(run, "this build opens directories only, not URLs");
    run->root = make_absolute(run);
    char *end = strchr(run->root + 1, '/');
    while (end != NULL && !is_node(run->root, (int)(end - run->root))) end = strchr(end + 1, '/');
    run->node = end != NULL ? end + 1 : run->root + strlen(run->root);
    if (end != NULL) *end = '\0';
    check(run, zarr_store_open_dir(&run->store, run->root, &options, &run->error));
}

void open_array(invocation *run) {
    open_store(run);
    check(run, zarr_array_open(&run->array, run->store, run->node, NULL, &run->error));
    zarr_array_get_info(run->array, &run->info);
}

void close_all(invocation *run) {
    zarr_array_close(run->array);
    check(run, zarr_store_close(run->store, &run->error));
    free(run->root);
}
