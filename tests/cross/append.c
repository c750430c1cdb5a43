/* usage: append FOLDER. 32 processes append 1000 batches of 1000 values through a handle that was opened before they
 * forked. Batch b holds 1000 * b and the numbers after it. */
#include "zarr.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PROCESSES = 32, BATCHES = 1000, BATCH_VALUES = 1000 };

static zarr_error error;

static int complain(void) {
    fprintf(stderr, "%s\n", error.message);
    return 1;
}

static int append_share(zarr_array *array, int process) {
    for (int batch = process; batch < BATCHES; batch += PROCESSES) {
        int32_t values[BATCH_VALUES];
        for (int i = 0; i < BATCH_VALUES; i++) values[i] = batch * BATCH_VALUES + i;
        if (zarr_append(array, values, sizeof values, NULL, NULL, &error) != ZARR_OK) return complain();
    }
    return 0;
}

int main(int argc, char **argv) {
    const zarr_array_desc desc = {
        .dtype = ZARR_INT32, .rank = 1, .chunks = {4096}, .codec = ZARR_CODEC_BLOSC_ZSTD, .level = 1};
    zarr_store *store = NULL;
    zarr_array *array = NULL;
    int succeeded = 0;
    if (argc != 2 || zarr_store_open_dir(&store, argv[1], &(zarr_store_options){.no_sync = true}, &error) ||
        zarr_array_create(&array, store, "", &desc, &error))
        return complain();
    for (int process = 0; process < PROCESSES; process++)
        if (fork() == 0) _exit(append_share(array, process));
    for (int status; wait(&status) > 0;) succeeded += status == 0;
    zarr_array_close(array);
    zarr_store_close(store, NULL);
    return succeeded != PROCESSES;
}
