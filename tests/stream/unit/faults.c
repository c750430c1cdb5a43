/* Each allocation fails in turn, and so does each change of the store. The stream must say so, and then resume. */
#include "spy.h"
#include "unit.h"

static long steps_left = -1, blocks_held;
static bool fails_for_good;

static bool is_due(void) {
    if (steps_left == 0) return steps_left -= !fails_for_good, true;
    steps_left -= steps_left > 0;
    return false;
}

static bool has_failed;

static void *allocate(void *context, size_t size) {
    (void)context;
    if (is_due()) return has_failed = true, NULL;
    blocks_held++;
    return malloc(size);
}

static void release(void *context, void *memory) {
    (void)context;
    blocks_held--;
    free(memory);
}

static zarr_status fill_disk(void *context, store_call call, const char *key) {
    (void)context, (void)key;
    const bool needs_room = call == CALL_BEGIN || call == CALL_WRITE || call == CALL_COMMIT || call == CALL_BARRIER;
    if (!needs_room || !is_due()) return ZARR_OK;
    has_failed = true;
    return ZARR_ERR_NO_SPACE;
}

/* It flushes, ends inside a step, resumes there, and ends after 8 frames. `*published` is what it was last told. */
static zarr_status record_in_two_parts(zarr_store *store, const zarr_stream_desc *desc, uint64_t *published) {
    zarr_stream *stream;
    zarr_status status = zarr_stream_open(&stream, store, "", desc, &last_error);
    if (status != ZARR_OK) return status;
    status = add_frames(stream, desc, 3);
    if (status == ZARR_OK) status = zarr_stream_flush(stream, &last_error);
    if (status == ZARR_OK) status = add_frames(stream, desc, 5);
    if (status != ZARR_OK) CHECK_FAILS("it stays", zarr_stream_flush(stream, &last_error), status, "");
    *published = info_of(stream).published;
    status = zarr_stream_close(stream, &last_error);
    if (status != ZARR_ERR_BUFFER) return status;
    *published = 5;
    return record(store, "", desc, 8);
}

/* Returns whether the failure came before the end. */
static bool fail_and_resume(zarr_store *store, long step, zarr_status cause) {
    zarr_stream_desc desc = small_image();
    zarr_stream *stream;
    uint64_t published = 0;
    char name[32];
    snprintf(name, sizeof name, "step %ld", step);
    desc.value_count = 0;
    desc.array.shards[3] = 8;
    desc.array.chunks[3] = 8;
    desc.array.codec = ZARR_CODEC_NONE;
    has_failed = false;
    steps_left = step;
    const zarr_status status = record_in_two_parts(store, &desc, &published);
    steps_left = -1;
    if (status != ZARR_OK && status != ZARR_ERR_OUTCOME_UNKNOWN) CHECK_FAILS(name, status, cause, "");
    if (status == ZARR_OK) check_recording(name, store, "", &desc, 8);
    if (!CHECK_OK(name, zarr_stream_open(&stream, store, "", &desc, &last_error))) return has_failed;
    CHECK(name, info_of(stream).frames >= published);
    CHECK_OK(name, add_frames(stream, &desc, 8));
    CHECK_OK(name, zarr_stream_close(stream, &last_error));
    check_recording(name, store, "", &desc, 8);
    return has_failed;
}

static void test_every_allocation_may_fail(void) {
    static const zarr_allocator failing = {NULL, allocate, release, NULL};
    long step = 0;
    for (bool more = true; more; step++) {
        zarr_store *store = new_memory((zarr_store_options){.allocator = &failing});
        fails_for_good = step % 2 == 0;
        more = fail_and_resume(store, step, ZARR_ERR_MEMORY);
        zarr_store_close(store, NULL);
        if (!CHECK_EQUAL("leaks", blocks_held, 0)) return;
    }
    CHECK("they were counted", step > 100);
}

static void test_the_disk_may_fill_at_any_moment(void) {
    long step = 0;
    for (bool more = true; more; step++) {
        zarr_store *store, *disk = new_directory((zarr_store_options){0});
        spy watcher = {.before = fill_disk};
        REQUIRE(spy_open(&store, &watcher, disk, &(zarr_store_options){.no_sync = true}, &last_error));
        fails_for_good = true;
        more = fail_and_resume(store, step, ZARR_ERR_NO_SPACE);
        zarr_store_close(store, NULL);
        zarr_store_close(disk, NULL);
    }
    CHECK("they were counted", step > 50);
}

void run_fault_tests(void) {
    RUN(test_every_allocation_may_fail);
    RUN(test_the_disk_may_fill_at_any_moment);
}
