/* A file that holds a ring, as a path. */
#include "ring.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_NAMED_GAPS = 100, PAUSES_PER_LOOK = 8 };

zarr_ring_file_options ring_file_options(const invocation *run, bool read_only) {
    return (zarr_ring_file_options){.lock_timeout_ms =
                                        (uint32_t)parse_number(run, OPTION_LOCK_TIMEOUT, 1, INT32_MAX, 0),
                                    .no_sync = run->options[OPTION_NO_SYNC] != NULL,
                                    .read_only = read_only};
}

/* An archive or a .npy file could hold a ring's bytes among its own. */
static bool may_hold_ring(const char *path) {
    struct stat status;
    char start[6] = "";
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rb") : NULL;
    if (file == NULL) return false;
    const bool is_other = fread(start, sizeof start, 1, file) != 1 || memcmp(start, "PK\3\4", 4) == 0 ||
                          memcmp(start, "\x93NUMPY", sizeof start) == 0;
    fclose(file);
    return !is_other;
}

bool find_ring(invocation *run, const char *file) {
    const zarr_ring_file_options options = ring_file_options(run, true);
    if (run->ring != NULL) return true;
    if (!may_hold_ring(file)) return false;
    const zarr_status status = zarr_ring_open_file(&run->ring, file, NULL, &options, &run->error);
    if (status != ZARR_ERR_NOT_FOUND) check(run, status);
    return status == ZARR_OK;
}

zarr_ring_info ring_info(const invocation *run) {
    zarr_ring_info info;
    zarr_ring_get_info(run->ring, &info);
    return info;
}

void warn_of_gap(void *context, const zarr_ring_gap *gap) {
    invocation *run = context;
    const char *cause = gap->damaged ? "damaged in the ring" : "overwritten before leaving the ring";
    run->lost_rows += gap->count;
    if (++run->gap_count == MOST_NAMED_GAPS + 1 && strcmp(run->command, "check") != 0)
        print_warning(run, "warning: more rows are lost; zarr check on the ring names all that are damaged");
    if (run->gap_count > MOST_NAMED_GAPS && strcmp(run->command, "check") != 0) return;
    const char *rows = gap->count == 1 ? format_text(run, "row %" PRIu64 " was", gap->first_row)
                                       : format_text(run, "rows %" PRIu64 " to %" PRIu64 " were", gap->first_row,
                                                     gap->first_row + gap->count - 1);
    if (strcmp(run->command, "check") == 0) printf("%s %s\n", rows, cause);
    else print_warning(run, "warning: %s %s", rows, cause);
}

static void open_view(invocation *run, uint64_t first_row, const zarr_store_options *options) {
    const zarr_ring_view_options view = {.first_row = first_row, .on_gap = warn_of_gap, .gap_context = run};
    check(run, zarr_store_open_ring(&run->store, run->ring, &view, options, &run->error));
}

bool open_ring_store(invocation *run, const char *file, const zarr_store_options *options) {
    if (!find_ring(run, file)) return false;
    if (run->changes) fail(run, "this is a ring, which changes only by zarr append FILE --csv");
    open_view(run, 0, options);
    return true;
}

bool await_ring_rows(invocation *run) {
    const uint64_t next_row = ring_info(run).next_row;
    zarr_array_close(run->array);
    run->array = NULL;
    check(run, zarr_store_close(run->store, &run->error));
    run->store = NULL;
    while (ring_info(run).next_row == next_row) {
        for (int pauses = 0; pauses < PAUSES_PER_LOOK; pauses++)
            if (!pause_while_read(run)) return false;
        check(run, zarr_ring_refresh(run->ring, &run->error));
    }
    const uint64_t first_row = ring_info(run).first_row;
    if (first_row > next_row) warn_of_gap(run, &(zarr_ring_gap){next_row, first_row - next_row, false});
    open_view(run, next_row, NULL);
    return true;
}

const char *name_ring_state(const invocation *run) {
    const zarr_ring_info info = ring_info(run);
    return format_text(run, "%s %016" PRIx64 " %" PRIu64 " %" PRIu64, run->place, info.identity, info.first_row,
                       info.next_row);
}

void describe_ring(FILE *out, const invocation *run) {
    const zarr_ring_info info = ring_info(run);
    fprintf(out, "a ring of %" PRIu32 " sectors of %" PRIu32 " bytes, with the identity %016" PRIx64 "\n",
            info.sector_count, info.sector_size, info.identity);
    fprintf(out, "its oldest row is number %" PRIu64 ", its next %" PRIu64 ", and %" PRIu64 " are acknowledged\n",
            info.first_row, info.next_row, info.acknowledged);
}

void check_ring(invocation *run) {
    if (ring_info(run).ends_torn) puts("the last record is unfinished, as after a power cut, or damaged");
    finish_output(run);
    if (run->lost_rows > 0)
        fail(run, "%" PRIu64 " of the ring's rows %s damaged", run->lost_rows, run->lost_rows == 1 ? "is" : "are");
}
