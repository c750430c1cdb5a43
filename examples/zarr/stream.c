/* zarr stream. One thread reads frames into a ring of buffers, and lends them to another that stores them. */
#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { READ_BYTES = 1 << 20, USUAL_BUFFER = 1 << 27, MOST_QUEUED = 1 << 16 };

typedef struct recorder {
    invocation *run;
    zarr_field type;
    zarr_stream_queue *queue;
    uint64_t flush_frames;
    uint64_t number; /* Of the frame that is being read. */
    uint64_t frames; /* Stored or queued. The input's frames before that are passed over. */
    size_t frame_size;
    /* The ring has room for the queue's frames and for one read, so a read never reaches a frame that is lent. */
    uint8_t *ring;
    size_t ring_size, read_size;
    size_t frame_start, end;
    int read_error;
} recorder;

/* A byte in this pipe ends the reading. It comes from a signal, or from a worker that has failed. */
static int stop_pipe[2];
static volatile sig_atomic_t caught_signal;

static void stop_reading(int signal_number) {
    const int saved = errno;
    if (signal_number != 0) caught_signal = signal_number;
    const ssize_t written = write(stop_pipe[1], "", 1);
    (void)written;
    errno = saved;
}

/* The same signal once more ends the process at once. One that is ignored, as under nohup, stays so. */
static void catch_signals(const invocation *run) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    const struct sigaction action = {.sa_handler = stop_reading, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    if (pipe(stop_pipe) != 0) fail(run, "%s", strerror(errno));
    for (size_t i = 0; i < sizeof signals / sizeof signals[0]; i++) {
        struct sigaction old;
        if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN) sigaction(signals[i], &action, NULL);
    }
}

static void *store_frames(void *queue) {
    if (zarr_stream_queue_work(queue, NULL) != ZARR_OK) stop_reading(0);
    return NULL;
}

static void leave_in_ring(void *context, const void *data) {
    (void)context, (void)data;
}

/* Returns false at the end of the input, or when told to stop. */
static bool read_more(recorder *self) {
    struct pollfd sources[] = {{STDIN_FILENO, POLLIN, 0}, {stop_pipe[0], POLLIN, 0}};
    if (self->frame_start == self->ring_size) self->frame_start = self->end = 0;
    const size_t room = self->ring_size - self->frame_start;
    const size_t limit = self->frame_start + (room < self->read_size ? room : self->read_size);
    const int ready = poll(sources, 2, -1);
    if (ready > 0 && sources[1].revents != 0) return false;
    const ssize_t size = ready > 0 ? read(STDIN_FILENO, self->ring + self->end, limit - self->end) : -1;
    if (size > 0) self->end += (size_t)size;
    if (size < 0 && errno != EINTR && errno != EAGAIN) self->read_error = errno;
    return size != 0 && self->read_error == 0;
}

static bool push_whole_frames(recorder *self) {
    for (; self->end - self->frame_start >= self->frame_size; self->frame_start += self->frame_size) {
        const zarr_frame frame = {.data = self->ring + self->frame_start,
                                  .size = self->frame_size,
                                  .flush = self->flush_frames > 0 && (self->frames + 1) % self->flush_frames == 0,
                                  .release = leave_in_ring};
        if (self->number++ < self->frames) continue;
        swap_if_big_endian(&self->type, self->ring + self->frame_start, self->frame_size);
        if (zarr_stream_queue_push(self->queue, &frame, NULL) != ZARR_OK) return false;
        self->frames++;
    }
    return true;
}

static zarr_status open_ring_of_frames(recorder *self, zarr_stream *stream, uint64_t buffer_size) {
    zarr_stream_info info;
    zarr_stream_get_info(stream, &info);
    const uint64_t fitting = buffer_size / info.frame_size;
    const size_t queued = fitting < 1 ? 1 : fitting > MOST_QUEUED ? MOST_QUEUED : (size_t)fitting;
    self->frames = info.frames;
    if (self->run->options[OPTION_FROM] == NULL) self->number = info.frames;
    if (self->number > info.frames)
        fail(self->run, "--from %" PRIu64 " would leave a gap: %" PRIu64 " frames are stored", self->number,
             info.frames);
    self->frame_size = info.frame_size;
    self->read_size = (READ_BYTES + info.frame_size - 1) / info.frame_size * info.frame_size;
    self->ring_size = queued * info.frame_size + self->read_size;
    self->ring = allocate_zeroed(self->run, self->ring_size, 1);
    return zarr_stream_queue_open(&self->queue, stream,
                                  &(zarr_stream_queue_options){.frames = queued, .only_lent = true}, &self->run->error);
}

/* A failure of the stream is left for its closing to report. */
static void record(recorder *self, zarr_stream *stream) {
    pthread_t worker;
    const int code = pthread_create(&worker, NULL, store_frames, self->queue);
    if (code != 0) fail(self->run, "cannot start a thread: %s", strerror(code));
#ifdef F_SETPIPE_SZ
    fcntl(STDIN_FILENO, F_SETPIPE_SZ, READ_BYTES); /* With the usual 64 KiB, waking the writer costs the most. */
#endif
    while (read_more(self) && push_whole_frames(self)) continue;
    zarr_stream_queue_end(self->queue);
    pthread_join(worker, NULL);
    if (zarr_stream_queue_close(self->queue, NULL) == ZARR_OK && caught_signal == 0)
        zarr_stream_write(stream, self->ring + self->frame_start, self->end - self->frame_start, NULL);
}

/* Dying of the signal tells a shell to stop its script too. */
static void report_end(const recorder *self, zarr_status status) {
    invocation *run = self->run;
    if (status != ZARR_OK && status != ZARR_ERR_BUFFER) check(run, status);
    if (self->read_error != 0)
        fail(run, "cannot read standard input: %s; %" PRIu64 " whole frames are stored", strerror(self->read_error),
             self->frames);
    if (caught_signal == 0) check(run, status);
    if (caught_signal == 0) return;
    close_all(run);
    print_warning(run, "stopped; %" PRIu64 " whole frames are stored", self->frames);
    raise(caught_signal);
}

static void require_node(invocation *run) {
    zarr_node *node;
    check(run, zarr_node_open(&node, run->store, run->node, NULL, &run->error));
    zarr_node_close(node);
}

void run_stream(invocation *run) {
    const zarr_options options = {.keep_foreign = true};
    zarr_stream_axis axes[ZARR_MAX_RANK] = {{0}};
    zarr_stream_desc desc = {.array.options = &options};
    zarr_stream *stream;
    recorder self = {.run = run, .flush_frames = (uint64_t)parse_number(run, OPTION_FLUSH, 1, INT64_MAX, 0)};
    const uint64_t buffer_size = parse_size(run, OPTION_BUFFER, 1, SIZE_MAX / 4, USUAL_BUFFER);
    self.number = (uint64_t)parse_number(run, OPTION_FROM, 0, INT64_MAX, 0);
    self.type = parse_stream(run, &desc, axes);
    if (fcntl(STDIN_FILENO, F_GETFD) < 0) fail(run, "cannot read standard input: %s", strerror(errno));
    run->changes = true;
    run->creates = self.number == 0;
    open_store(run);
    if (run->file != NULL) fail(run, "a stream cannot go into a zip archive; copy it there afterwards");
    if (!run->creates) require_node(run);
    catch_signals(run);
    check(run, zarr_stream_open(&stream, run->store, run->node, &desc, &run->error));
    check(run, open_ring_of_frames(&self, stream, buffer_size));
    record(&self, stream);
    report_end(&self, zarr_stream_close(stream, &run->error));
}
