/* unit FOLDER [queue]: runs the tests, or only those of the queue. */
#define CHECK_IMPLEMENTATION
#include "unit.h"

static const char *scratch;
char folder[1024];

zarr_store *new_directory(zarr_store_options options) {
    static unsigned made;
    zarr_store *store;
    snprintf(folder, sizeof folder, "%s/%u", scratch, made++);
    REQUIRE(zarr_store_open_dir(&store, folder, &options, &last_error));
    return store;
}

zarr_store *new_memory(zarr_store_options options) {
    zarr_store *store;
    REQUIRE(zarr_store_open_memory(&store, &options, &last_error));
    return store;
}

int main(int count, char **arguments) {
    if (count < 2) return EXIT_FAILURE;
    scratch = arguments[1];
    run_queue_tests();
    if (count > 2) return finish_tests();
    run_model_tests();
    run_refusal_tests();
    run_fault_tests();
#ifndef _WIN32
    run_process_tests();
#endif
    return finish_tests();
}
