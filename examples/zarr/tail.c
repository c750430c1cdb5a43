/* zarr tail. */
#include "command.h"

#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

enum { PAUSE_MS = 25, REMOTE_PAUSE_MS = 500 };

static zarr_status print_rows_from(invocation *run, uint64_t first) {
    zarr_region region = {0};
    if (run->info.rank == 0) fail(run, "an array of rank 0 has no rows");
    parse_region(run, &region);
    region.start[0] = first;
    region.count[0] -= first;
    return print_region(run, &region);
}

/* Starts over with the array that is there now, if there is one. */
static zarr_status reopen(invocation *run) {
    zarr_array *replacement;
    const zarr_status status = zarr_array_open(&replacement, run->store, run->node, NULL, &run->error);
    if (status != ZARR_OK) return status;
    fputs("zarr: the array was replaced; following the new one\n", stderr);
    zarr_array_close(run->array);
    run->array = replacement;
    return ZARR_OK;
}

bool pause_while_read(const invocation *run) {
    struct pollfd output = {.fd = STDOUT_FILENO};
    return poll(&output, 1, run->is_remote ? REMOTE_PAUSE_MS : PAUSE_MS) <= 0;
}

/* A read that finds the array changed is left to the next round, whose refresh tells how. */
static void follow(invocation *run, uint64_t printed) {
    for (bool replaced = false; pause_while_read(run);) {
        zarr_status status = replaced ? ZARR_ERR_STALE : zarr_refresh(run->array, NULL, &run->error);
        if (status == ZARR_ERR_STALE) {
            printed = 0;
            status = reopen(run);
        }
        replaced = status == ZARR_ERR_NOT_FOUND;
        if (replaced) continue;
        check(run, status);
        zarr_array_get_info(run->array, &run->info);
        if (run->info.shape[0] < printed)
            fprintf(stderr, "zarr: the array shrank to %" PRIu64 " rows\n", run->info.shape[0]);
        else status = print_rows_from(run, printed);
        if (status == ZARR_ERR_STALE) continue;
        check(run, status);
        printed = run->info.shape[0];
    }
}

/* A ring's store does not grow. Each round gets a new one, with the rows that came since. */
static void follow_ring(invocation *run, bool as_csv) {
    while (await_ring_rows(run)) {
        if (as_csv) print_all_csv_rows(run);
        else check(run, take_array(run, run->node));
        if (!as_csv) check(run, print_rows_from(run, 0));
    }
}

void run_tail(invocation *run) {
    const uint64_t rows = (uint64_t)parse_number(run, OPTION_ROWS, 0, INT64_MAX, 10);
    open_store(run);
    const bool follows_ring = run->ring != NULL && run->options[OPTION_FOLLOW] != NULL;
    if (follows_ring) run->options[OPTION_FOLLOW] = NULL;
    const zarr_status status = run->options[OPTION_CSV] == NULL ? take_array(run, run->node) : ZARR_OK;
    const bool as_csv =
        run->options[OPTION_CSV] != NULL || (status == ZARR_ERR_TYPE && run->options[OPTION_RAW] == NULL);
    if (as_csv) {
        tail_csv(run, rows);
    } else {
        check(run, status);
        refuse_without(run, OPTION_DECODE, OPTION_CSV);
        refuse_without(run, OPTION_STORED, OPTION_CSV);
        refuse_without(run, OPTION_DIM, OPTION_CSV);
        check(run, print_rows_from(run, run->info.shape[0] > rows ? run->info.shape[0] - rows : 0));
        if (run->options[OPTION_FOLLOW] != NULL) follow(run, run->info.shape[0]);
    }
    if (follows_ring) follow_ring(run, as_csv);
}
