/* Frame streams for zarr.h: from a camera to a growing array or a live OME-Zarr pyramid. In one file, define
 * ZARR_STREAM_IMPLEMENTATION before including this header. It needs snprintf, and does not work with ZARR_TINY. The
 * queue needs POSIX threads or Windows; ZARR_STREAM_NO_QUEUE or ZARR_NO_OS leaves it out.
 *
 *     zarr_stream_desc desc = {.array = {.dtype = ZARR_UINT16, .rank = 3, .shape = {0, 2048, 2048}}, .levels = 3};
 *     zarr_stream_open(&stream, store, "", &desc, &error);
 *     zarr_stream_add(stream, &(zarr_frame){.data = pixels, .size = sizeof pixels}, &error);
 *     zarr_stream_close(stream, &error);
 *
 * Frames fill the array in C order. A step is one index of the first axis, which grows: in (t, c, z, y, x) it has c * z
 * frames. Readers see whole steps, once those are durable, in all levels together.
 *
 * A stream is for one thread at a time, and is its array's only writer. It owns temporaries, so after a fork only one
 * side may use or close it. Any number of streams may share a store. */
#ifndef ZARR_STREAM_INCLUDED
#define ZARR_STREAM_INCLUDED
#include "zarr.h"

/* How 2 x 2 pixels become one. At an odd edge there are fewer. NaN spreads, as in NumPy. */
enum {
    ZARR_STREAM_MEAN = 0,    /* Integers are rounded to the nearest, and halves to the even one. */
    ZARR_STREAM_NEAREST = 1, /* The first of them. This is the one for labels. */
    ZARR_STREAM_MIN = 2,
    ZARR_STREAM_MAX = 3
};
enum { ZARR_STREAM_MAX_LEVELS = 24 };

/* An axis of an OME-Zarr image. Its name is the array's dimension name. */
typedef struct zarr_stream_axis {
    const char *type; /* NULL: by its name, "time" for t, "channel" for c, and "space" for z, y and x. */
    const char *unit; /* Such as "micrometer" or "second". NULL: none. */
    double scale;     /* Units from one pixel of level 0 to the next. 0: 1. */
    double origin;    /* Where the centre of the first one lies. */
} zarr_stream_axis;

/* A number that goes with each frame, and its place in your struct for those; ZARR_MEMBER fills the first three. It is
 * stored beside the frames, in an array of that name which lacks their axes. */
typedef struct zarr_stream_value {
    const char *name;
    size_t offset;
    size_t size; /* 0: not checked. */
    uint32_t dtype;
    const char *units; /* Text for the attribute of that name, or NULL. */
} zarr_stream_value;

typedef struct zarr_stream_desc {
    /* Its first length is 0. Without chunks, each frame is cut into tiles of up to about 1024 x 1024. `.shards = {8}`
     * puts 8 whole steps in a shard. Where the path is a group, `if_exists`, `format` and `attributes` are the group's.
     * ZARR_OPEN_EXISTING resumes; zarr_stream_get_info then says at which frame. `options` are copied, and hold for all
     * of the stream's calls. */
    zarr_array_desc array;
    /* How many of the last axes a frame has, such as 3 for (t, y, x, rgb). 0: two, or one if the array has only two. */
    uint32_t frame_rank;
    /* 0: no pyramid. Otherwise the path is an OME-Zarr image with the arrays "0", "1" and so on, each with half the
     * height and width of the one before, rounded up. In Zarr v3 that is OME-Zarr 0.5, and in v2 0.4. Axes without
     * names are (t, y, x), (t, z, y, x) or (t, c, z, y, x). The type must be an integer, float32 or float64. */
    uint32_t levels;
    uint32_t method;              /* A ZARR_STREAM_ value. */
    const zarr_stream_axis *axes; /* Of an image: one for each axis, or NULL. */
    const char *omero;            /* Of an image: its "omero" metadata as a JSON object, or NULL. */
    /* Of an image: its title. Without levels, the path is the array itself if this is NULL. If not, it is a dataset
     * with an array of this name, whose axes need names. */
    const char *name;
    const zarr_stream_value *values; /* These need a group: levels or a name. */
    size_t value_count;
    size_t values_size; /* The size of your struct for them. */
    /* Steps are published whenever they complete a row of shards, or without shards of chunks. This makes it rarer: at
     * least so many at a time. Each time waits for the disk, so a fast camera needs this, shards or a queue. */
    uint64_t publish_steps;
} zarr_stream_desc;

typedef struct zarr_stream zarr_stream;

/* Creates or resumes what `desc` describes. A description that is refused changes nothing. Returns ZARR_ERR_EXISTS if
 * what is there has another type or shape, or other levels or values, and fails as zarr_stage_open does. */
ZARR_API zarr_status zarr_stream_open(zarr_stream **stream, zarr_store *store, const char *path,
                                      const zarr_stream_desc *desc, zarr_error *error);

typedef struct zarr_stream_info {
    size_t frame_size; /* In bytes, without padding. */
    uint64_t frames_per_step;
    uint64_t frames;    /* The number of the next frame, counted from the array's first. */
    uint64_t published; /* How many of them are durable and visible. */
} zarr_stream_info;

/* Cannot fail. */
ZARR_API void zarr_stream_get_info(const zarr_stream *stream, zarr_stream_info *info);

typedef struct zarr_frame {
    const void *data;
    size_t size;        /* The frame's. With a row_stride it may be larger, and the last row needs no padding. */
    size_t row_stride;  /* Bytes from one row to the next. 0: there is no padding. */
    const void *values; /* Your struct, if the stream has values. */
    bool flush;         /* Calls zarr_stream_flush after this frame. */
    /* For a queue only. If it is set, `data` is lent and not copied, and the worker calls it when it is done with a
     * frame that was queued, also after a failure. */
    void (*release)(void *context, const void *data);
    void *context;
} zarr_frame;

/* Adds a frame, and is done with its memory on return. ZARR_ERR_ARGUMENT and ZARR_ERR_BUFFER change nothing. After any
 * other failure, such as a full disk, every later call fails in the same way. What was published stays whole; close the
 * stream, and open it again to resume from there. */
ZARR_API zarr_status zarr_stream_add(zarr_stream *stream, const zarr_frame *frame, zarr_error *error);
/* The same for any number of bytes of frames without padding or values. */
ZARR_API zarr_status zarr_stream_write(zarr_stream *stream, const void *data, size_t size, zarr_error *error);

/* Publishes all whole steps now. The frames of an unfinished step stay pending. Shards that are not full will be copied
 * once more, so choose smaller shards rather than flush often. */
ZARR_API zarr_status zarr_stream_flush(zarr_stream *stream, zarr_error *error);

/* Publishes all whole frames, and frees the stream even if that fails. NULL is allowed. It returns ZARR_ERR_BUFFER if
 * the input ended inside a frame, whose bytes are then not stored, or inside a step. Such a step is padded with the
 * fill value, and the attribute "frames_recorded" gives the number of real frames. Resuming goes on at that frame.
 * A success leaves `error` as it is, so that an earlier failure can be printed after closing. */
ZARR_API zarr_status zarr_stream_close(zarr_stream *stream, zarr_error *error);

#if !defined(ZARR_STREAM_NO_QUEUE) && !defined(ZARR_NO_OS)
/* A bounded queue before a stream. One thread pushes frames, which only copies or lends them. Another thread of yours
 * calls zarr_stream_queue_work. Nobody else may use the stream until that returns. */
typedef struct zarr_stream_queue zarr_stream_queue;

typedef struct zarr_stream_queue_options {
    size_t frames;     /* How many can wait, with the one that is being stored. 0: 16. */
    bool only_lent;    /* No memory is set aside for copies, so every frame needs a `release`. */
    bool fail_if_full; /* A push returns ZARR_ERR_TIMEOUT at once, rather than wait for room. */
} zarr_stream_queue_options;

/* Takes and touches all of its memory now. `options` may be NULL. `stream` must outlive the queue. */
ZARR_API zarr_status zarr_stream_queue_open(zarr_stream_queue **queue, zarr_stream *stream,
                                            const zarr_stream_queue_options *options, zarr_error *error);
/* Queues a frame. If the worker has failed, or fails while this waits, it returns the worker's error. After any failure
 * the frame is not queued, and is still yours. */
ZARR_API zarr_status zarr_stream_queue_push(zarr_stream_queue *queue, const zarr_frame *frame, zarr_error *error);
/* Says that no more frames will come. */
ZARR_API void zarr_stream_queue_end(zarr_stream_queue *queue);
/* Adds the frames to the stream as they come. Returns when the queue has ended and is empty, or the stream fails. If
 * the stream would publish every step, those that are waiting are published together, up to the queue's length. */
ZARR_API zarr_status zarr_stream_queue_work(zarr_stream_queue *queue, zarr_error *error);
/* As zarr_stream_get_info after the last frame that the worker finished, from any thread. Returns the number queued. */
ZARR_API size_t zarr_stream_queue_get_info(zarr_stream_queue *queue, zarr_stream_info *info);
/* Once no other thread uses the queue: adds what it still holds, and frees it even if that fails. NULL is allowed.
 * A success leaves `error` as it is. */
ZARR_API zarr_status zarr_stream_queue_close(zarr_stream_queue *queue, zarr_error *error);
#endif

#endif

#if defined(ZARR_STREAM_IMPLEMENTATION) && !defined(ZARR_STREAM_IMPLEMENTED)
#define ZARR_STREAM_IMPLEMENTED
#if defined(ZARRI_BARE_METAL) && !defined(ZARR_NO_OS)
#define ZARR_NO_OS
#endif
#define ZARRI_STREAM_PRIVATE static

/* ---- ports/src/stream/create.c ---- */
/* Makes a stream's nodes, or opens them. The image's metadata comes last, so a viewer never finds a level missing. */

/* ---- ports/src/stream/stream.h ---- */
#ifndef ZARRI_STREAM_H
#define ZARRI_STREAM_H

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

typedef struct zarri_stream_making {
    zarr_stream *stream;
    zarr_store *store;
    const zarr_stream_desc *desc;
    const char *name; /* The track's that is being made. */
    char number[24];
    bool has_frames; /* The group is a dataset with rows already. */
} zarri_stream_making;

static const char *zarri_stream_track_name(zarri_stream_making *making, size_t track) {
    const zarr_stream_desc *desc = making->desc;
    if (track >= making->stream->level_count) return desc->values[track - making->stream->level_count].name;
    snprintf(making->number, sizeof making->number, "%u", (unsigned)track);
    return desc->levels > 0 ? making->number : desc->name;
}

static void zarri_stream_spell_path(zarri_stream_text *text, const void *context) {
    const zarri_stream_making *making = (const zarri_stream_making *)context;
    const char *group = making->stream->path;
    zarri_stream_print(text, "%s%s%s", group, *group != '\0' ? "/" : "", making->name);
}

static void zarri_stream_spell_units(zarri_stream_text *text, const void *units) {
    zarri_stream_print(text, "{\"units\": ");
    zarri_stream_print_string(text, (const char *)units);
    zarri_stream_print(text, "}");
}

static zarr_status zarri_stream_make_track(zarri_stream_making *making, size_t track, zarr_error *error) {
    zarr_stream *stream = making->stream;
    const char *units = track >= stream->level_count ? making->desc->values[track - stream->level_count].units : NULL;
    char *path = NULL, *attributes = NULL;
    zarr_array *array = NULL;
    zarr_array_desc desc;
    making->name = zarri_stream_track_name(making, track);
    if (*making->name == '\0' || strchr(making->name, '/') != NULL)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "\"%s\" cannot name an array", making->name);
    zarri_stream_describe_track(stream, making->desc, track, &desc);
    const bool is_dry_run = making->store != stream->store;
    desc.if_exists = is_dry_run ? +ZARR_FAIL_IF_EXISTS : +ZARR_OPEN_EXISTING;
    zarr_status status = zarri_stream_spell(stream, zarri_stream_spell_path, making, &path, error);
    if (status == ZARR_OK && units != NULL)
        status = zarri_stream_spell(stream, zarri_stream_spell_units, units, &attributes, error);
    desc.attributes = attributes;
    if (status == ZARR_OK) status = zarr_array_create(&array, making->store, path, &desc, error);
    if (status == ZARR_ERR_EXISTS && is_dry_run)
        status = ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "two arrays are named \"%s\"", making->name);
    if (status == ZARR_OK && stream->dataset == NULL && zarr_array_length(array, 0) > 0)
        status = ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_EXISTS, "the existing array \"%s\" has no dimension \"%s\"",
                                   making->name, desc.dims[0]);
    zarr_array_close(array);
    zarri_stream_release(stream, attributes);
    zarri_stream_release(stream, path);
    return status;
}

/* Opens the dataset, and gives each track its array, or NULL. */
static zarr_status zarri_stream_open_dataset(zarri_stream_making *making, zarr_error *error) {
    zarr_stream *stream = making->stream;
    zarr_dataset_desc desc = ZARR_ZERO_INIT;
    const char *name;
    zarr_array *array;
    desc.dim = making->desc->array.dims[0];
    desc.options = &stream->options;
    zarri_stream_close_arrays(stream);
    ZARRI_STREAM_TRY(zarr_dataset_open(&stream->dataset, making->store, stream->path, &desc, error));
    for (size_t i = 0; (array = zarr_dataset_variable(stream->dataset, i, &name, NULL)) != NULL; i++) {
        size_t track = 0;
        while (track < stream->track_count && strcmp(zarri_stream_track_name(making, track), name) != 0) track++;
        if (track == stream->track_count)
            return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_EXISTS,
                                     "the existing group has the array \"%s\", which this stream would not fill", name);
        stream->tracks[track].array = array;
    }
    return ZARR_OK;
}

static zarr_status zarri_stream_check_complete(zarri_stream_making *making, zarr_error *error) {
    const zarr_stream *stream = making->stream;
    for (size_t track = 0; track < stream->track_count; track++)
        if (stream->tracks[track].array == NULL)
            return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_EXISTS,
                                     "the existing group has no array \"%s\" along \"%s\"",
                                     zarri_stream_track_name(making, track), making->desc->array.dims[0]);
    return ZARR_OK;
}

/* Refuses a group that cannot be resumed, before anything is added to it. */
static zarr_status zarri_stream_survey(zarri_stream_making *making, zarr_error *error) {
    zarr_stream *stream = making->stream;
    zarr_node *group;
    const zarr_status status = zarri_stream_open_dataset(making, error);
    if (status != ZARR_OK) return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
    making->has_frames = zarr_dataset_length(stream->dataset) > 0;
    if (!making->has_frames) return ZARR_OK;
    ZARRI_STREAM_TRY(zarri_stream_check_complete(making, error));
    ZARRI_STREAM_TRY(zarr_node_open(&group, making->store, stream->path, &stream->options, error));
    const bool matches = zarri_stream_image_matches(zarr_node_attributes(group), making->desc);
    zarr_node_close(group);
    return matches ? ZARR_OK
                   : ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_EXISTS,
                                       "the existing group is not a pyramid that was made by the same method");
}

static zarr_status zarri_stream_mark_image(zarri_stream_making *making, zarr_error *error) {
    zarr_stream *stream = making->stream;
    char *attributes;
    ZARRI_STREAM_TRY(zarri_stream_spell(stream, zarri_stream_spell_image, making->desc, &attributes, error));
    const zarr_status status = zarr_attr_set_many(making->store, stream->path, attributes, &stream->options, error);
    zarri_stream_release(stream, attributes);
    return status;
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_create(zarr_stream *stream, zarr_store *store,
                                                     const zarr_stream_desc *desc, zarr_error *error) {
    const zarr_array_desc *array = &desc->array;
    const zarr_group_desc group = {array->attributes, array->if_exists, array->format, array->options};
    zarri_stream_making making = {stream, store, desc, NULL, "", false};
    if (!zarri_stream_is_group(desc))
        return zarr_array_create(&stream->tracks->array, store, stream->path, array, error);
    ZARRI_STREAM_TRY(zarr_group_create(store, stream->path, &group, error));
    if (array->if_exists == ZARR_OPEN_EXISTING) ZARRI_STREAM_TRY(zarri_stream_survey(&making, error));
    for (size_t track = 0; track < stream->track_count; track++)
        ZARRI_STREAM_TRY(zarri_stream_make_track(&making, track, error));
    if (making.has_frames) return ZARR_OK;
    if (desc->levels > 0) ZARRI_STREAM_TRY(zarri_stream_mark_image(&making, error));
    ZARRI_STREAM_TRY(zarr_consolidate(store, stream->path, array->options, error));
    ZARRI_STREAM_TRY(zarri_stream_open_dataset(&making, error));
    return zarri_stream_check_complete(&making, error);
}

ZARRI_STREAM_PRIVATE void zarri_stream_close_arrays(zarr_stream *stream) {
    zarr_stage_close(stream->stage);
    if (stream->dataset == NULL && stream->track_count > 0) zarr_array_close(stream->tracks->array);
    zarr_dataset_close(stream->dataset);
    stream->stage = NULL;
    stream->dataset = NULL;
    for (size_t track = 0; track < stream->track_count; track++) stream->tracks[track].array = NULL;
}

/* ---- ports/src/stream/describe.c ---- */
/* From a stream's description to those of its arrays. */

enum { ZARRI_STREAM_TILE = 1024, ZARRI_STREAM_VALUES_PER_CHUNK = 1024 };

static zarr_status zarri_stream_check_shape(const zarr_stream *stream, const zarr_stream_desc *desc,
                                            zarr_error *error) {
    const zarr_array_desc *array = &desc->array;
    if (array->metadata_json != NULL)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "a stream cannot be described by metadata_json");
    if (array->rank > ZARR_MAX_RANK || array->rank <= desc->frame_rank)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "the rank is %u, but must be from %u to %u",
                                 (unsigned)array->rank, (unsigned)desc->frame_rank + 1, (unsigned)ZARR_MAX_RANK);
    for (uint32_t axis = 0; axis < array->rank; axis++) {
        if ((array->shape[axis] == 0) != (axis == 0))
            return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT,
                                     "the first axis grows, so its length must be 0, and no other's");
        if (array->dims[axis] == NULL && zarri_stream_is_group(desc))
            return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "axis %u needs a name", (unsigned)axis);
    }
    return ZARR_OK;
}

static zarr_status zarri_stream_check_values(const zarr_stream *stream, const zarr_stream_desc *desc,
                                             zarr_error *error) {
    if (desc->value_count > 0 && (desc->values == NULL || !zarri_stream_is_group(desc)))
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "values need a list, and either levels or a name");
    for (size_t i = 0; i < desc->value_count; i++) {
        const zarr_stream_value *value = &desc->values[i];
        const size_t size = zarr_dtype_size(value->dtype);
        const char *fault = NULL;
        if (value->name == NULL) return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "a value has no name");
        if (size == 0) fault = "is not of a number's type";
        else if (value->size != 0 && value->size != size) fault = "does not have the size of its type";
        else if (size > desc->values_size || value->offset > desc->values_size - size) fault = "ends past values_size";
        if (fault != NULL)
            return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "the value \"%s\" %s", value->name, fault);
    }
    return ZARR_OK;
}

static void zarri_stream_name_axes(zarr_array_desc *array) {
    static const char *const names[3][5] = {{"t", "y", "x"}, {"t", "z", "y", "x"}, {"t", "c", "z", "y", "x"}};
    for (uint32_t axis = 0; axis < ZARR_MAX_RANK; axis++)
        if (array->dims[axis] != NULL) return;
    if (array->rank >= 3 && array->rank <= 5)
        for (uint32_t axis = 0; axis < array->rank; axis++) array->dims[axis] = names[array->rank - 3][axis];
}

/* Equal tiles waste least at the edge. In a shard they must divide it; if only slivers do, it is one tile. */
static uint64_t zarri_stream_choose_tile(uint64_t length, uint64_t shard) {
    if (shard == 0) return zarri_stream_divide_up(length, zarri_stream_divide_up(length, ZARRI_STREAM_TILE));
    for (uint64_t tile = ZARRI_STREAM_TILE; tile >= ZARRI_STREAM_TILE / 8; tile--)
        if (shard % tile == 0) return tile;
    return shard;
}

static void zarri_stream_choose_chunks(zarr_array_desc *array, uint32_t outer_rank) {
    for (uint32_t axis = 0; axis < array->rank; axis++)
        if (array->chunks[axis] != 0) return;
    for (uint32_t axis = 0; axis < array->rank; axis++)
        array->chunks[axis] = axis < outer_rank ? 1 : zarri_stream_choose_tile(array->shape[axis], array->shards[axis]);
}

/* As in a dataset's layout: where a shard has no length, it holds the whole axis. */
static void zarri_stream_complete_shards(zarr_array_desc *array) {
    for (uint32_t axis = 1; array->shards[0] != 0 && axis < array->rank; axis++) {
        const uint64_t chunk = array->chunks[axis];
        if (array->shards[axis] == 0 && chunk != 0)
            array->shards[axis] = zarri_stream_multiply(zarri_stream_divide_up(array->shape[axis], chunk), chunk);
    }
}

/* The format of the group that is resumed, or else of the nearest one above. */
static zarr_status zarri_stream_find_format(const zarr_stream *stream, zarr_array_desc *array, zarr_error *error) {
    size_t size = strlen(stream->path);
    char *path = (char *)zarri_stream_allocate(stream, size + 1, error);
    if (path == NULL) return ZARR_ERR_MEMORY;
    memcpy(path, stream->path, size + 1);
    zarr_node *node = NULL;
    zarr_status status = ZARR_ERR_NOT_FOUND;
    if (array->if_exists == ZARR_OPEN_EXISTING)
        status = zarr_node_open(&node, stream->store, path, array->options, error);
    while (status == ZARR_ERR_NOT_FOUND && size > 0) {
        while (--size > 0 && path[size] != '/') continue;
        path[size] = '\0';
        status = zarr_node_open(&node, stream->store, path, array->options, error);
    }
    array->format = node != NULL ? zarr_node_format(node) : 3;
    zarr_node_close(node);
    zarri_stream_release(stream, path);
    return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_complete(zarr_stream *stream, zarr_stream_desc *desc, zarr_error *error) {
    zarr_array_desc *array = &desc->array;
    const zarr_options *options = &stream->options;
    if (options->axis != 0 || options->as_dtype != 0 || options->strides != NULL)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "a stream takes no axis, as_dtype or strides");
    if (desc->frame_rank == 0) desc->frame_rank = array->rank > 2 ? 2 : 1;
    if (desc->levels > 0) zarri_stream_name_axes(array);
    ZARRI_STREAM_TRY(zarri_stream_check_shape(stream, desc, error));
    ZARRI_STREAM_TRY(zarri_stream_check_values(stream, desc, error));
    ZARRI_STREAM_TRY(zarri_stream_check_image(stream, desc, error));
    stream->outer_rank = array->rank - desc->frame_rank;
    stream->frames_per_step = 1;
    for (uint32_t axis = 1; axis < stream->outer_rank; axis++)
        stream->frames_per_step = zarri_stream_multiply(stream->frames_per_step, array->shape[axis]);
    if (stream->frames_per_step > UINT32_MAX)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_LIMIT, "a step has 2^32 frames or more");
    zarri_stream_choose_chunks(array, stream->outer_rank);
    zarri_stream_complete_shards(array);
    if (array->if_exists == ZARR_OPEN_ANY_SHAPE) array->if_exists = ZARR_OPEN_EXISTING;
    return array->format == 0 ? zarri_stream_find_format(stream, array, error) : ZARR_OK;
}

/* Chunks keep their shape, and shards their number of chunks, as far as the smaller image has room. */
static void zarri_stream_describe_level(zarr_array_desc *array, size_t level) {
    for (uint32_t axis = array->rank - 2; level > 0 && axis < array->rank; axis++) {
        const uint64_t length = zarri_stream_divide_up(array->shape[axis], UINT64_C(1) << level);
        const uint64_t chunk = array->chunks[axis];
        array->shape[axis] = length;
        if (chunk == 0) continue;
        array->chunks[axis] = zarri_stream_min(chunk, length);
        array->shards[axis] =
            zarri_stream_min(array->shards[axis] / chunk, zarri_stream_divide_up(length, chunk)) * array->chunks[axis];
    }
    if (array->fill == NULL && array->fill_json == NULL) array->fill_json = "0";
    if (array->separator == 0 && array->format == 2) array->separator = '/'; /* OME-Zarr 0.4 asks for it. */
}

static void zarri_stream_describe_value(const zarr_stream *stream, const zarr_array_desc *frames, uint32_t dtype,
                                        zarr_array_desc *array) {
    memset(array, 0, sizeof *array);
    array->dtype = dtype;
    array->rank = stream->outer_rank;
    array->format = frames->format;
    array->options = frames->options;
    array->fill_json = dtype == ZARR_FLOAT32 || dtype == ZARR_FLOAT64 ? "\"NaN\"" : NULL;
    for (uint32_t axis = 0; axis < array->rank; axis++) {
        array->shape[axis] = array->chunks[axis] = frames->shape[axis];
        array->dims[axis] = frames->dims[axis];
    }
    array->chunks[0] = zarri_stream_divide_up(ZARRI_STREAM_VALUES_PER_CHUNK, stream->frames_per_step);
}

ZARRI_STREAM_PRIVATE void zarri_stream_describe_track(const zarr_stream *stream, const zarr_stream_desc *desc,
                                                      size_t track, zarr_array_desc *array) {
    *array = desc->array;
    array->attributes = NULL;
    if (track >= stream->level_count)
        zarri_stream_describe_value(stream, &desc->array, desc->values[track - stream->level_count].dtype, array);
    else if (desc->levels > 0) zarri_stream_describe_level(array, track);
}

/* ---- ports/src/stream/frames.c ---- */
/* Takes frames and bytes. */

static zarr_status zarri_stream_advance_track(zarr_stream *stream, zarri_track *track, const zarri_picture *lent,
                                              zarr_error *error) {
    const uint64_t slot = zarri_track_slot(stream, track);
    zarri_picture layer = lent != NULL ? *lent : zarri_picture_of(track->layer, track->row_size);
    if (stream->stage == NULL) {
        layer.data += (size_t)slot * track->frame_size;
        return zarri_track_store(stream, track, stream->frames, 1, layer, error);
    }
    if (slot + 1 < zarri_track_layer_frames(stream, track)) return ZARR_OK;
    return zarri_track_store(stream, track, stream->frames - slot, slot + 1, layer, error);
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_advance(zarr_stream *stream, const zarri_picture *lent,
                                                      zarr_error *error) {
    for (size_t i = 0; i < stream->track_count; i++)
        ZARRI_STREAM_TRY(zarri_stream_advance_track(stream, &stream->tracks[i], i == 0 ? lent : NULL, error));
    stream->frames++;
    return ZARR_OK;
}

static zarr_status zarri_stream_take(zarr_stream *stream, zarri_picture frame, uint8_t *copy,
                                     const zarri_picture *lent) {
    zarri_stream_make_levels(stream, frame, copy);
    ZARRI_STREAM_TRY(zarri_stream_advance(stream, lent, &stream->failure));
    return zarri_stream_publish_if_due(stream, &stream->failure);
}

/* Work reports into stream->failure, where a failure stays. */
static zarr_status zarri_stream_answer(zarr_stream *stream, zarr_status status, zarr_error *error) {
    if (stream == NULL) return ZARRI_STREAM_FAIL(NULL, error, ZARR_ERR_ARGUMENT, "the stream is NULL");
    stream->failure.status = status;
    if (status != ZARR_OK && error != NULL) *error = stream->failure;
    return zarri_stream_finish(status, error);
}

static bool zarri_stream_is_usable(const zarr_stream *stream) {
    return stream != NULL && stream->failure.status == ZARR_OK;
}

static zarr_status zarri_stream_refuse(zarr_stream *stream, zarr_error *error) {
    return zarri_stream_answer(stream, stream != NULL ? stream->failure.status : ZARR_OK, error);
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_check_frame(const zarr_stream *stream, const zarr_frame *frame,
                                                          zarr_error *error) {
    const zarri_track *track = stream->tracks;
    if (frame == NULL || frame->data == NULL)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "the frame or its data is NULL");
    if ((frame->values != NULL) != (stream->values_size > 0))
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "a frame has values if and only if its stream does");
    if (frame->row_stride != 0 && frame->row_stride < track->row_size)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "row_stride is less than a row's %llu bytes",
                                 (unsigned long long)track->row_size);
    const uint64_t before_last = zarri_stream_multiply(frame->row_stride, track->rows - 1);
    const uint64_t needed = frame->row_stride == 0
                                ? track->frame_size
                                : zarri_stream_min(before_last, UINT64_MAX - track->row_size) + track->row_size;
    if (frame->row_stride == 0 ? frame->size == needed : frame->size >= needed) return ZARR_OK;
    zarri_stream_explain(
        stream, error, ZARR_ERR_BUFFER, "the frame has %llu bytes, but needs %llu, as frame_rank is %u",
        (unsigned long long)frame->size, (unsigned long long)needed, (unsigned)(track->info.rank - stream->outer_rank));
    if (error != NULL) error->needed = needed;
    return ZARR_ERR_BUFFER;
}

static void zarri_stream_take_values(const zarr_stream *stream, const uint8_t *values) {
    for (size_t i = stream->level_count; i < stream->track_count; i++) {
        const zarri_track *track = &stream->tracks[i];
        memcpy(zarri_track_place(stream, track), values + track->value_offset, track->frame_size);
    }
}

ZARR_API zarr_status zarr_stream_add(zarr_stream *stream, const zarr_frame *frame, zarr_error *error) {
    if (!zarri_stream_is_usable(stream)) return zarri_stream_refuse(stream, error);
    ZARRI_STREAM_TRY(zarri_stream_check_frame(stream, frame, error));
    if (stream->partial_size > 0)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "zarr_stream_write has left a frame unfinished");
    const zarri_track *first = stream->tracks;
    const zarri_picture pixels = zarri_picture_of_frame(first, frame);
    if (frame->values != NULL) zarri_stream_take_values(stream, (const uint8_t *)frame->values);
    zarr_status status = zarri_track_layer_frames(stream, first) == 1
                             ? zarri_stream_take(stream, pixels, NULL, &pixels)
                             : zarri_stream_take(stream, pixels, zarri_track_place(stream, first), NULL);
    if (status == ZARR_OK && frame->flush) status = zarri_stream_publish(stream, &stream->failure);
    return zarri_stream_answer(stream, status, error);
}

/* Takes the next layer, frame or part of a frame from `bytes`. A whole layer is encoded where it lies. */
static zarr_status zarri_stream_take_bytes(zarr_stream *stream, const uint8_t *bytes, size_t size, size_t *taken) {
    zarri_track *track = stream->tracks;
    const zarri_picture given = zarri_picture_of(bytes, track->row_size);
    const uint64_t layer_frames = zarri_track_layer_frames(stream, track);
    if (stream->partial_size == 0 && zarri_track_slot(stream, track) == 0 && size / track->frame_size >= layer_frames) {
        for (*taken = 0; *taken < layer_frames * track->frame_size; *taken += track->frame_size)
            ZARRI_STREAM_TRY(zarri_stream_take(stream, zarri_picture_of(bytes + *taken, given.stride), NULL, &given));
        return ZARR_OK;
    }
    ZARRI_STREAM_TRY(zarri_track_need_layer(stream, track, &stream->failure));
    uint8_t *place = zarri_track_place(stream, track);
    *taken = (size_t)zarri_stream_min(size, track->frame_size - stream->partial_size);
    if (*taken == track->frame_size) return zarri_stream_take(stream, given, place, NULL);
    memcpy(place + stream->partial_size, bytes, *taken);
    stream->partial_size = (stream->partial_size + *taken) % track->frame_size;
    return stream->partial_size > 0 ? ZARR_OK
                                    : zarri_stream_take(stream, zarri_picture_of(place, given.stride), NULL, NULL);
}

ZARR_API zarr_status zarr_stream_write(zarr_stream *stream, const void *data, size_t size, zarr_error *error) {
    zarr_status status = ZARR_OK;
    if (!zarri_stream_is_usable(stream)) return zarri_stream_refuse(stream, error);
    if (data == NULL && size > 0) return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "the data is NULL");
    if (stream->values_size > 0)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "its frames have values: use zarr_stream_add");
    for (size_t done = 0, taken = 0; status == ZARR_OK && done < size; done += taken)
        status = zarri_stream_take_bytes(stream, (const uint8_t *)data + done, size - done, &taken);
    return zarri_stream_answer(stream, status, error);
}

ZARR_API zarr_status zarr_stream_flush(zarr_stream *stream, zarr_error *error) {
    if (!zarri_stream_is_usable(stream)) return zarri_stream_refuse(stream, error);
    return zarri_stream_answer(stream, zarri_stream_publish(stream, &stream->failure), error);
}

/* ---- ports/src/stream/handle.c ---- */
/* Opens and closes a stream. */

static void zarri_stream_clear_tracks(zarr_stream *stream) {
    zarri_stream_close_arrays(stream);
    for (size_t track = 0; track < stream->track_count; track++) {
        zarri_stream_release(stream, stream->tracks[track].layer);
        memset(&stream->tracks[track], 0, sizeof *stream->tracks);
    }
}

static zarr_status zarri_stream_open_tracks(zarr_stream *stream, zarr_store *store, const zarr_stream_desc *desc,
                                            zarr_error *error) {
    ZARRI_STREAM_TRY(zarri_stream_create(stream, store, desc, error));
    for (size_t track = 0; track < stream->track_count; track++)
        ZARRI_STREAM_TRY(zarri_track_lay_out(stream, &stream->tracks[track], error));
    for (size_t i = 0; desc->values != NULL && i < desc->value_count; i++)
        stream->tracks[stream->level_count + i].value_offset = desc->values[i].offset;
    return ZARR_OK;
}

static void zarri_stream_free(zarr_stream *stream) {
    zarri_stream_clear_tracks(stream);
    zarri_stream_release(stream, stream->tracks);
    zarri_stream_release(stream, stream);
}

/* Makes everything in memory first, so that a description that will be refused deletes and leaves nothing. */
static zarr_status zarri_stream_dry_run(zarr_stream *stream, const zarr_stream_desc *desc, zarr_error *error) {
    zarr_store_options real, options = ZARR_ZERO_INIT;
    zarr_store *store;
    zarr_store_get_options(stream->store, &real);
    options.allocator = real.allocator;
    options.codecs = real.codecs;
    options.codec_count = real.codec_count;
    options.max_metadata_bytes = real.max_metadata_bytes;
    options.max_chunk_bytes = real.max_chunk_bytes;
    options.max_json_depth = real.max_json_depth;
    options.max_group_depth = real.max_group_depth;
    ZARRI_STREAM_TRY(zarr_store_open_memory(&store, &options, error));
    zarr_status status = zarri_stream_open_tracks(stream, store, desc, error);
    if (status == ZARR_OK) status = zarri_stream_open_stage(stream, error);
    zarri_stream_clear_tracks(stream);
    zarr_store_close(store, NULL);
    return status;
}

static zarr_status zarri_stream_start(zarr_stream *stream, zarr_stream_desc *desc, zarr_error *error) {
    if (desc->array.options != NULL) stream->options = *desc->array.options;
    stream->options.if_length = NULL;
    desc->array.options = &stream->options;
    ZARRI_STREAM_TRY(zarri_stream_complete(stream, desc, error));
    stream->level_count = desc->levels > 0 ? desc->levels : 1;
    stream->method = desc->method;
    stream->values_size = desc->value_count > 0 ? desc->values_size : 0;
    const size_t count = stream->level_count + desc->value_count;
    stream->tracks = (zarri_track *)zarri_stream_allocate(stream, (uint64_t)count * sizeof(zarri_track), error);
    if (stream->tracks == NULL) return ZARR_ERR_MEMORY;
    memset(stream->tracks, 0, count * sizeof(zarri_track));
    stream->track_count = count;
    ZARRI_STREAM_TRY(zarri_stream_dry_run(stream, desc, error));
    ZARRI_STREAM_TRY(zarri_stream_open_tracks(stream, stream->store, desc, error));
    const zarr_array_info *info = &stream->tracks->info;
    const uint64_t row = info->shards[0] != 0 ? info->shards[0] : info->chunks[0];
    stream->publish_steps =
        desc->publish_steps > row ? zarri_stream_multiply(zarri_stream_divide_up(desc->publish_steps, row), row) : row;
    return zarri_stream_resume(stream, error);
}

ZARR_API zarr_status zarr_stream_open(zarr_stream **stream, zarr_store *store, const char *path,
                                      const zarr_stream_desc *desc, zarr_error *error) {
    zarr_stream first = ZARR_ZERO_INIT;
    if (stream != NULL) *stream = NULL;
    if (stream == NULL || store == NULL || desc == NULL)
        return ZARRI_STREAM_FAIL(NULL, error, ZARR_ERR_ARGUMENT, "the stream, the store or the description is NULL");
    size_t path_size = path != NULL ? strlen(path) : 0;
    while (path_size > 0 && path[path_size - 1] == '/') path_size--;
    first.allocator = *zarr_store_allocator(store);
    first.store = store;
    zarr_stream *made = (zarr_stream *)zarri_stream_allocate(&first, (uint64_t)sizeof first + path_size + 1, error);
    if (made == NULL) return ZARR_ERR_MEMORY;
    *made = first;
    made->path = (char *)(made + 1);
    if (path_size > 0) memcpy(made->path, path, path_size);
    made->path[path_size] = '\0';
    zarr_stream_desc completed = *desc;
    const zarr_status status = zarri_stream_start(made, &completed, error);
    if (status == ZARR_OK) *stream = made;
    else zarri_stream_free(made);
    return zarri_stream_finish(status, error);
}

ZARR_API void zarr_stream_get_info(const zarr_stream *stream, zarr_stream_info *info) {
    memset(info, 0, sizeof *info);
    info->frame_size = stream->tracks->frame_size;
    info->frames_per_step = stream->frames_per_step;
    info->frames = stream->frames;
    info->published = stream->published;
}

static zarr_status zarri_stream_report_ending(const zarr_stream *stream, uint64_t frames, zarr_error *error) {
    char cause[sizeof error->message];
    zarri_stream_text text = {cause, sizeof cause, 0};
    const unsigned long long in_step = frames % stream->frames_per_step;
    if (stream->partial_size == 0 && in_step == 0) return ZARR_OK;
    zarri_stream_print(&text, "the input ended early; %llu whole frames are stored", (unsigned long long)frames);
    if (stream->partial_size > 0)
        zarri_stream_print(&text, ", but not the %llu bytes after them", (unsigned long long)stream->partial_size);
    if (in_step > 0)
        zarri_stream_print(&text, "; the last step has %llu of %llu frames, and is padded", in_step,
                           (unsigned long long)stream->frames_per_step);
    return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_BUFFER, "%s", cause);
}

ZARR_API zarr_status zarr_stream_close(zarr_stream *stream, zarr_error *error) {
    if (stream == NULL) return ZARR_OK;
    const uint64_t frames = stream->frames;
    zarr_status status = stream->failure.status;
    if (status == ZARR_OK) status = zarri_stream_publish_padded(stream, &stream->failure);
    if (status == ZARR_OK) status = zarri_stream_report_ending(stream, frames, &stream->failure);
    if (status != ZARR_OK && error != NULL) *error = stream->failure;
    zarri_stream_free(stream);
    return status;
}

/* ---- ports/src/stream/memory.c ---- */
/* Memory from the store's allocator. */

ZARRI_STREAM_PRIVATE uint64_t zarri_stream_multiply(uint64_t left, uint64_t right) {
    return right != 0 && left > UINT64_MAX / right ? UINT64_MAX : left * right;
}

ZARRI_STREAM_PRIVATE void *zarri_stream_allocate(const zarr_stream *stream, uint64_t size, zarr_error *error) {
    const zarr_allocator *allocator = &stream->allocator;
    void *(*allocate)(void *, size_t) = allocator->allocate_lasting ? allocator->allocate_lasting : allocator->allocate;
    void *memory = size <= SIZE_MAX / 2 ? allocate(allocator->context, (size_t)size) : NULL;
    if (memory != NULL) return memory;
    zarri_stream_explain(stream, error, ZARR_ERR_MEMORY, "out of memory for %llu bytes", (unsigned long long)size);
    if (error != NULL) error->needed = size;
    return NULL;
}

ZARRI_STREAM_PRIVATE void zarri_stream_release(const zarr_stream *stream, void *memory) {
    if (memory != NULL) stream->allocator.release(stream->allocator.context, memory);
}

/* ---- ports/src/stream/ome.c ---- */
/* The metadata of OME-Zarr 0.5 and 0.4. */

#include <float.h>

static const char *const zarri_stream_methods[] = {"mean", "nearest", "min", "max"};

static zarr_stream_axis zarri_stream_axis_of(const zarr_stream_desc *desc, uint32_t index) {
    static const char *const types[][2] = {{"t", "time"},  {"time", "time"}, {"c", "channel"}, {"channel", "channel"},
                                           {"z", "space"}, {"y", "space"},   {"x", "space"}};
    zarr_stream_axis axis = {NULL, NULL, 0, 0};
    if (desc->axes != NULL) axis = desc->axes[index];
    if (axis.scale == 0) axis.scale = 1;
    for (size_t i = 0; axis.type == NULL && i < sizeof types / sizeof types[0]; i++)
        if (strcmp(desc->array.dims[index], types[i][0]) == 0) axis.type = types[i][1];
    return axis;
}

/* Axes come in this order. The first two kinds come once at most. */
enum { ZARRI_AXIS_TIME, ZARRI_AXIS_OTHER, ZARRI_AXIS_SPACE };

static int zarri_stream_axis_kind(const char *type) {
    if (type != NULL && strcmp(type, "time") == 0) return ZARRI_AXIS_TIME;
    return type != NULL && strcmp(type, "space") == 0 ? ZARRI_AXIS_SPACE : ZARRI_AXIS_OTHER;
}

static bool zarri_stream_is_moderate(double number) {
    const double limit = DBL_MAX / (1 << ZARR_STREAM_MAX_LEVELS);
    return number >= -limit && number <= limit;
}

static const char *zarri_stream_find_axis_fault(const zarr_stream_desc *desc, uint32_t index) {
    const zarr_stream_axis axis = zarri_stream_axis_of(desc, index);
    const int kind = zarri_stream_axis_kind(axis.type);
    const int before = index > 0 ? zarri_stream_axis_kind(zarri_stream_axis_of(desc, index - 1).type) : -1;
    const uint32_t from_end = desc->array.rank - index;
    if (!zarri_stream_is_moderate(axis.scale) || !zarri_stream_is_moderate(axis.origin))
        return "needs a finite scale and origin";
    for (uint32_t other = 0; other < index; other++)
        if (strcmp(desc->array.dims[other], desc->array.dims[index]) == 0) return "comes twice";
    if (kind == ZARRI_AXIS_SPACE ? from_end > 3 : from_end <= 2 || kind <= before)
        return "is out of OME-Zarr's order: a time, one channel or other axis, then two or three of space";
    return NULL;
}

static bool zarri_stream_can_reduce(uint32_t dtype) {
    return (dtype >= ZARR_INT8 && dtype <= ZARR_UINT64) || dtype == ZARR_FLOAT32 || dtype == ZARR_FLOAT64;
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_check_image(const zarr_stream *stream, const zarr_stream_desc *desc,
                                                          zarr_error *error) {
    const char *omero = NULL;
    if (desc->levels == 0)
        return desc->axes == NULL && desc->omero == NULL
                   ? ZARR_OK
                   : ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "axes and omero need at least one level");
    if (desc->levels > ZARR_STREAM_MAX_LEVELS)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_LIMIT, "there are more than %d levels",
                                 ZARR_STREAM_MAX_LEVELS);
    if (desc->method > ZARR_STREAM_MAX)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "%u is no method", (unsigned)desc->method);
    if (desc->frame_rank != 2)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "an image needs 3 to 5 axes, and frames of two");
    if (!zarri_stream_can_reduce(desc->array.dtype))
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_TYPE, "an image holds integers, float32 or float64");
    for (uint32_t axis = 0; axis < desc->array.rank; axis++) {
        const char *fault = zarri_stream_find_axis_fault(desc, axis), *name = desc->array.dims[axis];
        if (fault != NULL)
            return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "the axis \"%s\" %s", name, fault);
    }
    if (desc->omero != NULL) zarr_json_check(desc->omero, strlen(desc->omero), 0, &omero, NULL);
    if (desc->omero != NULL && zarr_json_type(omero) != ZARR_JSON_OBJECT)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "omero is not a JSON object");
    return ZARR_OK;
}

static void zarri_stream_print_member(zarri_stream_text *text, const char *name, const char *string) {
    if (string == NULL) return;
    zarri_stream_print(text, ", \"%s\": ", name);
    zarri_stream_print_string(text, string);
}

/* A pixel that is made from several lies at their centre. */
static void zarri_stream_print_transform(zarri_stream_text *text, const zarr_stream_desc *desc, uint32_t level,
                                         bool is_scale) {
    const char *type = is_scale ? "scale" : "translation";
    zarri_stream_print(text, "{\"type\": \"%s\", \"%s\": [", type, type);
    for (uint32_t i = 0; i < desc->array.rank; i++) {
        const zarr_stream_axis axis = zarri_stream_axis_of(desc, i);
        const double factor = i + 2 >= desc->array.rank ? (double)(UINT32_C(1) << level) : 1;
        const double shift = desc->method == ZARR_STREAM_NEAREST ? 0 : (factor - 1) / 2;
        zarri_stream_print(text, "%s", i > 0 ? ", " : "");
        zarri_stream_print_double(text, is_scale ? axis.scale * factor : axis.origin + axis.scale * shift);
    }
    zarri_stream_print(text, "]}");
}

static void zarri_stream_print_multiscale(zarri_stream_text *text, const zarr_stream_desc *desc) {
    const char *method = zarri_stream_methods[desc->method];
    zarri_stream_print(text, "{\"axes\": [");
    for (uint32_t i = 0; i < desc->array.rank; i++) {
        const zarr_stream_axis axis = zarri_stream_axis_of(desc, i);
        zarri_stream_print(text, "%s{\"name\": ", i > 0 ? ", " : "");
        zarri_stream_print_string(text, desc->array.dims[i]);
        zarri_stream_print_member(text, "type", axis.type);
        zarri_stream_print_member(text, "unit", axis.unit);
        zarri_stream_print(text, "}");
    }
    zarri_stream_print(text, "], \"datasets\": [");
    for (unsigned level = 0; level < desc->levels; level++) {
        zarri_stream_print(text, "%s{\"path\": \"%u\", \"coordinateTransformations\": [", level > 0 ? ", " : "", level);
        zarri_stream_print_transform(text, desc, level, true);
        zarri_stream_print(text, ", ");
        zarri_stream_print_transform(text, desc, level, false);
        zarri_stream_print(text, "]}");
    }
    zarri_stream_print(text, "]");
    zarri_stream_print_member(text, "version", desc->array.format == 2 ? "0.4" : NULL);
    zarri_stream_print_member(text, "name", desc->name != NULL ? desc->name : "image");
    zarri_stream_print_member(text, "type", method);
    zarri_stream_print(text, ", \"metadata\": {\"description\": \"the %s of 2 x 2 pixels of the level before\"}}",
                       method);
}

ZARRI_STREAM_PRIVATE void zarri_stream_spell_image(zarri_stream_text *text, const void *desc) {
    const zarr_stream_desc *image = (const zarr_stream_desc *)desc;
    const bool is_nested = image->array.format != 2;
    const char *omero = NULL;
    zarri_stream_print(text, "%s\"multiscales\": [", is_nested ? "{\"ome\": {\"version\": \"0.5\", " : "{");
    zarri_stream_print_multiscale(text, image);
    zarri_stream_print(text, "]");
    if (image->omero != NULL) zarr_json_check(image->omero, strlen(image->omero), 0, &omero, NULL);
    if (omero != NULL) zarri_stream_print(text, ", \"omero\": %s", omero);
    zarri_stream_print(text, "%s", is_nested ? "}}" : "}");
}

ZARRI_STREAM_PRIVATE bool zarri_stream_image_matches(const char *attributes, const zarr_stream_desc *desc) {
    const char *ome = desc->array.format != 2 ? zarr_json_member(attributes, "ome") : attributes;
    const char *multiscale = zarr_json_first(zarr_json_member(ome, "multiscales"));
    if (desc->levels == 0) return multiscale == NULL;
    return multiscale != NULL && (desc->levels == 1 || zarr_json_equals(zarr_json_member(multiscale, "type"),
                                                                        zarri_stream_methods[desc->method]));
}

/* ---- ports/src/stream/publish.c ---- */
/* Publishes steps, and finds the place to resume.
 *
 * A step that was padded is published, so a stage cannot take its other frames. Those are written in place, one by one,
 * and the attribute that counts the real frames goes when the step is complete. */

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_open_stage(zarr_stream *stream, zarr_error *error) {
    return stream->dataset != NULL ? zarr_stage_open_dataset(&stream->stage, stream->dataset, &stream->options, error)
                                   : zarr_stage_open(&stream->stage, stream->tracks->array, &stream->options, error);
}

/* The steps before `length` that share the track's unfinished layer. */
static uint64_t zarri_track_unfinished_steps(const zarri_track *track, uint64_t length) {
    return track->axis == 0 ? length % track->depth : 0;
}

/* Chunks are staged whole, so the layers need their published steps again. */
static zarr_status zarri_stream_reload_layers(zarr_stream *stream, zarr_error *error) {
    const uint64_t length = zarr_stage_length(stream->stage);
    zarr_options options = stream->options;
    options.fail_on_missing = false;
    stream->frames = stream->published = length * stream->frames_per_step;
    for (zarri_track *track = stream->tracks; track < stream->tracks + stream->track_count; track++) {
        const uint64_t steps = zarri_track_unfinished_steps(track, length);
        const size_t size = (size_t)(steps * stream->frames_per_step) * track->frame_size;
        if (steps > 0)
            ZARRI_STREAM_TRY(zarr_read_rows(track->array, length - steps, steps, track->layer, size, &options, error));
    }
    return ZARR_OK;
}

static zarr_status zarri_stream_record(zarr_stream *stream, zarr_error *error) {
    return zarr_attr_set_uint(stream->store, stream->path, ZARRI_STREAM_RECORDED, stream->frames, &stream->options,
                              error);
}

static zarr_status zarri_stream_forget_record(zarr_stream *stream, zarr_error *error) {
    const zarr_status status =
        zarr_attr_delete(stream->store, stream->path, ZARRI_STREAM_RECORDED, &stream->options, error);
    return status == ZARR_ERR_NOT_FOUND ? ZARR_OK : status;
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_resume(zarr_stream *stream, zarr_error *error) {
    zarr_node *node;
    uint64_t recorded = 0;
    ZARRI_STREAM_TRY(zarri_stream_open_stage(stream, error));
    const uint64_t length = zarr_stage_length(stream->stage);
    if (zarri_stream_multiply(length, stream->frames_per_step) > INT64_MAX)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_LIMIT, "the array has 2^63 frames or more");
    ZARRI_STREAM_TRY(zarr_node_open(&node, stream->store, stream->path, &stream->options, error));
    zarr_attr_get_uint(node, ZARRI_STREAM_RECORDED, &recorded, NULL);
    zarr_node_close(node);
    const bool is_padded = recorded % stream->frames_per_step != 0;
    const uint64_t padded_step = recorded / stream->frames_per_step;
    if (is_padded && padded_step + 1 == length) {
        zarr_stage_close(stream->stage);
        stream->stage = NULL;
        stream->frames = stream->published = recorded;
        return ZARR_OK;
    }
    /* A crash came between the attribute and its step. */
    if (is_padded && padded_step == length) ZARRI_STREAM_TRY(zarri_stream_forget_record(stream, error));
    return zarri_stream_reload_layers(stream, error);
}

static zarr_status zarri_stream_finish_padded_step(zarr_stream *stream, zarr_error *error) {
    ZARRI_STREAM_TRY(zarri_stream_forget_record(stream, error));
    ZARRI_STREAM_TRY(zarri_stream_open_stage(stream, error));
    if (zarr_stage_length(stream->stage) != stream->frames / stream->frames_per_step)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_CONDITION, "someone else has changed its length");
    return zarri_stream_reload_layers(stream, error);
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_publish(zarr_stream *stream, zarr_error *error) {
    const uint64_t per_step = stream->frames_per_step, length = stream->frames / per_step;
    const uint64_t frames = stream->stage != NULL ? length * per_step : stream->frames;
    if (frames == stream->published) return ZARR_OK;
    for (size_t i = 0; stream->stage != NULL && i < stream->track_count; i++) {
        zarri_track *track = &stream->tracks[i];
        const uint64_t count = zarri_track_unfinished_steps(track, length) * per_step;
        const zarri_picture layer = zarri_picture_of(track->layer, track->row_size);
        if (count > 0) ZARRI_STREAM_TRY(zarri_track_store(stream, track, frames - count, count, layer, error));
    }
    ZARRI_STREAM_TRY(stream->stage != NULL ? zarr_stage_publish(stream->stage, length, NULL, error)
                                           : zarri_stream_record(stream, error));
    stream->published = frames;
    return ZARR_OK;
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_publish_if_due(zarr_stream *stream, zarr_error *error) {
    if (stream->frames % stream->frames_per_step != 0) return ZARR_OK;
    if (stream->stage == NULL) return zarri_stream_finish_padded_step(stream, error);
    const bool is_due = stream->frames / stream->frames_per_step % stream->publish_steps == 0;
    return is_due && !stream->defers ? zarri_stream_publish(stream, error) : ZARR_OK;
}

static void zarri_track_fill_frame(const zarr_stream *stream, const zarri_track *track) {
    uint8_t *place = zarri_track_place(stream, track);
    memcpy(place, track->info.fill, track->info.value_size);
    for (size_t done = track->info.value_size; done < track->frame_size; done *= 2)
        memcpy(place + done, place, (size_t)zarri_stream_min(done, track->frame_size - done));
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_publish_padded(zarr_stream *stream, zarr_error *error) {
    if (stream->stage != NULL && stream->frames % stream->frames_per_step != 0) {
        /* The whole steps go first, since the attribute must never be more than a step ahead. */
        ZARRI_STREAM_TRY(zarri_stream_publish(stream, error));
        ZARRI_STREAM_TRY(zarri_track_need_layer(stream, stream->tracks, error));
        ZARRI_STREAM_TRY(zarri_stream_record(stream, error));
    }
    while (stream->stage != NULL && stream->frames % stream->frames_per_step != 0) {
        for (size_t i = 0; i < stream->track_count; i++) zarri_track_fill_frame(stream, &stream->tracks[i]);
        ZARRI_STREAM_TRY(zarri_stream_advance(stream, NULL, error));
    }
    return zarri_stream_publish(stream, error);
}

/* ---- ports/src/stream/pyramid.c ---- */
/* Copies a frame and makes its smaller levels. Threads take bands of rows through all levels while those are cached. */

/* A band has whole rows of the levels below ZARRI_BAND_LEVELS. The rest are tiny, and are made afterwards. */
enum { ZARRI_BAND_LEVELS = 6, ZARRI_BAND_ROWS = 1 << (ZARRI_BAND_LEVELS - 1), ZARRI_BAND_BYTES = 1 << 18 };

typedef struct zarri_pyramid_work {
    const zarr_stream *stream;
    zarri_picture frame;
    uint8_t *copy;
    size_t band_rows;
} zarri_pyramid_work;

static void zarri_stream_make_rows(const zarri_pyramid_work *work, size_t level, size_t first, size_t end) {
    const zarr_stream *stream = work->stream;
    const zarri_track *track = &stream->tracks[level], *larger = track - 1;
    const zarri_picture from =
        level == 1 ? work->frame : zarri_picture_of(zarri_track_place(stream, larger), larger->row_size);
    uint8_t *place = zarri_track_place(stream, track);
    const uint32_t kernels = zarr_store_kernels(stream->store);
    zarri_row_pair pair = {NULL,          NULL, NULL, larger->row_size / larger->info.value_size, track->info.dtype,
                           stream->method};
    for (size_t row = first; row < end && row < track->rows; row++) {
        pair.top = from.data + 2 * row * from.stride;
        /* A last row that is taken twice has its own mean, minimum and maximum. */
        pair.bottom = 2 * row + 1 < larger->rows ? pair.top + from.stride : pair.top;
        pair.out = place + row * track->row_size;
        zarri_reduce_rows(&pair, kernels);
    }
}

static void zarri_stream_make_band(void *argument, uint64_t band, uint32_t worker) {
    const zarri_pyramid_work *work = (const zarri_pyramid_work *)argument;
    const zarri_track *track = work->stream->tracks;
    const size_t first = (size_t)band * work->band_rows, end = first + work->band_rows;
    (void)worker;
    if (work->copy != NULL) zarri_track_copy_rows(track, work->copy, work->frame, first, end);
    for (size_t level = 1; level < work->stream->level_count && level < ZARRI_BAND_LEVELS; level++)
        zarri_stream_make_rows(work, level, first >> level, end >> level);
}

ZARRI_STREAM_PRIVATE void zarri_stream_make_levels(const zarr_stream *stream, zarri_picture frame, uint8_t *copy) {
    const zarri_track *track = stream->tracks;
    const size_t band_rows = (ZARRI_BAND_BYTES / ZARRI_BAND_ROWS / track->row_size + 1) * ZARRI_BAND_ROWS;
    zarri_pyramid_work work = {stream, frame, copy, band_rows};
    if (copy == NULL && stream->level_count == 1) return;
    zarr_store_run(stream->store, stream->options.threads, zarri_stream_divide_up(track->rows, band_rows),
                   zarri_stream_make_band, &work);
    for (size_t level = ZARRI_BAND_LEVELS; level < stream->level_count; level++)
        zarri_stream_make_rows(&work, level, 0, SIZE_MAX);
}

/* ---- ports/src/stream/queue.c ---- */
/* A ring of frames between one producer and one worker. Frames are copied and stored outside the lock. */
#if !defined(ZARR_STREAM_NO_QUEUE) && !defined(ZARR_NO_OS)

#ifdef _WIN32
#include <windows.h>
typedef SRWLOCK zarri_queue_mutex;
typedef CONDITION_VARIABLE zarri_queue_condition;
#define ZARRI_QUEUE_INIT(queue) (InitializeSRWLock(&(queue)->mutex), InitializeConditionVariable(&(queue)->changed), 1)
#define ZARRI_QUEUE_DESTROY(queue) ((void)0)
#define ZARRI_QUEUE_LOCK(queue) AcquireSRWLockExclusive(&(queue)->mutex)
#define ZARRI_QUEUE_UNLOCK(queue) ReleaseSRWLockExclusive(&(queue)->mutex)
#define ZARRI_QUEUE_WAIT(queue) SleepConditionVariableSRW(&(queue)->changed, &(queue)->mutex, INFINITE, 0)
#define ZARRI_QUEUE_WAKE(queue) WakeAllConditionVariable(&(queue)->changed)
#else
#include <pthread.h>
typedef pthread_mutex_t zarri_queue_mutex;
typedef pthread_cond_t zarri_queue_condition;
#define ZARRI_QUEUE_INIT(queue)                                                                                        \
    (pthread_mutex_init(&(queue)->mutex, NULL) == 0 && pthread_cond_init(&(queue)->changed, NULL) == 0)
#define ZARRI_QUEUE_DESTROY(queue) (pthread_cond_destroy(&(queue)->changed), pthread_mutex_destroy(&(queue)->mutex))
#define ZARRI_QUEUE_LOCK(queue) pthread_mutex_lock(&(queue)->mutex)
#define ZARRI_QUEUE_UNLOCK(queue) pthread_mutex_unlock(&(queue)->mutex)
#define ZARRI_QUEUE_WAIT(queue) pthread_cond_wait(&(queue)->changed, &(queue)->mutex)
#define ZARRI_QUEUE_WAKE(queue) pthread_cond_broadcast(&(queue)->changed)
#endif

enum { ZARRI_QUEUE_FRAMES = 16 };

struct zarr_stream_queue {
    zarr_stream *stream;
    zarr_stream_queue_options options;
    zarr_frame *frames;
    uint8_t *copies; /* For each frame its values, then its pixels. */
    size_t copy_size;
    zarri_queue_mutex mutex; /* Guards the rest. */
    zarri_queue_condition changed;
    size_t first, count;
    bool has_ended;
    zarr_stream_info info;
    zarr_error failure;
};

ZARR_API zarr_status zarr_stream_queue_open(zarr_stream_queue **queue, zarr_stream *stream,
                                            const zarr_stream_queue_options *options, zarr_error *error) {
    zarr_stream_queue_options chosen = ZARR_ZERO_INIT;
    if (queue != NULL) *queue = NULL;
    if (queue == NULL || stream == NULL)
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_ARGUMENT, "the queue or the stream is NULL");
    if (options != NULL) chosen = *options;
    if (chosen.frames == 0) chosen.frames = ZARRI_QUEUE_FRAMES;
    const uint64_t copy_size = (uint64_t)stream->values_size + (chosen.only_lent ? 0 : stream->tracks->frame_size);
    const uint64_t ring_size = zarri_stream_multiply(chosen.frames, copy_size + sizeof(zarr_frame));
    const uint64_t size = zarri_stream_min(ring_size, UINT64_MAX - sizeof **queue) + sizeof **queue;
    zarr_stream_queue *made = (zarr_stream_queue *)zarri_stream_allocate(stream, size, error);
    if (made == NULL) return ZARR_ERR_MEMORY;
    memset(made, 0, sizeof *made);
    memset(made + 1, 1, (size_t)ring_size); /* So that no push waits for a page. */
    made->stream = stream;
    made->options = chosen;
    made->frames = (zarr_frame *)(void *)(made + 1);
    made->copies = (uint8_t *)(made->frames + chosen.frames);
    made->copy_size = (size_t)copy_size;
    zarr_stream_get_info(stream, &made->info);
    if (!ZARRI_QUEUE_INIT(made)) {
        zarri_stream_release(stream, made);
        return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_MEMORY, "the system has no lock for the queue");
    }
    *queue = made;
    return zarri_stream_finish(ZARR_OK, error);
}

static void zarri_queue_fill(zarr_stream_queue *queue, size_t slot, const zarr_frame *frame) {
    const zarri_track *track = queue->stream->tracks;
    const size_t values_size = queue->stream->values_size;
    uint8_t *values = queue->copies + slot * queue->copy_size, *pixels = values + values_size;
    zarr_frame *queued = &queue->frames[slot];
    *queued = *frame;
    if (values_size > 0) queued->values = memcpy(values, frame->values, values_size);
    if (frame->release != NULL) return;
    zarri_track_copy_rows(track, pixels, zarri_picture_of_frame(track, frame), 0, track->rows);
    queued->data = pixels;
    queued->size = track->frame_size;
    queued->row_stride = 0;
}

/* These two run under the lock. */
static zarr_status zarri_queue_failure(const zarr_stream_queue *queue, zarr_error *error) {
    if (error != NULL) *error = queue->failure;
    return queue->failure.status;
}

static zarr_status zarri_queue_wait_for_room(zarr_stream_queue *queue, zarr_error *error) {
    for (;; ZARRI_QUEUE_WAIT(queue)) {
        ZARRI_STREAM_TRY(zarri_queue_failure(queue, error));
        if (queue->has_ended) return ZARRI_STREAM_FAIL(queue->stream, error, ZARR_ERR_ARGUMENT, "the queue has ended");
        if (queue->count < queue->options.frames) return ZARR_OK;
        if (queue->options.fail_if_full)
            return ZARRI_STREAM_FAIL(queue->stream, error, ZARR_ERR_TIMEOUT, "the queue is full");
    }
}

ZARR_API zarr_status zarr_stream_queue_push(zarr_stream_queue *queue, const zarr_frame *frame, zarr_error *error) {
    if (queue == NULL) return ZARRI_STREAM_FAIL(NULL, error, ZARR_ERR_ARGUMENT, "the queue is NULL");
    ZARRI_STREAM_TRY(zarri_stream_check_frame(queue->stream, frame, error));
    if (queue->options.only_lent && frame->release == NULL)
        return ZARRI_STREAM_FAIL(queue->stream, error, ZARR_ERR_ARGUMENT, "the queue takes only frames that are lent");
    ZARRI_QUEUE_LOCK(queue);
    zarr_status status = zarri_queue_wait_for_room(queue, error);
    const size_t slot = (queue->first + queue->count) % queue->options.frames;
    ZARRI_QUEUE_UNLOCK(queue);
    if (status != ZARR_OK) return status;
    zarri_queue_fill(queue, slot, frame);
    ZARRI_QUEUE_LOCK(queue);
    status = zarri_queue_failure(queue, error);
    if (status == ZARR_OK) queue->count++;
    ZARRI_QUEUE_UNLOCK(queue);
    ZARRI_QUEUE_WAKE(queue);
    return status;
}

ZARR_API void zarr_stream_queue_end(zarr_stream_queue *queue) {
    ZARRI_QUEUE_LOCK(queue);
    queue->has_ended = true;
    ZARRI_QUEUE_WAKE(queue);
    ZARRI_QUEUE_UNLOCK(queue);
}

/* Under the lock. Whether the step that the next frame may complete can be published with a later one. That one is
 * queued whole, so the publication is sure to come. */
static bool zarri_queue_can_defer(const zarr_stream_queue *queue) {
    const zarr_stream *stream = queue->stream;
    const uint64_t unpublished = stream->frames + 1 - stream->published;
    return stream->publish_steps == 1 && queue->count > stream->frames_per_step &&
           unpublished + stream->frames_per_step <= queue->options.frames;
}

/* After a failure it goes on only to give back the frames that were lent. */
ZARR_API zarr_status zarr_stream_queue_work(zarr_stream_queue *queue, zarr_error *error) {
    if (queue == NULL) return ZARRI_STREAM_FAIL(NULL, error, ZARR_ERR_ARGUMENT, "the queue is NULL");
    ZARRI_QUEUE_LOCK(queue);
    for (zarr_error outcome = queue->failure;;) {
        while (queue->count == 0 && !queue->has_ended && outcome.status == ZARR_OK) ZARRI_QUEUE_WAIT(queue);
        if (queue->count == 0) break;
        const zarr_frame *frame = &queue->frames[queue->first];
        queue->stream->defers = zarri_queue_can_defer(queue);
        ZARRI_QUEUE_UNLOCK(queue);
        if (outcome.status == ZARR_OK) zarr_stream_add(queue->stream, frame, &outcome);
        if (frame->release != NULL) frame->release(frame->context, frame->data);
        ZARRI_QUEUE_LOCK(queue);
        queue->failure = outcome;
        queue->first = (queue->first + 1) % queue->options.frames;
        queue->count--;
        zarr_stream_get_info(queue->stream, &queue->info);
        ZARRI_QUEUE_WAKE(queue);
    }
    const zarr_status status = zarri_queue_failure(queue, error);
    ZARRI_QUEUE_UNLOCK(queue);
    return status;
}

ZARR_API size_t zarr_stream_queue_get_info(zarr_stream_queue *queue, zarr_stream_info *info) {
    ZARRI_QUEUE_LOCK(queue);
    const size_t count = queue->count;
    *info = queue->info;
    ZARRI_QUEUE_UNLOCK(queue);
    return count;
}

ZARR_API zarr_status zarr_stream_queue_close(zarr_stream_queue *queue, zarr_error *error) {
    if (queue == NULL) return ZARR_OK;
    zarr_stream_queue_end(queue);
    const zarr_status status = zarr_stream_queue_work(queue, NULL);
    if (status != ZARR_OK && error != NULL) *error = queue->failure;
    ZARRI_QUEUE_DESTROY(queue);
    zarri_stream_release(queue->stream, queue);
    return status;
}

#endif

/* ---- ports/src/stream/reduce.c ---- */
/* Turns two rows into one of half the width, a pixel at a time. */

/* Quarters and remainders are summed apart, so nothing overflows. */
static inline uint64_t zarri_mean_of_wide(uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
    const uint64_t remainders = (a & 3) + (b & 3) + (c & 3) + (d & 3);
    const uint64_t mean = (a >> 2) + (b >> 2) + (c >> 2) + (d >> 2) + (remainders >> 2);
    return mean + (((remainders & 3) + 1 + (mean & 1)) >> 2);
}

static inline uint32_t zarri_mean_of_narrow(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
    const uint32_t sum = a + b + c + d;
    return (sum + 1 + (sum >> 2 & 1)) >> 2;
}

#define ZARRI_MEAN_OF_REAL(a, b, c, d) ((((a) + (c)) + ((b) + (d))) / 4)
#define ZARRI_FIRST_OF(a, b, c, d) (a)
#define ZARRI_LESSER(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))
#define ZARRI_GREATER(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))
#define ZARRI_LEAST_OF(a, b, c, d) ZARRI_LESSER(ZARRI_LESSER(a, c), ZARRI_LESSER(b, d))
#define ZARRI_GREATEST_OF(a, b, c, d) ZARRI_GREATER(ZARRI_GREATER(a, c), ZARRI_GREATER(b, d))

/* With their sign bit flipped, signed integers have the order and the means of unsigned ones. */
#define ZARRI_FLIPPED(type, value) ((type)((value) ^ sign))
#define ZARRI_UNCHANGED(type, value) (value)

#define ZARRI_REDUCE_LOOP(type, view, combine)                                                                         \
    for (size_t x = first; x < end; x++) {                                                                             \
        type upper[2], lower[2];                                                                                       \
        memcpy(upper, top + x * sizeof upper, sizeof upper);                                                           \
        memcpy(lower, bottom + x * sizeof lower, sizeof lower);                                                        \
        const type made = view(type, (type)combine(view(type, upper[0]), view(type, upper[1]), view(type, lower[0]),   \
                                                   view(type, lower[1])));                                             \
        memcpy(out + x * sizeof made, &made, sizeof made);                                                             \
    }

#define ZARRI_DEFINE_REDUCER(name, type, view, mean)                                                                   \
    static void name(const zarri_row_pair *rows, size_t first, size_t end, type sign) {                                \
        const uint8_t *top = rows->top, *bottom = rows->bottom;                                                        \
        uint8_t *out = rows->out;                                                                                      \
        (void)sign;                                                                                                    \
        switch (rows->method) {                                                                                        \
        case ZARR_STREAM_MEAN: ZARRI_REDUCE_LOOP(type, view, mean) break;                                              \
        case ZARR_STREAM_MIN: ZARRI_REDUCE_LOOP(type, view, ZARRI_LEAST_OF) break;                                     \
        case ZARR_STREAM_MAX: ZARRI_REDUCE_LOOP(type, view, ZARRI_GREATEST_OF) break;                                  \
        default: ZARRI_REDUCE_LOOP(type, view, ZARRI_FIRST_OF) break;                                                  \
        }                                                                                                              \
    }

/* NOLINTBEGIN(readability-function-cognitive-complexity, misc-redundant-expression): it counts the expanded macros. */
ZARRI_DEFINE_REDUCER(zarri_reduce_8, uint8_t, ZARRI_FLIPPED, zarri_mean_of_narrow)
ZARRI_DEFINE_REDUCER(zarri_reduce_16, uint16_t, ZARRI_FLIPPED, zarri_mean_of_narrow)
ZARRI_DEFINE_REDUCER(zarri_reduce_32, uint32_t, ZARRI_FLIPPED, zarri_mean_of_wide)
ZARRI_DEFINE_REDUCER(zarri_reduce_64, uint64_t, ZARRI_FLIPPED, zarri_mean_of_wide)
ZARRI_DEFINE_REDUCER(zarri_reduce_floats, float, ZARRI_UNCHANGED, ZARRI_MEAN_OF_REAL)
ZARRI_DEFINE_REDUCER(zarri_reduce_doubles, double, ZARRI_UNCHANGED, ZARRI_MEAN_OF_REAL)
/* NOLINTEND(readability-function-cognitive-complexity, misc-redundant-expression) */

static void zarri_reduce_pixels(const zarri_row_pair *rows, size_t first, size_t end) {
    switch (rows->dtype) {
    case ZARR_UINT8: zarri_reduce_8(rows, first, end, 0); break;
    case ZARR_INT8: zarri_reduce_8(rows, first, end, 0x80); break;
    case ZARR_UINT16: zarri_reduce_16(rows, first, end, 0); break;
    case ZARR_INT16: zarri_reduce_16(rows, first, end, 0x8000); break;
    case ZARR_UINT32: zarri_reduce_32(rows, first, end, 0); break;
    case ZARR_INT32: zarri_reduce_32(rows, first, end, UINT32_C(1) << 31); break;
    case ZARR_UINT64: zarri_reduce_64(rows, first, end, 0); break;
    case ZARR_INT64: zarri_reduce_64(rows, first, end, UINT64_C(1) << 63); break;
    case ZARR_FLOAT32: zarri_reduce_floats(rows, first, end, 0); break;
    default: zarri_reduce_doubles(rows, first, end, 0); break;
    }
}

/* The last column of an odd width is taken twice. */
static void zarri_reduce_last_column(const zarri_row_pair *rows, size_t size) {
    uint8_t top[16], bottom[16];
    const size_t at = (rows->width - 1) * size;
    const zarri_row_pair doubled = {top, bottom, rows->out + at / 2, 2, rows->dtype, rows->method};
    for (size_t i = 0; i < 2; i++) {
        memcpy(top + i * size, rows->top + at, size);
        memcpy(bottom + i * size, rows->bottom + at, size);
    }
    zarri_reduce_pixels(&doubled, 0, 1);
}

ZARRI_STREAM_PRIVATE void zarri_reduce_rows(const zarri_row_pair *rows, uint32_t kernels) {
    const size_t size = zarr_dtype_size(rows->dtype), pairs = rows->width / 2;
    size_t done = 0;
#if defined(ZARRI_STREAM_X86) || defined(ZARRI_STREAM_NEON)
    if (kernels != ZARR_KERNELS_SCALAR) done = zarri_reduce_vectors(rows, pairs * size, kernels) / size;
#else
    (void)kernels;
#endif
    zarri_reduce_pixels(rows, done, pairs);
    if (rows->width % 2 == 1) zarri_reduce_last_column(rows, size);
}

/* ---- ports/src/stream/reduce_neon.c ---- */
/* Turns two rows into one with NEON: for integers of 8 and 16 bits, and on AArch64 float32. 32-bit NEON would flush the
 * smallest floats to zero. */
#ifdef ZARRI_STREAM_NEON
#include <arm_neon.h>

#define ZARRI_NEON_INLINE static inline __attribute__((always_inline))

/* Makes a vector of pixels from two of the top row, `a` and `c`, and the two below them. */
#define ZARRI_DEFINE_NEON(name, narrow, wide, n, w)                                                                    \
    ZARRI_NEON_INLINE wide name##_sum(narrow a, narrow b) {                                                            \
        const wide sum = vpadalq_##n(vpaddlq_##n(a), b);                                                               \
        /* The rounding shift takes halves up, so those that lie above an even number first lose one. */               \
        return vqsubq_##w(sum, vbicq_##w(vdupq_n_##w(1), vshrq_n_##w(sum, 2)));                                        \
    }                                                                                                                  \
    ZARRI_NEON_INLINE narrow name(narrow a, narrow b, narrow c, narrow d, uint32_t method) {                           \
        if (method == ZARR_STREAM_MEAN)                                                                                \
            return vcombine_##n(vrshrn_n_##w(name##_sum(a, b), 2), vrshrn_n_##w(name##_sum(c, d), 2));                 \
        if (method == ZARR_STREAM_MIN) a = vminq_##n(a, b), c = vminq_##n(c, d);                                       \
        if (method == ZARR_STREAM_MAX) a = vmaxq_##n(a, b), c = vmaxq_##n(c, d);                                       \
        const narrow even = vuzpq_##n(a, c).val[0], odd = vuzpq_##n(a, c).val[1];                                      \
        if (method == ZARR_STREAM_NEAREST) return even;                                                                \
        return method == ZARR_STREAM_MIN ? vminq_##n(even, odd) : vmaxq_##n(even, odd);                                \
    }

ZARRI_DEFINE_NEON(zarri_neon_bytes, uint8x16_t, uint16x8_t, u8, u16)
ZARRI_DEFINE_NEON(zarri_neon_words, uint16x8_t, uint32x4_t, u16, u32)

#ifdef __aarch64__
ZARRI_NEON_INLINE float32x4_t zarri_neon_floats(float32x4_t a, float32x4_t b, float32x4_t c, float32x4_t d,
                                                uint32_t method) {
    if (method == ZARR_STREAM_MEAN) return vmulq_n_f32(vpaddq_f32(vaddq_f32(a, b), vaddq_f32(c, d)), 0.25F);
    if (method == ZARR_STREAM_MIN) return vpminq_f32(vminq_f32(a, b), vminq_f32(c, d));
    if (method == ZARR_STREAM_MAX) return vpmaxq_f32(vmaxq_f32(a, b), vmaxq_f32(c, d));
    return vuzp1q_f32(a, c);
}
#endif

#define ZARRI_NEON_AS(kernel, type)                                                                                    \
    vreinterpretq_u8_##type(kernel(vreinterpretq_##type##_u8(a), vreinterpretq_##type##_u8(b),                         \
                                   vreinterpretq_##type##_u8(c), vreinterpretq_##type##_u8(d), method))

/* All but `rows` and `size` are constants once inlined. `flipped` has the sign bits of a signed type. */
ZARRI_NEON_INLINE size_t zarri_neon_rows(const zarri_row_pair *rows, size_t size, size_t width, uint16_t flipped,
                                         uint32_t method) {
    const uint8x16_t sign = vreinterpretq_u8_u16(vdupq_n_u16(flipped));
    const uint8_t *top = rows->top, *bottom = rows->bottom;
    size -= size % 16;
    for (uint8_t *out = rows->out, *end = out + size; out != end; out += 16, top += 32, bottom += 32) {
        const uint8x16_t a = veorq_u8(vld1q_u8(top), sign), c = veorq_u8(vld1q_u8(top + 16), sign);
        const uint8x16_t b = veorq_u8(vld1q_u8(bottom), sign), d = veorq_u8(vld1q_u8(bottom + 16), sign);
        uint8x16_t made = width == 1 ? zarri_neon_bytes(a, b, c, d, method) : ZARRI_NEON_AS(zarri_neon_words, u16);
#ifdef __aarch64__
        if (width == 4) made = ZARRI_NEON_AS(zarri_neon_floats, f32);
#endif
        vst1q_u8(out, veorq_u8(made, sign));
    }
    return size;
}

ZARRI_NEON_INLINE size_t zarri_neon_methods(const zarri_row_pair *rows, size_t size, size_t width, uint16_t flipped) {
    switch (rows->method) {
    case ZARR_STREAM_MEAN: return zarri_neon_rows(rows, size, width, flipped, ZARR_STREAM_MEAN);
    case ZARR_STREAM_MIN: return zarri_neon_rows(rows, size, width, flipped, ZARR_STREAM_MIN);
    case ZARR_STREAM_MAX: return zarri_neon_rows(rows, size, width, flipped, ZARR_STREAM_MAX);
    default: return zarri_neon_rows(rows, size, width, flipped, ZARR_STREAM_NEAREST);
    }
}

ZARRI_STREAM_PRIVATE size_t zarri_reduce_vectors(const zarri_row_pair *rows, size_t size, uint32_t kernels) {
    (void)kernels;
    switch (rows->dtype) {
    case ZARR_UINT8: return zarri_neon_methods(rows, size, 1, 0);
    case ZARR_INT8: return zarri_neon_methods(rows, size, 1, 0x8080);
    case ZARR_UINT16: return zarri_neon_methods(rows, size, 2, 0);
    case ZARR_INT16: return zarri_neon_methods(rows, size, 2, 0x8000);
#ifdef __aarch64__
    case ZARR_FLOAT32: return zarri_neon_methods(rows, size, 4, 0);
#endif
    default: return 0;
    }
}

#endif

/* ---- ports/src/stream/reduce_x86.c ---- */
/* Turns two rows into one with SSE2 or AVX2: for integers of 8 and 16 bits, and float32. One text serves both. */
#ifdef ZARRI_STREAM_X86
#include <immintrin.h>

/* Each of these makes a pixel from each pair of neighbours in `a` and `b`, in a lane of twice the pixel's size. SSE2
 * compares bytes as unsigned and words as signed, so `sign` flips the others. */
#define ZARRI_DEFINE_LANES(set, target, vector, mm, si)                                                                \
    static inline target vector zarri_bytes_##set(vector a, vector b, uint32_t method) {                               \
        const vector low = mm##_set1_epi16(0xff), one = mm##_set1_epi16(1);                                            \
        if (method == ZARR_STREAM_MEAN) {                                                                              \
            const vector sum = mm##_add_epi16(mm##_add_epi16(mm##_and_##si(a, low), mm##_srli_epi16(a, 8)),            \
                                              mm##_add_epi16(mm##_and_##si(b, low), mm##_srli_epi16(b, 8)));           \
            const vector odd = mm##_and_##si(mm##_srli_epi16(sum, 2), one);                                            \
            return mm##_srli_epi16(mm##_add_epi16(mm##_add_epi16(sum, one), odd), 2);                                  \
        }                                                                                                              \
        if (method == ZARR_STREAM_MIN) a = mm##_min_epu8(a, b), a = mm##_min_epu8(a, mm##_srli_epi16(a, 8));           \
        if (method == ZARR_STREAM_MAX) a = mm##_max_epu8(a, b), a = mm##_max_epu8(a, mm##_srli_epi16(a, 8));           \
        return mm##_and_##si(a, low);                                                                                  \
    }                                                                                                                  \
    static inline target vector zarri_words_##set(vector a, vector b, uint32_t method) {                               \
        const vector ones = mm##_set1_epi16(1), one = mm##_set1_epi32(1);                                              \
        if (method == ZARR_STREAM_MEAN) {                                                                              \
            const vector sum = mm##_add_epi32(mm##_madd_epi16(a, ones), mm##_madd_epi16(b, ones));                     \
            const vector odd = mm##_and_##si(mm##_srai_epi32(sum, 2), one);                                            \
            return mm##_srai_epi32(mm##_add_epi32(mm##_add_epi32(sum, one), odd), 2);                                  \
        }                                                                                                              \
        if (method == ZARR_STREAM_MIN) a = mm##_min_epi16(a, b), a = mm##_min_epi16(a, mm##_srli_epi32(a, 16));        \
        if (method == ZARR_STREAM_MAX) a = mm##_max_epi16(a, b), a = mm##_max_epi16(a, mm##_srli_epi32(a, 16));        \
        return mm##_madd_epi16(a, one);                                                                                \
    }

/* Combines floats lane by lane. A mean is still to be divided, and the bare minimum and maximum would lose NaN. */
#define ZARRI_DEFINE_FLOATS(set, target, floats, mm, unordered)                                                        \
    static inline target floats zarri_floats_##set(floats a, floats b, uint32_t method) {                              \
        if (method == ZARR_STREAM_MEAN) return mm##_add_ps(a, b);                                                      \
        if (method == ZARR_STREAM_NEAREST) return a;                                                                   \
        return mm##_or_ps(method == ZARR_STREAM_MIN ? mm##_min_ps(a, b) : mm##_max_ps(a, b), unordered(a, b));         \
    }

/* `order` undoes how AVX2's packing mixes a vector's halves. `width` and `method` are constants once inlined. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and attributes. */
#define ZARRI_DEFINE_ROWS(set, target, vector, floats, mm, si, order)                                                  \
    static inline target __attribute__((always_inline))                                                                \
    size_t zarri_rows_##set(const zarri_row_pair *rows, size_t size, size_t width, short flipped, uint32_t method) {   \
        const vector *top = (const vector *)(const void *)rows->top, sign = mm##_set1_epi16(flipped);                  \
        const vector *bottom = (const vector *)(const void *)rows->bottom;                                             \
        vector *out = (vector *)(void *)rows->out, made;                                                               \
        for (size_t i = 0; i < size / sizeof made; i++) {                                                              \
            const vector a = mm##_xor_##si(mm##_loadu_##si(top + 2 * i), sign);                                        \
            const vector b = mm##_xor_##si(mm##_loadu_##si(bottom + 2 * i), sign);                                     \
            const vector c = mm##_xor_##si(mm##_loadu_##si(top + 2 * i + 1), sign);                                    \
            const vector d = mm##_xor_##si(mm##_loadu_##si(bottom + 2 * i + 1), sign);                                 \
            if (width == 1)                                                                                            \
                made = mm##_packus_epi16(zarri_bytes_##set(a, b, method), zarri_bytes_##set(c, d, method));            \
            if (width == 2) made = mm##_packs_epi32(zarri_words_##set(a, b, method), zarri_words_##set(c, d, method)); \
            if (width == 4) {                                                                                          \
                const floats left = zarri_floats_##set(mm##_cast##si##_ps(a), mm##_cast##si##_ps(b), method);          \
                const floats right = zarri_floats_##set(mm##_cast##si##_ps(c), mm##_cast##si##_ps(d), method);         \
                const floats both = zarri_floats_##set(mm##_shuffle_ps(left, right, 0x88),                             \
                                                       mm##_shuffle_ps(left, right, 0xdd), method);                    \
                made = mm##_castps_##si(method == ZARR_STREAM_MEAN ? mm##_mul_ps(both, mm##_set1_ps(0.25F)) : both);   \
            }                                                                                                          \
            mm##_storeu_##si(out + i, mm##_xor_##si(order(made), sign));                                               \
        }                                                                                                              \
        return size / sizeof made * sizeof made;                                                                       \
    }                                                                                                                  \
    static inline target __attribute__((always_inline))                                                                \
    size_t zarri_methods_##set(const zarri_row_pair *rows, size_t size, size_t width, short flipped) {                 \
        switch (rows->method) {                                                                                        \
        case ZARR_STREAM_MEAN: return zarri_rows_##set(rows, size, width, flipped, ZARR_STREAM_MEAN);                  \
        case ZARR_STREAM_MIN: return zarri_rows_##set(rows, size, width, flipped, ZARR_STREAM_MIN);                    \
        case ZARR_STREAM_MAX: return zarri_rows_##set(rows, size, width, flipped, ZARR_STREAM_MAX);                    \
        default: return zarri_rows_##set(rows, size, width, flipped, ZARR_STREAM_NEAREST);                             \
        }                                                                                                              \
    }                                                                                                                  \
    static target size_t zarri_reduce_##set(const zarri_row_pair *rows, size_t size) {                                 \
        const uint32_t dtype = rows->dtype;                                                                            \
        if (dtype == ZARR_UINT8 || dtype == ZARR_INT8)                                                                 \
            return zarri_methods_##set(rows, size, 1, dtype == ZARR_INT8 ? INT16_MIN + 0x80 : 0);                      \
        if (dtype == ZARR_UINT16 || dtype == ZARR_INT16)                                                               \
            return zarri_methods_##set(rows, size, 2, dtype == ZARR_UINT16 ? INT16_MIN : 0);                           \
        return dtype == ZARR_FLOAT32 ? zarri_methods_##set(rows, size, 4, 0) : 0;                                      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define ZARRI_STREAM_SSE2 __attribute__((target("sse2")))
#define ZARRI_SSE2_ORDER(made) (made)
ZARRI_DEFINE_LANES(sse2, ZARRI_STREAM_SSE2, __m128i, _mm, si128)
ZARRI_DEFINE_FLOATS(sse2, ZARRI_STREAM_SSE2, __m128, _mm, _mm_cmpunord_ps)
ZARRI_DEFINE_ROWS(sse2, ZARRI_STREAM_SSE2, __m128i, __m128, _mm, si128, ZARRI_SSE2_ORDER)

/* Unoptimised, AVX2 would crash on the unaligned stack of GCC for Windows. */
#ifdef __OPTIMIZE__
#define ZARRI_STREAM_AVX2 __attribute__((target("avx2")))
#define ZARRI_AVX2_ORDER(made) _mm256_permute4x64_epi64(made, 0xd8)
#define ZARRI_AVX2_UNORDERED(a, b) _mm256_cmp_ps(a, b, _CMP_UNORD_Q)
ZARRI_DEFINE_LANES(avx2, ZARRI_STREAM_AVX2, __m256i, _mm256, si256)
ZARRI_DEFINE_FLOATS(avx2, ZARRI_STREAM_AVX2, __m256, _mm256, ZARRI_AVX2_UNORDERED)
ZARRI_DEFINE_ROWS(avx2, ZARRI_STREAM_AVX2, __m256i, __m256, _mm256, si256, ZARRI_AVX2_ORDER)
#endif

ZARRI_STREAM_PRIVATE size_t zarri_reduce_vectors(const zarri_row_pair *rows, size_t size, uint32_t kernels) {
#ifdef __OPTIMIZE__
    if (kernels == ZARR_KERNELS_AVX2) return zarri_reduce_avx2(rows, size);
#endif
    (void)kernels;
    return zarri_reduce_sse2(rows, size);
}

#endif

/* ---- ports/src/stream/text.c ---- */
/* Messages, and text of any length. */

static size_t zarri_stream_room(const zarri_stream_text *text) {
    return text->size < text->capacity ? text->capacity - text->size : 0;
}

static char *zarri_stream_end_of(const zarri_stream_text *text) {
    return zarri_stream_room(text) > 0 ? text->out + text->size : NULL;
}

ZARRI_STREAM_PRIVATE void zarri_stream_print(zarri_stream_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text->size += (size_t)vsnprintf(zarri_stream_end_of(text), zarri_stream_room(text), format, arguments);
    va_end(arguments);
}

ZARRI_STREAM_PRIVATE void zarri_stream_print_string(zarri_stream_text *text, const char *string) {
    text->size += zarr_json_write_string(zarri_stream_end_of(text), zarri_stream_room(text), string, strlen(string));
}

ZARRI_STREAM_PRIVATE void zarri_stream_print_double(zarri_stream_text *text, double number) {
    text->size += zarr_json_write_double(zarri_stream_end_of(text), zarri_stream_room(text), number);
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_spell(const zarr_stream *stream, zarri_stream_speller spell,
                                                    const void *context, char **out, zarr_error *error) {
    zarri_stream_text text = {NULL, 0, 0};
    spell(&text, context);
    text.capacity = text.size + 1;
    text.size = 0;
    *out = text.out = (char *)zarri_stream_allocate(stream, text.capacity, error);
    if (text.out == NULL) return ZARR_ERR_MEMORY;
    spell(&text, context);
    return ZARR_OK;
}

ZARRI_STREAM_PRIVATE void zarri_stream_explain(const zarr_stream *stream, zarr_error *error, zarr_status status,
                                               const char *format, ...) {
    char cause[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    zarri_stream_finish(ZARR_OK, error);
    zarr_error_set(error, status, stream != NULL ? stream->path : NULL, cause);
}

ZARRI_STREAM_PRIVATE zarr_status zarri_stream_finish(zarr_status status, zarr_error *error) {
    if (status == ZARR_OK && error != NULL) memset(error, 0, sizeof *error);
    return status;
}

/* ---- ports/src/stream/tracks.c ---- */
/* Where a frame lies in an array, and in the layer of chunks that is being filled. */

ZARRI_STREAM_PRIVATE zarr_status zarri_track_need_layer(zarr_stream *stream, zarri_track *track, zarr_error *error) {
    const uint64_t size =
        zarri_stream_multiply(zarri_stream_multiply(track->depth, track->slice_frames), track->frame_size);
    if (track->layer == NULL) track->layer = (uint8_t *)zarri_stream_allocate(stream, size, error);
    return track->layer != NULL ? ZARR_OK : ZARR_ERR_MEMORY;
}

static uint64_t zarri_track_depth(const zarri_track *track, uint32_t axis) {
    return axis == 0 ? track->info.chunks[0] : zarri_stream_min(track->info.chunks[axis], track->info.shape[axis]);
}

static uint64_t zarri_track_values(const zarri_track *track, uint32_t first_axis, uint32_t end_axis) {
    uint64_t count = 1;
    for (uint32_t axis = first_axis; axis < end_axis; axis++)
        count = zarri_stream_multiply(count, track->info.shape[axis]);
    return count;
}

ZARRI_STREAM_PRIVATE zarr_status zarri_track_lay_out(zarr_stream *stream, zarri_track *track, zarr_error *error) {
    const zarr_array_info *info = &track->info;
    const uint32_t outer_rank = stream->outer_rank;
    zarr_array_get_info(track->array, &track->info);
    const uint64_t size = zarri_stream_multiply(zarri_track_values(track, outer_rank, info->rank), info->value_size);
    if (size > SIZE_MAX / 2) return ZARRI_STREAM_FAIL(stream, error, ZARR_ERR_LIMIT, "a frame is larger than memory");
    track->frame_size = (size_t)size;
    track->rows = info->rank >= outer_rank + 2 ? (size_t)info->shape[outer_rank] : 1;
    track->row_size = track->frame_size / track->rows;
    while (track->axis + 1 < outer_rank && zarri_track_depth(track, track->axis) == 1) track->axis++;
    track->depth = zarri_track_depth(track, track->axis);
    track->slice_frames = zarri_track_values(track, track->axis + 1, outer_rank);
    return track == stream->tracks && track->depth == 1 ? ZARR_OK : zarri_track_need_layer(stream, track, error);
}

/* Along the layer's axis. */
static uint64_t zarri_track_index(const zarr_stream *stream, const zarri_track *track) {
    const uint64_t slice = stream->frames / track->slice_frames;
    return track->axis == 0 ? slice : slice % track->info.shape[track->axis];
}

ZARRI_STREAM_PRIVATE uint64_t zarri_track_slot(const zarr_stream *stream, const zarri_track *track) {
    return zarri_track_index(stream, track) % track->depth * track->slice_frames + stream->frames % track->slice_frames;
}

ZARRI_STREAM_PRIVATE uint64_t zarri_track_layer_frames(const zarr_stream *stream, const zarri_track *track) {
    const uint64_t first = zarri_track_index(stream, track) / track->depth * track->depth;
    const uint64_t left = track->axis == 0 ? UINT64_MAX : track->info.shape[track->axis] - first;
    return zarri_stream_min(track->depth, left) * track->slice_frames;
}

ZARRI_STREAM_PRIVATE uint8_t *zarri_track_place(const zarr_stream *stream, const zarri_track *track) {
    return track->layer + (size_t)zarri_track_slot(stream, track) * track->frame_size;
}

ZARRI_STREAM_PRIVATE void zarri_track_copy_rows(const zarri_track *track, uint8_t *to, zarri_picture from, size_t first,
                                                size_t end) {
    end = (size_t)zarri_stream_min(end, track->rows);
    const size_t at_once = from.stride == track->row_size ? end - first : 1;
    for (size_t row = first; row < end; row += at_once)
        memcpy(to + row * track->row_size, from.data + row * from.stride, at_once * track->row_size);
}

ZARRI_STREAM_PRIVATE zarr_status zarri_track_store(zarr_stream *stream, zarri_track *track, uint64_t first,
                                                   uint64_t count, zarri_picture frames, zarr_error *error) {
    const zarr_array_info *info = &track->info;
    const size_t size = ((size_t)count * track->rows - 1) * frames.stride + track->row_size;
    uint64_t start[ZARR_MAX_RANK], lengths[ZARR_MAX_RANK], strides[ZARR_MAX_RANK], stride = info->value_size;
    for (uint32_t axis = info->rank; axis-- > 0;) {
        const uint64_t whole = axis > 0 ? info->shape[axis] : UINT64_MAX;
        const bool is_outer = axis < stream->outer_rank;
        start[axis] = is_outer ? first % whole : 0;
        lengths[axis] = is_outer ? zarri_stream_min(count, whole) : whole;
        if (axis == stream->outer_rank && track->rows > 1) stride = frames.stride;
        strides[axis] = stride;
        stride *= lengths[axis];
        if (is_outer) first /= whole;
        if (is_outer) count /= lengths[axis];
    }
    if (stream->stage != NULL)
        return zarr_stage_write(stream->stage, track->array, start, lengths, strides, frames.data, size, error);
    zarr_options options = stream->options;
    options.strides = strides;
    return zarr_write_box(track->array, info->rank, start, lengths, NULL, frames.data, size, &options, error);
}
#endif
