/* The queue, before a store that the test can stall and fail. */
#include "spy.h"
#include "unit.h"

#include <pthread.h>
#include <sched.h>

typedef struct rig {
    zarr_stream_desc desc;
    zarr_store *disk, *store;
    spy watcher;
    zarr_stream *stream;
    zarr_stream_queue *queue;
    pthread_t worker;
    zarr_status outcome; /* The worker's. */
    int is_stalled, is_full, released;
    char published[8]; /* A digit for each frame that was released. */
} rig;

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_SEQ_CST)

static zarr_status hold_writes(void *context, store_call call, const char *key) {
    rig *test = context;
    (void)key;
    while (call == CALL_WRITE && LOAD(test->is_stalled)) sched_yield();
    return call == CALL_WRITE && LOAD(test->is_full) ? ZARR_ERR_NO_SPACE : ZARR_OK;
}

static void *work(void *context) {
    rig *test = context;
    test->outcome = zarr_stream_queue_work(test->queue, NULL);
    return NULL;
}

static void start(rig *test, zarr_stream_queue_options options) {
    *test = (rig){.desc = small_image(), .disk = new_directory((zarr_store_options){0})};
    test->watcher = (spy){.context = test, .before = hold_writes};
    REQUIRE(spy_open(&test->store, &test->watcher, test->disk, &(zarr_store_options){.threads = 2, .no_sync = true},
                     &last_error));
    REQUIRE(zarr_stream_open(&test->stream, test->store, "", &test->desc, &last_error));
    REQUIRE(zarr_stream_queue_open(&test->queue, test->stream, &options, &last_error));
    if (pthread_create(&test->worker, NULL, work, test) != 0) abort();
}

static void finish(rig *test, zarr_status expected, uint64_t frames) {
    zarr_stream_queue_end(test->queue);
    pthread_join(test->worker, NULL);
    CHECK_EQUAL("the worker", test->outcome, expected);
    CHECK_FAILS("the queue", zarr_stream_queue_close(test->queue, &last_error), expected, "");
    CHECK_FAILS("the stream", zarr_stream_close(test->stream, &last_error), expected, "");
    check_recording("stored", test->disk, "", &test->desc, frames);
    zarr_store_close(test->store, NULL);
    zarr_store_close(test->disk, NULL);
}

static void give_back(void *context, const void *data) {
    __atomic_add_fetch(&((rig *)context)->released, 1, __ATOMIC_SEQ_CST);
    free((void *)(uintptr_t)data);
}

static zarr_status push(rig *test, uint64_t number, bool lends) {
    uint16_t *pixels = malloc(MAX_PIXELS * sizeof *pixels);
    stamp values;
    if (pixels == NULL) abort();
    zarr_frame frame = make_frame(&test->desc, number, pixels, &values);
    if (number % 3 == 0) { /* Rows of 7 pixels become rows of 8. */
        for (size_t row = 4; row > 0; row--) memmove(pixels + 8 * row, pixels + 7 * row, 14);
        frame.row_stride = 16;
        frame.size = 78;
    }
    frame.release = lends ? give_back : NULL;
    frame.context = test;
    const zarr_status status = zarr_stream_queue_push(test->queue, &frame, &last_error);
    if (status != ZARR_OK || !lends) free(pixels);
    return status;
}

static void test_copied_and_lent_frames_keep_their_order(void) {
    rig test;
    start(&test, (zarr_stream_queue_options){.frames = 3});
    for (uint64_t number = 0; number < 60; number++) {
        zarr_stream_info info;
        CHECK_OK("push", push(&test, number, number % 2 == 0));
        const size_t queued = zarr_stream_queue_get_info(test.queue, &info);
        CHECK("info", queued <= 3 && info.frames + queued == number + 1);
    }
    finish(&test, ZARR_OK, 60);
    CHECK_EQUAL("released", test.released, 30);
}

static void test_a_slow_store_fills_the_queue_and_drops_nothing(void) {
    rig test;
    start(&test, (zarr_stream_queue_options){.frames = 4, .only_lent = true, .fail_if_full = true});
    STORE(test.is_stalled, 1);
    CHECK_FAILS("a copy", push(&test, 0, false), ZARR_ERR_ARGUMENT, "only frames that are lent");
    for (uint64_t number = 0; number < 4; number++) CHECK_OK("room", push(&test, number, true));
    CHECK_FAILS("full", push(&test, 4, true), ZARR_ERR_TIMEOUT, "the queue is full");
    STORE(test.is_stalled, 0);
    for (uint64_t number = 4; number < 12; number++)
        while (push(&test, number, true) == ZARR_ERR_TIMEOUT) sched_yield();
    zarr_stream_queue_end(test.queue);
    CHECK_FAILS("ended", push(&test, 12, true), ZARR_ERR_ARGUMENT, "has ended");
    finish(&test, ZARR_OK, 12);
}

static void note_published(void *context, const void *data) {
    rig *test = context;
    (void)data;
    test->published[test->released++] = (char)('0' + info_of(test->stream).published);
}

/* Steps of two frames, and no worker until the queue is full. */
static void test_waiting_steps_are_published_together(void) {
    rig test = {.desc = small_image(), .store = new_memory((zarr_store_options){0})};
    uint16_t pixels[7][MAX_PIXELS];
    memset(test.desc.array.shards, 0, sizeof test.desc.array.shards);
    test.desc.array.chunks[0] = 1;
    REQUIRE(zarr_stream_open(&test.stream, test.store, "", &test.desc, &last_error));
    REQUIRE(zarr_stream_queue_open(&test.queue, test.stream, NULL, &last_error));
    for (uint64_t number = 0; number < COUNT(pixels); number++) {
        stamp values;
        zarr_frame frame = make_frame(&test.desc, number, pixels[number], &values);
        frame.release = note_published;
        frame.context = &test;
        REQUIRE(zarr_stream_queue_push(test.queue, &frame, &last_error));
    }
    zarr_error earlier = {.status = ZARR_ERR_IO, .message = "earlier"};
    CHECK_EQUAL("the queue", zarr_stream_queue_close(test.queue, &earlier), ZARR_OK);
    CHECK_TEXT("published after each frame", test.published, "0000066");
    CHECK_OK("without the queue", add_frames(test.stream, &test.desc, 8));
    CHECK_EQUAL("published at once", info_of(test.stream).published, 8);
    CHECK_EQUAL("the stream", zarr_stream_close(test.stream, &earlier), ZARR_OK);
    CHECK_EQUAL("no stream", zarr_stream_close(NULL, &earlier), ZARR_OK);
    CHECK_TEXT("closing keeps an earlier failure", earlier.message, "earlier");
    check_recording("stored", test.store, "", &test.desc, 8);
    zarr_store_close(test.store, NULL);
}

static void *fill_disk_soon(void *context) {
    rig *test = context;
    for (int i = 0; i < 200; i++) sched_yield();
    STORE(test->is_full, 1);
    STORE(test->is_stalled, 0);
    return NULL;
}

static void test_a_waiting_producer_gets_the_failure_of_the_worker(void) {
    rig test;
    pthread_t other;
    zarr_stream_info info;
    start(&test, (zarr_stream_queue_options){.frames = 2});
    for (uint64_t number = 0; number < 4; number++) CHECK_OK("before", push(&test, number, true));
    while (zarr_stream_queue_get_info(test.queue, &info) > 0) sched_yield();
    STORE(test.is_stalled, 1);
    for (uint64_t number = 5; number < 7; number++) CHECK_OK("queued", push(&test, number, true));
    if (pthread_create(&other, NULL, fill_disk_soon, &test) != 0) abort();
    CHECK_FAILS("woken", push(&test, 7, true), ZARR_ERR_NO_SPACE, "injected failure");
    pthread_join(other, NULL);
    finish(&test, ZARR_ERR_NO_SPACE, 4);
    CHECK_EQUAL("released", test.released, 6);
}

typedef struct camera {
    zarr_store *store;
    char path[8];
    zarr_status outcome;
} camera;

static void *film(void *context) {
    camera *self = context;
    const zarr_stream_desc desc = small_image();
    zarr_stream *stream;
    self->outcome = zarr_stream_open(&stream, self->store, self->path, &desc, NULL);
    for (uint64_t number = 0; self->outcome == ZARR_OK && number < 18; number++) {
        uint16_t pixels[MAX_PIXELS];
        stamp values;
        const zarr_frame frame = make_frame(&desc, number, pixels, &values);
        zarr_stream_add(stream, &frame, NULL);
    }
    if (self->outcome == ZARR_OK) self->outcome = zarr_stream_close(stream, NULL);
    return NULL;
}

static void test_streams_share_a_store(void) {
    const zarr_stream_desc desc = small_image();
    zarr_store *store = new_directory((zarr_store_options){.threads = 2, .no_sync = true});
    camera cameras[] = {{store, "p/a", ZARR_OK}, {store, "p/b", ZARR_OK}, {store, "q", ZARR_OK}};
    pthread_t threads[COUNT(cameras)];
    for (size_t i = 0; i < COUNT(cameras); i++)
        if (pthread_create(&threads[i], NULL, film, &cameras[i]) != 0) abort();
    for (size_t i = 0; i < COUNT(cameras); i++) {
        pthread_join(threads[i], NULL);
        if (CHECK_EQUAL(cameras[i].path, cameras[i].outcome, ZARR_OK))
            check_recording(cameras[i].path, store, cameras[i].path, &desc, 18);
    }
    zarr_store_close(store, NULL);
}

void run_queue_tests(void) {
    RUN(test_copied_and_lent_frames_keep_their_order);
    RUN(test_a_slow_store_fills_the_queue_and_drops_nothing);
    RUN(test_waiting_steps_are_published_together);
    RUN(test_a_waiting_producer_gets_the_failure_of_the_worker);
    RUN(test_streams_share_a_store);
}
