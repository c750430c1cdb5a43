/* A ring of frames between one producer and one worker. Frames are copied and stored outside the lock. */
#include "stream.h"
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
