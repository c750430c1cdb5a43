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
