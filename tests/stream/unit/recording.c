/* The frames that the tests record, and a plain model of what must then be stored. */
#include "unit.h"

#include <math.h>

void give_stamps(zarr_stream_desc *desc) {
    static const zarr_stream_value values[] = {{ZARR_MEMBER(stamp, time), ZARR_FLOAT64, "s"},
                                               {ZARR_MEMBER(stamp, gain), ZARR_UINT16, NULL}};
    desc->values = values;
    desc->value_count = COUNT(values);
    desc->values_size = sizeof(stamp);
}

zarr_stream_desc small_image(void) {
    zarr_stream_desc desc = {.array = {.dtype = ZARR_UINT16,
                                       .rank = 4,
                                       .shape = {0, 2, 5, 7},
                                       .chunks = {1, 1, 4, 4},
                                       .shards = {2, 2, 8, 4},
                                       .dims = {"t", "c", "y", "x"},
                                       .fill_json = "7",
                                       .if_exists = ZARR_OPEN_EXISTING},
                             .levels = 2};
    give_stamps(&desc);
    return desc;
}

static uint32_t outer_rank(const zarr_stream_desc *desc) {
    return desc->array.rank - (desc->frame_rank != 0 ? desc->frame_rank : desc->array.rank > 2 ? 2 : 1);
}

static size_t product(const uint64_t *lengths, uint32_t first, uint32_t end) {
    size_t count = 1;
    while (first < end) count *= (size_t)lengths[first++];
    return count;
}

size_t pixels_in_frame(const zarr_stream_desc *desc) {
    return product(desc->array.shape, outer_rank(desc), desc->array.rank);
}

uint64_t frames_in_step(const zarr_stream_desc *desc) {
    return product(desc->array.shape, 1, outer_rank(desc));
}

/* Every fifth frame is all fill, so some chunks and shards are not stored. */
zarr_frame make_frame(const zarr_stream_desc *desc, uint64_t number, uint16_t *pixels, stamp *values) {
    const size_t count = pixels_in_frame(desc);
    uint64_t state = number;
    for (size_t i = 0; i < count; i++) pixels[i] = number % 5 == 4 ? FILL : (uint16_t)next_random(&state);
    memset(values, 0, sizeof *values);
    values->time = (double)number / 4;
    values->gain = (uint16_t)(number + 1);
    return (zarr_frame){.data = pixels, .size = count * 2, .values = desc->value_count > 0 ? values : NULL};
}

zarr_stream_info info_of(const zarr_stream *stream) {
    zarr_stream_info info;
    zarr_stream_get_info(stream, &info);
    return info;
}

zarr_status add_frames(zarr_stream *stream, const zarr_stream_desc *desc, uint64_t end) {
    zarr_status status = ZARR_OK;
    for (uint64_t number = info_of(stream).frames; status == ZARR_OK && number < end; number++) {
        uint16_t pixels[MAX_PIXELS];
        stamp values;
        const zarr_frame frame = make_frame(desc, number, pixels, &values);
        status = zarr_stream_add(stream, &frame, &last_error);
    }
    return status;
}

zarr_status record(zarr_store *store, const char *path, const zarr_stream_desc *desc, uint64_t end) {
    zarr_stream *stream;
    const zarr_status status = zarr_stream_open(&stream, store, path, desc, &last_error);
    if (status != ZARR_OK) return status;
    add_frames(stream, desc, end);
    return zarr_stream_close(stream, &last_error);
}

/* In place, by the mean. */
static void halve(uint16_t *pixels, size_t height, size_t width) {
    uint16_t *out = pixels;
    for (size_t y = 0; y < height; y += 2) {
        for (size_t x = 0; x < width; x += 2) {
            double sum = 0, count = 0;
            for (size_t i = y; i < y + 2 && i < height; i++)
                for (size_t j = x; j < x + 2 && j < width; j++) sum += pixels[i * width + j], count++;
            *out++ = (uint16_t)rint(sum / count);
        }
    }
}

/* Returns the number of pixels. */
static size_t model_frame(const zarr_stream_desc *desc, uint64_t number, uint32_t level, uint16_t *pixels) {
    size_t height = (size_t)desc->array.shape[desc->array.rank - 2];
    size_t width = (size_t)desc->array.shape[desc->array.rank - 1];
    stamp unused;
    make_frame(desc, number, pixels, &unused);
    for (uint32_t i = 0; i < level; i++, height = (height + 1) / 2, width = (width + 1) / 2)
        halve(pixels, height, width);
    return level == 0 ? pixels_in_frame(desc) : height * width;
}

/* Returns NULL unless the array has so many steps. */
static void *read_all(zarr_store *store, const char *group, const char *name, uint64_t steps) {
    char path[64];
    zarr_array *array;
    zarr_array_info info;
    snprintf(path, sizeof path, "%s%s%s", group, *group != '\0' && *name != '\0' ? "/" : "", name);
    REQUIRE(zarr_array_open(&array, store, path, NULL, &last_error));
    zarr_array_get_info(array, &info);
    const size_t size = product(info.shape, 0, info.rank) * info.value_size;
    void *values = CHECK_EQUAL(path, info.shape[0], steps) ? malloc(size + 1) : NULL;
    if (values != NULL) REQUIRE(zarr_read(array, NULL, values, size, NULL, &last_error));
    zarr_array_close(array);
    return values;
}

static bool level_is_right(const uint16_t *stored, const zarr_stream_desc *desc, uint32_t level, uint64_t frames) {
    for (uint64_t number = 0; number < frames || number % frames_in_step(desc) != 0; number++) {
        uint16_t pixels[MAX_PIXELS] = {0};
        const size_t count = model_frame(desc, number, level, pixels);
        for (size_t i = 0; i < count; i++)
            if (*stored++ != (number < frames ? pixels[i] : FILL)) return false;
    }
    return true;
}

static bool stamps_are_right(zarr_store *store, const char *path, uint64_t frames, uint64_t steps, uint64_t per_step) {
    double *times = read_all(store, path, "time", steps);
    uint16_t *gains = read_all(store, path, "gain", steps);
    bool right = times != NULL && gains != NULL;
    for (size_t i = 0; right && i < steps * per_step; i++)
        right = i < frames ? times[i] == (double)i / 4 && gains[i] == i + 1 : times[i] != times[i] && gains[i] == 0;
    free(times);
    free(gains);
    return right;
}

static uint64_t frames_recorded(zarr_store *store, const char *path) {
    zarr_node *node;
    uint64_t frames = 0;
    REQUIRE(zarr_node_open(&node, store, path, NULL, &last_error));
    zarr_attr_get_uint(node, "frames_recorded", &frames, NULL);
    zarr_node_close(node);
    return frames;
}

bool check_recording(const char *name, zarr_store *store, const char *path, const zarr_stream_desc *desc,
                     uint64_t frames) {
    const uint64_t per_step = frames_in_step(desc), steps = (frames + per_step - 1) / per_step;
    bool right = CHECK_EQUAL(name, frames_recorded(store, path), frames % per_step != 0 ? frames : 0);
    for (uint32_t level = 0; level == 0 || level < desc->levels; level++) {
        const char number[] = {(char)('0' + level), '\0'};
        uint16_t *stored = read_all(store, path, desc->levels > 0 ? number : desc->name ? desc->name : "", steps);
        right &= CHECK(name, stored != NULL && level_is_right(stored, desc, level, frames));
        free(stored);
    }
    return (desc->value_count == 0 || CHECK(name, stamps_are_right(store, path, frames, steps, per_step))) && right;
}
