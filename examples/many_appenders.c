/* 32 processes append to one array, with no locking of their own. Every batch lands once and whole. */
#define ZARR_IMPLEMENTATION
#include "zarr.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 32, BATCHES = 10, BATCH_SIZE = 100 };

static int append_batches(zarr_array *log, int worker) {
    for (int batch = worker * BATCHES; batch < (worker + 1) * BATCHES; batch++) {
        int32_t values[BATCH_SIZE];
        zarr_error error;
        for (int i = 0; i < BATCH_SIZE; i++) values[i] = batch * BATCH_SIZE + i;
        if (zarr_append(log, values, sizeof values, NULL, NULL, &error) != ZARR_OK) {
            fprintf(stderr, "%s\n", error.message);
            return 1;
        }
    }
    return 0;
}

int main(int argc, char **argv) {
    const zarr_array_desc desc = {.dtype = ZARR_INT32, .rank = 1, .chunks = {4096}, .if_exists = ZARR_OPEN_EXISTING};
    zarr_store *store = NULL;
    zarr_array *log = NULL;
    zarr_error error;
    bool failed = zarr_store_open_dir(&store, argc > 1 ? argv[1] : "appenders.zarr", NULL, &error) ||
                  zarr_array_create(&log, store, "log", &desc, &error);
    for (int worker = 0; !failed && worker < WORKERS; worker++) {
        const pid_t child = fork();
        if (child == 0) _exit(append_batches(log, worker)); /* The handle works on both sides of a fork. */
        failed = child < 0;
    }
    for (int status; wait(&status) > 0;) failed = failed || status != 0;
    failed = failed || zarr_refresh(log, NULL, &error);
    if (failed) fprintf(stderr, "failed. %s\n", error.message);
    else printf("%llu values\n", (unsigned long long)zarr_array_length(log, 0));
    zarr_array_close(log);
    zarr_store_close(store, NULL);
    return failed;
}
