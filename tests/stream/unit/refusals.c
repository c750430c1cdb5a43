/* What a stream refuses leaves the store as it was. */
#include "unit.h"

#include <math.h>

static zarr_store *store;
static uint8_t before[1 << 16];
static size_t before_size;

static void start_with_an_image(void) {
    const zarr_stream_desc desc = small_image();
    store = new_memory((zarr_store_options){0});
    REQUIRE(record(store, "image", &desc, 6));
    REQUIRE(zarr_store_to_bytes(store, before, sizeof before, &before_size, &last_error));
}

static void expect_refusal(const char *path, const zarr_stream_desc *desc, zarr_status status, const char *words) {
    static uint8_t after[sizeof before];
    size_t size;
    CHECK_FAILS(words, record(store, path, desc, 8), status, words);
    REQUIRE(zarr_store_to_bytes(store, after, sizeof after, &size, &last_error));
    CHECK(words, size == before_size && memcmp(before, after, size) == 0);
}

static void expect_bad(zarr_stream_desc desc, zarr_status status, const char *words) {
    expect_refusal("new", &desc, status, words);
    desc.array.if_exists = ZARR_OVERWRITE;
    expect_refusal("image", &desc, status, words);
}

#define BAD(change, status, words) (desc = small_image(), change, expect_bad(desc, status, words))
#define CANNOT_RESUME(change, words)                                                                                   \
    (desc = small_image(), change, expect_refusal("image", &desc, ZARR_ERR_EXISTS, words))

static void test_bad_descriptions_change_nothing(void) {
    static const zarr_stream_value twice[] = {{"v", 0, 0, ZARR_UINT8, NULL}, {"v", 1, 0, ZARR_UINT8, NULL}};
    static const zarr_stream_value nested[] = {{"v", 0, 0, ZARR_UINT8, NULL}, {"a/b", 1, 0, ZARR_UINT8, NULL}};
    const zarr_stream_axis endless[4] = {{.scale = (double)INFINITY}};
    const zarr_options converting = {.as_dtype = ZARR_UINT8};
    zarr_stream_desc desc;
    start_with_an_image();
    BAD(desc.array.shape[0] = 1, ZARR_ERR_ARGUMENT, "the first axis grows");
    BAD(desc.array.shape[2] = 0, ZARR_ERR_ARGUMENT, "the first axis grows");
    BAD(desc.array.rank = 1, ZARR_ERR_ARGUMENT, "the rank is 1");
    BAD(desc.array.dims[1] = NULL, ZARR_ERR_ARGUMENT, "axis 1 needs a name");
    BAD((desc.array.dims[0] = "c", desc.array.dims[1] = "t"), ZARR_ERR_ARGUMENT, "out of OME-Zarr's order");
    BAD((desc.array.dims[1] = "x", desc.array.dims[3] = "c"), ZARR_ERR_ARGUMENT, "out of OME-Zarr's order");
    BAD(desc.array.dims[2] = "x", ZARR_ERR_ARGUMENT, "comes twice");
    BAD(desc.array.dtype = ZARR_COMPLEX64, ZARR_ERR_TYPE, "an image holds");
    BAD((desc.array.dtype = ZARR_STRING, desc.array.fill_json = NULL, desc.levels = 0, desc.name = "s"), ZARR_ERR_TYPE,
        "variable length");
    BAD(desc.array.shards[3] = 6, ZARR_ERR_ARGUMENT, "");
    BAD(desc.array.format = 2, ZARR_ERR_ARGUMENT, "");
    BAD(desc.array.attributes = "[1]", ZARR_ERR_ARGUMENT, "");
    BAD(desc.array.options = &converting, ZARR_ERR_ARGUMENT, "as_dtype");
    BAD(desc.array.shape[1] = UINT64_C(1) << 32, ZARR_ERR_LIMIT, "2^32 frames");
    BAD(desc.array.shape[2] = desc.array.shape[3] = UINT64_C(1) << 31, ZARR_ERR_LIMIT, "");
    BAD(desc.levels = 25, ZARR_ERR_LIMIT, "more than 24 levels");
    BAD(desc.method = 4, ZARR_ERR_ARGUMENT, "no method");
    BAD(desc.frame_rank = 1, ZARR_ERR_ARGUMENT, "frames of two");
    BAD(desc.axes = endless, ZARR_ERR_ARGUMENT, "finite scale");
    BAD(desc.omero = "{", ZARR_ERR_ARGUMENT, "omero");
    BAD(desc.levels = 0, ZARR_ERR_ARGUMENT, "either levels or a name");
    BAD(desc.values_size = 9, ZARR_ERR_ARGUMENT, "\"gain\" ends past values_size");
    BAD(desc.values = twice, ZARR_ERR_ARGUMENT, "two arrays are named \"v\"");
    BAD(desc.values = nested, ZARR_ERR_ARGUMENT, "cannot name an array");
    zarr_store_close(store, NULL);
}

static void test_a_shard_without_lengths_holds_whole_steps(void) {
    const zarr_stream_desc desc = {.array = {.dtype = ZARR_UINT8, .rank = 4, .shape = {0, 3, 5, 2050}, .shards = {8}}};
    const uint64_t wanted[] = {8, 3, 5, 2052}; /* Three tiles of 684. */
    zarr_stream *stream;
    zarr_array *array;
    zarr_array_info info;
    store = new_memory((zarr_store_options){0});
    REQUIRE(zarr_stream_open(&stream, store, "", &desc, &last_error));
    REQUIRE(zarr_stream_close(stream, &last_error));
    REQUIRE(zarr_array_open(&array, store, "", NULL, &last_error));
    zarr_array_get_info(array, &info);
    CHECK("shards", memcmp(info.shards, wanted, sizeof wanted) == 0);
    zarr_array_close(array);
    zarr_store_close(store, NULL);
}

static void test_only_the_same_stream_resumes(void) {
    zarr_stream_desc desc;
    start_with_an_image();
    CANNOT_RESUME(desc.array.if_exists = ZARR_FAIL_IF_EXISTS, "image");
    CANNOT_RESUME(desc.array.dtype = ZARR_INT16, "image/0");
    CANNOT_RESUME(desc.array.shape[3] = 8, "image/0");
    CANNOT_RESUME(desc.array.dims[0] = "time", "");
    CANNOT_RESUME(desc.levels = 1, "has the array \"1\"");
    CANNOT_RESUME(desc.levels = 3, "has no array \"2\"");
    CANNOT_RESUME(desc.method = ZARR_STREAM_MAX, "the same method");
    CANNOT_RESUME(desc.value_count = 1, "has the array \"gain\"");
    CANNOT_RESUME((desc.levels = 0, desc.value_count = 0), "image");
    zarr_store_close(store, NULL);
}

static void test_a_bad_frame_leaves_the_stream_usable(void) {
    const zarr_stream_desc desc = small_image();
    uint16_t pixels[MAX_PIXELS];
    stamp values;
    zarr_stream *stream;
    store = new_memory((zarr_store_options){0});
    REQUIRE(zarr_stream_open(&stream, store, "", &desc, &last_error));
    zarr_frame frame = make_frame(&desc, 0, pixels, &values);
    frame.size++;
    CHECK_FAILS("long", zarr_stream_add(stream, &frame, &last_error), ZARR_ERR_BUFFER, "has 71 bytes, but needs 70");
    frame.row_stride = 15;
    CHECK_FAILS("short", zarr_stream_add(stream, &frame, &last_error), ZARR_ERR_BUFFER, "needs 74");
    frame.row_stride = SIZE_MAX;
    CHECK_FAILS("huge", zarr_stream_add(stream, &frame, &last_error), ZARR_ERR_BUFFER, "needs");
    frame.row_stride = 13;
    CHECK_FAILS("rows", zarr_stream_add(stream, &frame, &last_error), ZARR_ERR_ARGUMENT, "row_stride");
    frame.values = NULL;
    CHECK_FAILS("values", zarr_stream_add(stream, &frame, &last_error), ZARR_ERR_ARGUMENT, "values");
    CHECK_FAILS("bytes", zarr_stream_write(stream, pixels, 2, &last_error), ZARR_ERR_ARGUMENT, "zarr_stream_add");
    CHECK_FAILS("no frame", zarr_stream_add(stream, NULL, &last_error), ZARR_ERR_ARGUMENT, "NULL");
    CHECK_FAILS("no stream", zarr_stream_flush(NULL, &last_error), ZARR_ERR_ARGUMENT, "NULL");
    CHECK_OK("good", add_frames(stream, &desc, 2));
    CHECK_OK("close", zarr_stream_close(stream, &last_error));
    check_recording("after", store, "", &desc, 2);
    zarr_store_close(store, NULL);
}

static void test_a_second_writer_ends_the_first(void) {
    const zarr_stream_desc desc = small_image();
    for (int in_memory = 0; in_memory < 2; in_memory++) {
        zarr_stream *stream;
        store = (in_memory ? new_memory : new_directory)((zarr_store_options){.no_sync = true});
        REQUIRE(zarr_stream_open(&stream, store, "", &desc, &last_error));
        REQUIRE(add_frames(stream, &desc, 5));
        CHECK_OK("the second", record(store, "", &desc, 10));
        const zarr_status status = add_frames(stream, &desc, 8);
        CHECK("the first", status == ZARR_ERR_CONDITION || status == ZARR_ERR_CONFLICT);
        CHECK_FAILS("close", zarr_stream_close(stream, &last_error), status, "");
        check_recording("the second's", store, "", &desc, 10);
        zarr_store_close(store, NULL);
    }
}

void run_refusal_tests(void) {
    RUN(test_bad_descriptions_change_nothing);
    RUN(test_a_shard_without_lengths_holds_whole_steps);
    RUN(test_only_the_same_stream_resumes);
    RUN(test_a_bad_frame_leaves_the_stream_usable);
    RUN(test_a_second_writer_ends_the_first);
}
