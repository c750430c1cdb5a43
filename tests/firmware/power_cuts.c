/* usage: power_cuts plain|sharded APPENDS IMAGE. Logs, and at each point where the power could fail, a copy of the
 * process restarts from the device as it is then. For each cut it saves the image, prints "KIND ACKNOWLEDGED VERDICT"
 * and waits for a line of input, so that the caller can judge the image too. */
#include "log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BATCH = 90, ROWS_AFTER_RESTART = 300 };
enum { GOOD, LOST_ROWS = 10, CANNOT_GO_ON };

static zarr_array_desc layout;
static const char *image;
static long acknowledged = -1; /* Until the array exists. */

static int restart(void) {
    static sensor_log log;
    medium_on_cut = NULL;
    if (log_open(&log, acknowledged < 0 ? &layout : NULL, NULL) != ZARR_OK)
        return acknowledged < 0 ? CANNOT_GO_ON : LOST_ROWS;
    const long length = log_length(&log);
    const bool whole = acknowledged < 0 ? length == 0 : length == acknowledged || length == acknowledged + BATCH;
    if (!whole || !log_is_right(&log, NULL)) return LOST_ROWS;
    const bool goes_on = log_append(&log, 7, NULL) == ZARR_OK &&
                         log_append(&log, ROWS_AFTER_RESTART, NULL) == ZARR_OK &&
                         log_open(&log, NULL, NULL) == ZARR_OK && log_length(&log) == length + 7 + ROWS_AFTER_RESTART &&
                         log_is_right(&log, NULL);
    return goes_on ? GOOD : CANNOT_GO_ON;
}

static void cut(const char *kind) {
    int status = 0;
    medium_save(image);
    const pid_t child = fork();
    if (child == 0) _exit(restart());
    if (child < 0 || waitpid(child, &status, 0) != child) abort();
    const int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    const char *verdict = code == GOOD           ? "good"
                          : code == LOST_ROWS    ? "lost"
                          : code == CANNOT_GO_ON ? "stuck"
                                                 : "crashed";
    printf("%s %ld %s\n", kind, acknowledged, verdict);
    fflush(stdout);
    getchar();
}

int main(int argc, char **argv) {
    static sensor_log log;
    zarr_error error;
    if (argc != 4) return 2;
    layout = log_layout();
    if (strcmp(argv[1], "sharded") == 0) { /* With folders for chunks, and an index to patch. */
        layout.shards[0] = 3 * (uint64_t)CHUNK_ROWS;
        layout.shards[1] = CHANNELS;
        layout.separator = '/';
        layout.index_first = true;
    }
    image = argv[3];
    medium_format(medium_usual_size);
    medium_on_cut = cut;
    zarr_status status = log_open(&log, &layout, &error);
    for (long left = strtol(argv[2], NULL, 10); status == ZARR_OK; left--) {
        acknowledged = log_length(&log);
        cut("acknowledged");
        if (left == 0) return 0;
        status = log_append(&log, BATCH, &error);
    }
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
