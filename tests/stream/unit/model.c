/* Random layouts, fed in random ways, against the model. STREAM_LAYOUTS says how many. */
#include "unit.h"

typedef struct session {
    uint64_t random;
    char name[32];
    zarr_store *store;
    const char *path;
    zarr_stream_desc desc;
    zarr_stream *stream;
    size_t partial_size; /* What the stream has of the next frame. */
} session;

static uint32_t below(session *test, uint64_t limit) {
    return (uint32_t)(next_random(&test->random) % limit);
}

static void draw_layout(session *test) {
    static const char *const names[] = {"t", "c", "z", "y", "x"};
    zarr_stream_desc *desc = &test->desc;
    zarr_array_desc *array = &desc->array;
    desc->levels = below(test, 2) * (1 + below(test, 4));
    desc->frame_rank = desc->levels > 0 ? 2 : 1 + below(test, 3);
    desc->name = below(test, 2) ? "frames" : NULL;
    desc->publish_steps = below(test, 4) == 0 ? below(test, 9) : 0;
    if ((desc->levels > 0 || desc->name != NULL) && below(test, 2)) give_stamps(desc);
    *array = (zarr_array_desc){.dtype = ZARR_UINT16, .fill_json = "7", .if_exists = ZARR_OPEN_EXISTING};
    array->rank = desc->frame_rank + 1 + below(test, desc->frame_rank == 3 ? 2 : 3);
    array->format = below(test, 4) == 0 ? 2 : 3;
    array->codec = below(test, 2) ? ZARR_CODEC_NONE : ZARR_CODEC_BLOSC_LZ4;
    array->big_endian = below(test, 8) == 0;
    array->order_f = below(test, 8) == 0;
    const bool has_shards = array->format == 3 && below(test, 3) > 0, has_chunks = below(test, 10) > 0;
    array->index_first = has_shards && below(test, 4) == 0;
    for (uint32_t axis = 0; axis < array->rank; axis++) {
        const bool is_outer = axis + desc->frame_rank < array->rank;
        const uint64_t length = 1 + below(test, is_outer ? 4 : desc->frame_rank == 3 ? 6 : 37);
        const uint64_t chunk = is_outer ? 1 + below(test, 2) * below(test, 4) : length / 3 + 1 + below(test, length);
        array->shape[axis] = axis > 0 ? length : 0;
        array->dims[axis] = names[axis > 0 ? 5 - array->rank + axis : 0];
        array->chunks[axis] = has_chunks ? chunk : 0;
        array->shards[axis] = has_shards ? chunk * (1 + below(test, 3)) : 0;
    }
}

static void add_padded_frame(session *test) {
    uint16_t pixels[MAX_PIXELS];
    stamp values;
    const zarr_stream_desc *desc = &test->desc;
    zarr_frame frame = make_frame(desc, info_of(test->stream).frames, pixels, &values);
    const size_t rows = desc->frame_rank > 1 ? (size_t)desc->array.shape[desc->array.rank - desc->frame_rank] : 1;
    const size_t row_size = frame.size / rows, stride = row_size + below(test, 2) * below(test, 8);
    uint8_t *padded = malloc(frame.size = (rows - 1) * stride + row_size);
    if (padded == NULL) abort();
    for (size_t row = 0; row < rows; row++) memcpy(padded + row * stride, (uint8_t *)pixels + row * row_size, row_size);
    frame.data = padded;
    frame.row_stride = stride > row_size ? stride : 0;
    frame.flush = below(test, 10) == 0;
    CHECK_OK(test->name, zarr_stream_add(test->stream, &frame, &last_error));
    free(padded);
}

static void write_bytes(session *test) {
    enum { MOST_FRAMES = 14 };
    static uint16_t pixels[MAX_PIXELS * (MOST_FRAMES + 1)];
    const zarr_stream_info info = info_of(test->stream);
    const size_t whole = below(test, 2) * below(test, MOST_FRAMES) * info.frame_size;
    const size_t size = whole + (below(test, 2) ? info.frame_size - test->partial_size : below(test, info.frame_size));
    stamp unused;
    for (size_t i = 0; i * info.frame_size < test->partial_size + size; i++)
        make_frame(&test->desc, info.frames + i, pixels + i * info.frame_size / 2, &unused);
    CHECK_OK(test->name, zarr_stream_write(test->stream, (uint8_t *)pixels + test->partial_size, size, &last_error));
    CHECK_EQUAL(test->name, info_of(test->stream).frames, info.frames + (test->partial_size + size) / info.frame_size);
    test->partial_size = (test->partial_size + size) % info.frame_size;
}

static void flush_and_compare(session *test) {
    CHECK_OK(test->name, zarr_stream_flush(test->stream, &last_error));
    const zarr_stream_info info = info_of(test->stream);
    CHECK(test->name, info.published >= info.frames - info.frames % info.frames_per_step);
    check_recording(test->name, test->store, test->path, &test->desc, info.published);
}

/* Returns the number of frames that are stored. */
static uint64_t run_once(session *test, uint64_t stored) {
    if (!CHECK_OK(test->name, zarr_stream_open(&test->stream, test->store, test->path, &test->desc, &last_error)))
        return stored;
    CHECK_EQUAL(test->name, info_of(test->stream).frames, stored);
    const uint64_t per_step = frames_in_step(&test->desc), end = stored + below(test, 6 * per_step);
    test->partial_size = 0;
    while (info_of(test->stream).frames < end) {
        const bool as_bytes = test->partial_size > 0 || (test->desc.value_count == 0 && below(test, 2));
        (as_bytes ? write_bytes : add_padded_frame)(test);
        if (last_error.status != ZARR_OK) break;
        if (below(test, 4 * per_step) == 0) flush_and_compare(test);
    }
    const zarr_stream_info info = info_of(test->stream);
    if (info.published % per_step == 0)
        check_recording(test->name, test->store, test->path, &test->desc, info.published);
    const bool is_short = test->partial_size > 0 || info.frames % per_step != 0;
    CHECK_FAILS(test->name, zarr_stream_close(test->stream, &last_error), is_short ? ZARR_ERR_BUFFER : ZARR_OK,
                "the input ended early");
    check_recording(test->name, test->store, test->path, &test->desc, info.frames);
    return info.frames;
}

static void test_random_streams_equal_the_model(void) {
    const char *wanted = getenv("STREAM_LAYOUTS");
    for (unsigned long seed = 0; seed < (wanted != NULL ? strtoul(wanted, NULL, 10) : 100); seed++) {
        session test = {.random = seed, .path = seed % 3 == 0 ? "" : "a/b"};
        const zarr_store_options options = {.threads = seed % 5 == 0 ? 3 : 1, .no_sync = seed % 8 != 0};
        snprintf(test.name, sizeof test.name, "seed %lu", seed);
        test.store = seed % 2 == 0 ? new_directory(options) : new_memory(options);
        draw_layout(&test);
        for (uint64_t round = 0, stored = 0; round < 3; round++) stored = run_once(&test, stored);
        zarr_store_close(test.store, NULL);
    }
}

static void test_steps_appear_with_their_row_of_shards(void) {
    for (uint64_t asked = 0; asked <= 3; asked += 3) {
        zarr_stream_desc desc = small_image();
        zarr_store *store = new_memory((zarr_store_options){0});
        zarr_stream *stream;
        desc.publish_steps = asked;
        REQUIRE(zarr_stream_open(&stream, store, "", &desc, &last_error));
        for (uint64_t frames = 0, at_once = asked == 0 ? 4 : 8; frames <= 18; frames++) {
            REQUIRE(add_frames(stream, &desc, frames));
            CHECK_EQUAL("published", info_of(stream).published, frames / at_once * at_once);
            check_recording("visible", store, "", &desc, frames / at_once * at_once);
        }
        REQUIRE(zarr_stream_close(stream, &last_error));
        zarr_store_close(store, NULL);
    }
}

void run_model_tests(void) {
    RUN(test_random_streams_equal_the_model);
    RUN(test_steps_appear_with_their_row_of_shards);
}
