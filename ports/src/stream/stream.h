#ifndef ZARRI_STREAM_H
#define ZARRI_STREAM_H
#include "public.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#ifndef ZARRI_STREAM_PRIVATE
#define ZARRI_STREAM_PRIVATE extern
#endif

#define ZARRI_STREAM_TRY(call)                                                                                         \
    do {                                                                                                               \
        const zarr_status zarri_tried = (call);                                                                        \
        if (zarri_tried != ZARR_OK) return zarri_tried;                                                                \
    } while (0)
#define ZARRI_STREAM_RECORDED "frames_recorded"

#if defined(__GNUC__) && !defined(_WIN32)
#define ZARRI_STREAM_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#elif defined(__MINGW_PRINTF_FORMAT)
#define ZARRI_STREAM_PRINTF(format_at) __attribute__((format(__MINGW_PRINTF_FORMAT, format_at, (format_at) + 1)))
#else
#define ZARRI_STREAM_PRINTF(format_at)
#endif

#if !defined(ZARR_NO_SIMD) && (defined(__GNUC__) || defined(__clang__)) && !defined(__TINYC__)
#if defined(__x86_64__) && defined(__SSE2__)
#define ZARRI_STREAM_X86
#elif defined(__ARM_NEON) && !defined(__ARM_BIG_ENDIAN)
#define ZARRI_STREAM_NEON
#endif
#endif

/* An array of the stream: a level, or a value of each frame. Its frames gather in `layer` until they complete chunks. A
 * layer is `depth` indices of `axis`, and each index has `slice_frames` frames. Chunks are 1 long on the axes before.
 */
typedef struct zarri_track {
    zarr_array *array;
    zarr_array_info info;
    size_t rows, row_size, frame_size;
    size_t value_offset;
    uint32_t axis;
    uint64_t depth, slice_frames;
    uint8_t *layer; /* Level 0 has none until it needs one. */
} zarri_track;

struct zarr_stream {
    zarr_allocator allocator;
    zarr_store *store;
    zarr_options options;
    char *path;
    zarr_dataset *dataset; /* NULL for a lone array. */
    zarr_stage *stage;     /* NULL while a padded step is completed. */
    zarri_track *tracks;   /* The levels, then the values. */
    size_t track_count, level_count;
    uint32_t outer_rank; /* The axes before a frame's. */
    uint32_t method;
    size_t values_size;
    uint64_t frames_per_step, publish_steps;
    uint64_t frames, published;
    size_t partial_size; /* The bytes of the next frame that have come. */
    bool defers;         /* A queue holds another whole step. Never set for its last frame. */
    zarr_error failure;
};

/* Rows of pixels. */
typedef struct zarri_picture {
    const uint8_t *data;
    size_t stride;
} zarri_picture;

/* text.c */
typedef struct zarri_stream_text {
    char *out;
    size_t capacity, size; /* `size` goes on counting past the capacity. */
} zarri_stream_text;
typedef void (*zarri_stream_speller)(zarri_stream_text *text, const void *context);
ZARRI_STREAM_PRIVATE void zarri_stream_print(zarri_stream_text *text, const char *format, ...) ZARRI_STREAM_PRINTF(2);
ZARRI_STREAM_PRIVATE void zarri_stream_print_string(zarri_stream_text *text, const char *string);
ZARRI_STREAM_PRIVATE void zarri_stream_print_double(zarri_stream_text *text, double number);
/* Allocates what `spell` prints. */
ZARRI_STREAM_PRIVATE zarr_status zarri_stream_spell(const zarr_stream *stream, zarri_stream_speller spell,
                                                    const void *context, char **out, zarr_error *error);
ZARRI_STREAM_PRIVATE void zarri_stream_explain(const zarr_stream *stream, zarr_error *error, zarr_status status,
                                               const char *format, ...) ZARRI_STREAM_PRINTF(4);
#define ZARRI_STREAM_FAIL(stream, error, status, ...) (zarri_stream_explain(stream, error, status, __VA_ARGS__), status)
/* Clears `error` after success. */
ZARRI_STREAM_PRIVATE zarr_status zarri_stream_finish(zarr_status status, zarr_error *error);

/* memory.c. Saturates at UINT64_MAX. */
ZARRI_STREAM_PRIVATE uint64_t zarri_stream_multiply(uint64_t left, uint64_t right);
ZARRI_STREAM_PRIVATE void *zarri_stream_allocate(const zarr_stream *stream, uint64_t size, zarr_error *error);
ZARRI_STREAM_PRIVATE void zarri_stream_release(const zarr_stream *stream, void *memory);

/* describe.c. Checks `desc`, and fills in its defaults. */
ZARRI_STREAM_PRIVATE zarr_status zarri_stream_complete(zarr_stream *stream, zarr_stream_desc *desc, zarr_error *error);
ZARRI_STREAM_PRIVATE void zarri_stream_describe_track(const zarr_stream *stream, const zarr_stream_desc *desc,
                                                      size_t track, zarr_array_desc *array);

/* ome.c */
ZARRI_STREAM_PRIVATE zarr_status zarri_stream_check_image(const zarr_stream *stream, const zarr_stream_desc *desc,
                                                          zarr_error *error);
ZARRI_STREAM_PRIVATE void zarri_stream_spell_image(zarri_stream_text *text, const void *desc);
/* Whether stored attributes have a pyramid that `desc` can go on with. */
ZARRI_STREAM_PRIVATE bool zarri_stream_image_matches(const char *attributes, const zarr_stream_desc *desc);

/* create.c. Opens the tracks' arrays, and makes what is missing. */
ZARRI_STREAM_PRIVATE zarr_status zarri_stream_create(zarr_stream *stream, zarr_store *store,
                                                     const zarr_stream_desc *desc, zarr_error *error);
ZARRI_STREAM_PRIVATE void zarri_stream_close_arrays(zarr_stream *stream);

/* tracks.c. These are about the frame numbered stream->frames. */
ZARRI_STREAM_PRIVATE zarr_status zarri_track_lay_out(zarr_stream *stream, zarri_track *track, zarr_error *error);
ZARRI_STREAM_PRIVATE zarr_status zarri_track_need_layer(zarr_stream *stream, zarri_track *track, zarr_error *error);
/* How many frames come before it in its layer, and how many that layer will hold. */
ZARRI_STREAM_PRIVATE uint64_t zarri_track_slot(const zarr_stream *stream, const zarri_track *track);
ZARRI_STREAM_PRIVATE uint64_t zarri_track_layer_frames(const zarr_stream *stream, const zarri_track *track);
ZARRI_STREAM_PRIVATE uint8_t *zarri_track_place(const zarr_stream *stream, const zarri_track *track);
/* Into the same rows of a frame without padding. `end` may lie beyond the last row. */
ZARRI_STREAM_PRIVATE void zarri_track_copy_rows(const zarri_track *track, uint8_t *to, zarri_picture from, size_t first,
                                                size_t end);
/* Stages the `count` frames from `first` on, which are one frame or whole slices. Without a stage it writes them. */
ZARRI_STREAM_PRIVATE zarr_status zarri_track_store(zarr_stream *stream, zarri_track *track, uint64_t first,
                                                   uint64_t count, zarri_picture frames, zarr_error *error);

/* frames.c */
ZARRI_STREAM_PRIVATE zarr_status zarri_stream_check_frame(const zarr_stream *stream, const zarr_frame *frame,
                                                          zarr_error *error);
/* Moves on from a frame that is in each track's layer. `lent`, unless NULL, stands in for level 0's layer. */
ZARRI_STREAM_PRIVATE zarr_status zarri_stream_advance(zarr_stream *stream, const zarri_picture *lent,
                                                      zarr_error *error);

/* publish.c */
ZARRI_STREAM_PRIVATE zarr_status zarri_stream_open_stage(zarr_stream *stream, zarr_error *error);
/* Finds the next frame in what is stored. */
ZARRI_STREAM_PRIVATE zarr_status zarri_stream_resume(zarr_stream *stream, zarr_error *error);
/* After each frame. */
ZARRI_STREAM_PRIVATE zarr_status zarri_stream_publish_if_due(zarr_stream *stream, zarr_error *error);
ZARRI_STREAM_PRIVATE zarr_status zarri_stream_publish(zarr_stream *stream, zarr_error *error);
/* Publishes all whole frames. */
ZARRI_STREAM_PRIVATE zarr_status zarri_stream_publish_padded(zarr_stream *stream, zarr_error *error);

/* pyramid.c. Makes the frame's smaller levels in their layers, and copies it to `copy` unless that is NULL. */
ZARRI_STREAM_PRIVATE void zarri_stream_make_levels(const zarr_stream *stream, zarri_picture frame, uint8_t *copy);

/* Two rows of `width` pixels, and the row that they become. They need not be aligned. */
typedef struct zarri_row_pair {
    const uint8_t *top, *bottom;
    uint8_t *out;
    size_t width;
    uint32_t dtype, method;
} zarri_row_pair;

/* reduce.c. `kernels` is a ZARR_KERNELS_ value. */
ZARRI_STREAM_PRIVATE void zarri_reduce_rows(const zarri_row_pair *rows, uint32_t kernels);
/* reduce_x86.c and reduce_neon.c. Makes whole vectors only, and returns the bytes that it made. */
#if defined(ZARRI_STREAM_X86) || defined(ZARRI_STREAM_NEON)
ZARRI_STREAM_PRIVATE size_t zarri_reduce_vectors(const zarri_row_pair *rows, size_t size, uint32_t kernels);
#endif

static inline bool zarri_stream_is_group(const zarr_stream_desc *desc) {
    return desc->levels > 0 || desc->name != NULL;
}

static inline uint64_t zarri_stream_min(uint64_t left, uint64_t right) {
    return left < right ? left : right;
}

static inline uint64_t zarri_stream_divide_up(uint64_t number, uint64_t divisor) {
    return number / divisor + (number % divisor != 0);
}

static inline zarri_picture zarri_picture_of(const void *data, size_t stride) {
    const zarri_picture picture = {(const uint8_t *)data, stride};
    return picture;
}

static inline zarri_picture zarri_picture_of_frame(const zarri_track *track, const zarr_frame *frame) {
    return zarri_picture_of(frame->data, frame->row_stride != 0 ? frame->row_stride : track->row_size);
}

#endif
