/* One process logs samples while another prints them as they are committed. The reader takes no lock. */
#define ZARR_IMPLEMENTATION
#include "zarr.h"

#include <poll.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SAMPLES = 50, PAUSE_MS = 2 };

/* The appender commits a chunk at a time, and the rest when it is closed. */
static bool log_samples(zarr_array *array, zarr_error *error) {
    zarr_appender *appender;
    bool failed = zarr_appender_open(&appender, array, NULL, error);
    for (int i = 0; !failed && i < SAMPLES; i++) {
        const double sample = i / 2.0;
        failed = zarr_appender_write(appender, &sample, sizeof sample, error);
        poll(NULL, 0, PAUSE_MS);
    }
    return zarr_appender_close(appender, failed ? NULL : error) || failed;
}

static bool follow(zarr_array *array, pid_t logger, zarr_error *error) {
    zarr_region next = {.count = {1}};
    int logger_status = 0;
    for (bool running = true; running; poll(NULL, 0, PAUSE_MS)) {
        running = waitpid(logger, &logger_status, WNOHANG) == 0;
        if (zarr_refresh(array, NULL, error) != ZARR_OK) return true;
        for (double sample; next.start[0] < zarr_array_length(array, 0); next.start[0]++) {
            if (zarr_read(array, &next, &sample, sizeof sample, NULL, error) != ZARR_OK) return true;
            printf("%llu: %g\n", (unsigned long long)next.start[0], sample);
        }
    }
    return logger_status != 0;
}

int main(int argc, char **argv) {
    const zarr_array_desc desc = {.dtype = ZARR_FLOAT64, .rank = 1, .chunks = {8}, .if_exists = ZARR_OVERWRITE};
    zarr_store *store = NULL;
    zarr_array *array = NULL;
    zarr_error error;
    bool failed = zarr_store_open_dir(&store, argc > 1 ? argv[1] : "live.zarr", NULL, &error) ||
                  zarr_array_create(&array, store, "temperature", &desc, &error);
    const pid_t logger = failed ? -1 : fork();
    failed = logger < 0 || (logger == 0 ? log_samples(array, &error) : follow(array, logger, &error));
    if (failed) fprintf(stderr, "failed. %s\n", error.message);
    zarr_array_close(array);
    zarr_store_close(store, NULL);
    return failed;
}
