/* Fork, and the limit on open files. */
#include "unit.h"
#ifndef _WIN32

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void test_either_side_of_a_fork_goes_on(void) {
    const zarr_stream_desc desc = small_image();
    for (int in_child = 0; in_child < 2; in_child++) {
        zarr_store *store = new_directory((zarr_store_options){.threads = 2});
        zarr_stream *stream;
        int status;
        REQUIRE(zarr_stream_open(&stream, store, "", &desc, &last_error));
        REQUIRE(add_frames(stream, &desc, 7));
        const pid_t child = fork();
        if (child == 0) _exit(in_child && (add_frames(stream, &desc, 14) || zarr_stream_close(stream, NULL)));
        CHECK("the child", waitpid(child, &status, 0) == child && status == 0);
        /* A parent that goes on in spite of the rule is told, and harms nothing. */
        add_frames(stream, &desc, 14);
        CHECK_FAILS("the parent", zarr_stream_close(stream, &last_error), in_child ? ZARR_ERR_CONFLICT : ZARR_OK, "");
        check_recording("stored", store, "", &desc, 14);
        zarr_store_close(store, NULL);
    }
}

static void test_more_shards_are_open_than_files_may_be(void) {
    zarr_stream_desc desc = small_image();
    struct rlimit before, few;
    memcpy(desc.array.shape, (uint64_t[]){0, 2, 40, 40}, sizeof(uint64_t[4]));
    memcpy(desc.array.chunks, (uint64_t[]){1, 1, 3, 3}, sizeof(uint64_t[4]));
    memcpy(desc.array.shards, (uint64_t[]){2, 1, 3, 3}, sizeof(uint64_t[4])); /* 490 in a row. */
    zarr_store *store = new_directory((zarr_store_options){.threads = 8});
    CHECK("get", getrlimit(RLIMIT_NOFILE, &before) == 0);
    few = before;
    few.rlim_cur = 100;
    CHECK("set", setrlimit(RLIMIT_NOFILE, &few) == 0);
    if (CHECK_OK("record", record(store, "", &desc, 6))) check_recording("stored", store, "", &desc, 6);
    setrlimit(RLIMIT_NOFILE, &before);
    zarr_store_close(store, NULL);
}

void run_process_tests(void) {
    RUN(test_either_side_of_a_fork_goes_on);
    RUN(test_more_shards_are_open_than_files_may_be);
}

#endif
