/* zarr tail. */
#include "command.h"

#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

enum { PAUSE_MS = 25 };

static void print_rows_from(invocation *run, uint64_t first) {
    zarr_region region = {0};
    if (run->info.rank == 0) fail(run, "an array of rank 0 has no rows");
    parse_region(run, &region);
    region.start[0] = first;
    region.count[0] -= first;
    print_region(run, &region);
}

/* Waits until the array is there again, and starts over with it. */
static bool reopen(invocation *run) {
    zarr_array *replacement;
    const zarr_status status = zarr_array_open(&replacement, run->store, run->node, NULL, &run->error);
    if (status == ZARR_ERR_NOT_FOUND) return false;
    check(run, status);
    fputs("zarr: the array was replaced; following the new one\n", stderr);
    zarr_array_close(run->array);
    run->array = replacement;
    return true;
}

void run_tail(invocation *run) {
    const uint64_t rows = (uint64_t)parse_number(run, OPTION_ROWS, 0, INT64_MAX, 10);
    open_array(run);
    print_rows_from(run, run->info.shape[0] > rows ? run->info.shape[0] - rows : 0);
    struct pollfd output = {.fd = STDOUT_FILENO}; /* The pause ends early, and so does this, if the reader is gone. */
    for (bool stale = false; run->options[OPTION_FOLLOW] != NULL && poll(&output, 1, PAUSE_MS) <= 0;) {
        const zarr_status status = stale ? ZARR_ERR_STALE : zarr_refresh(run->array, NULL, &run->error);
        const uint64_t printed = status == ZARR_OK ? run->info.shape[0] : 0;
        if (status != ZARR_ERR_STALE) check(run, status);
        stale = status == ZARR_ERR_STALE && !reopen(run);
        if (stale) continue;
        zarr_array_get_info(run->array, &run->info);
        if (run->info.shape[0] < printed)
            fprintf(stderr, "zarr: the array shrank to %" PRIu64 " rows\n", run->info.shape[0]);
        else print_rows_from(run, printed);
    }
}
