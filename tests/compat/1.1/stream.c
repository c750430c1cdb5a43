/* What 1.1 promised of zarr_stream.h, and of the stages that it is built on. */
#define CHECK_IMPLEMENTATION
#include "check.h"
#define ZARR_STREAM_IMPLEMENTATION
#include "zarr_stream.h"

static zarr_store *store;

static bool holds(const char *path, const void *values, size_t size) {
    uint8_t stored[64];
    zarr_array *array;
    memset(stored, 0xee, sizeof stored);
    REQUIRE(zarr_array_open(&array, store, path, NULL, &last_error));
    REQUIRE(zarr_read(array, NULL, stored, sizeof stored, NULL, &last_error));
    zarr_array_close(array);
    return memcmp(stored, values, size) == 0 && stored[size] == 0xee;
}

static void test_a_padded_step_is_resumed(void) {
    const zarr_stream_desc desc = {
        .array = {.dtype = ZARR_UINT8, .rank = 3, .shape = {0, 2, 2}, .if_exists = ZARR_OPEN_EXISTING},
        .frame_rank = 1,
        .publish_steps = 8};
    zarr_stream *stream;
    zarr_stream_info info;
    REQUIRE(zarr_stream_open(&stream, store, "lines", &desc, &last_error));
    CHECK_OK("write", zarr_stream_write(stream, "abcdefg", 7, &last_error));
    CHECK_OK("flush", zarr_stream_flush(stream, &last_error));
    zarr_stream_get_info(stream, &info);
    CHECK("info", info.frame_size == 2 && info.frames_per_step == 2 && info.frames == 3 && info.published == 2);
    CHECK_FAILS("close", zarr_stream_close(stream, &last_error), ZARR_ERR_BUFFER, "");
    CHECK("padded", holds("lines", "abcdef\0\0", 8));
    REQUIRE(zarr_stream_open(&stream, store, "lines", &desc, &last_error));
    CHECK_OK("add", zarr_stream_add(stream, &(zarr_frame){.data = "GH", .size = 2}, &last_error));
    CHECK_OK("close", zarr_stream_close(stream, &last_error));
    CHECK("whole", holds("lines", "abcdefGH", 8));
}

static void count_release(void *count, const void *data) {
    *(int *)count += data != NULL;
}

static void test_a_queue_feeds_a_pyramid(void) {
    const zarr_stream_axis axes[3] = {{.type = "time", .unit = "second", .scale = 2, .origin = 1}};
    const zarr_stream_value gain = {.name = "gain", .offset = 0, .size = 1, .dtype = ZARR_UINT8, .units = "dB"};
    const zarr_stream_desc desc = {.array = {.dtype = ZARR_UINT8, .rank = 3, .shape = {0, 2, 2}},
                                   .levels = 2,
                                   .method = ZARR_STREAM_MIN,
                                   .axes = axes,
                                   .omero = "{\"channels\": []}",
                                   .name = "film",
                                   .values = &gain,
                                   .value_count = 1,
                                   .values_size = 1};
    const zarr_stream_queue_options options = {.frames = 1, .only_lent = true, .fail_if_full = true};
    int released = 0;
    const zarr_frame frame = {"dc-be", 5, 3, "g", true, count_release, &released};
    zarr_stream *stream;
    zarr_stream_queue *queue;
    zarr_stream_info info;
    REQUIRE(zarr_stream_open(&stream, store, "image", &desc, &last_error));
    REQUIRE(zarr_stream_queue_open(&queue, stream, &options, &last_error));
    CHECK_OK("push", zarr_stream_queue_push(queue, &frame, &last_error));
    CHECK_FAILS("full", zarr_stream_queue_push(queue, &frame, &last_error), ZARR_ERR_TIMEOUT, "");
    zarr_stream_queue_end(queue);
    CHECK_OK("work", zarr_stream_queue_work(queue, &last_error));
    CHECK("done", zarr_stream_queue_get_info(queue, &info) == 0 && info.published == 1 && released == 1);
    CHECK_OK("queue", zarr_stream_queue_close(queue, &last_error));
    CHECK_OK("stream", zarr_stream_close(stream, &last_error));
    CHECK("values", holds("image/0", "dcbe", 4) && holds("image/1", "b", 1) && holds("image/gain", "g", 1));
}

static void stage_two_rows(zarr_stage *stage, zarr_array *array, uint64_t start) {
    CHECK_OK("write", zarr_stage_write(stage, array, &start, (uint64_t[]){2}, NULL, "xy", 2, &last_error));
    CHECK_EQUAL("staged", zarr_stage_length(stage), start);
    CHECK_OK("publish", zarr_stage_publish(stage, start + 2, NULL, &last_error));
    zarr_stage_close(stage);
}

static void test_rows_are_staged(void) {
    const zarr_array_desc desc = {.dtype = ZARR_UINT8, .rank = 1, .chunks = {2}, .dims = {"row"}};
    zarr_array *array;
    zarr_dataset *dataset;
    zarr_stage *stage;
    REQUIRE(zarr_array_create(&array, store, "staged/a", &desc, &last_error));
    REQUIRE(zarr_stage_open(&stage, array, NULL, &last_error));
    stage_two_rows(stage, array, 0);
    zarr_array_close(array);
    REQUIRE(zarr_dataset_open(&dataset, store, "staged", &(zarr_dataset_desc){.dim = "row"}, &last_error));
    REQUIRE(zarr_stage_open_dataset(&stage, dataset, NULL, &last_error));
    stage_two_rows(stage, zarr_dataset_variable(dataset, 0, NULL, NULL), 2);
    zarr_dataset_close(dataset);
    CHECK("values", holds("staged/a", "xyxy", 4));
}

static void note_task(void *done, uint64_t index, uint32_t worker) {
    (void)worker;
    ((char *)done)[index] = '+';
}

static void test_tasks_run(void) {
    char done[] = "---";
    zarr_store_run(store, 2, 3, note_task, done);
    CHECK_TEXT("all", done, "+++");
}

int main(void) {
    REQUIRE(zarr_store_open_memory(&store, NULL, &last_error));
    RUN(test_a_padded_step_is_resumed);
    RUN(test_a_queue_feeds_a_pyramid);
    RUN(test_rows_are_staged);
    RUN(test_tasks_run);
    zarr_store_close(store, NULL);
    return finish_tests();
}
