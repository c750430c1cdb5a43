/* streams race|memory|latency FRAMES FOLDER DEPTH NUMBER: one measurement for streams.py, which gets its figures on
 * standard output. FRAMES is a file of frames, and DEPTH that of the chunks. */
#define CHECK_IMPLEMENTATION
#include "check.h"
#include "zarr_stream.h"

#include <pthread.h>
#include <time.h>

enum { SIDE = 2048, FRAME_SIZE = SIDE * SIDE * 2, FRAMES = 64, QUEUED = 32, PUSHES = 384 };

static zarr_store *store;
static zarr_stream_desc desc = {.array = {.dtype = ZARR_UINT16,
                                          .rank = 3,
                                          .shape = {0, SIDE, SIDE},
                                          .chunks = {1, 256, 256},
                                          .shards = {32, SIDE, SIDE}}};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void sleep_until(double moment) {
    const struct timespec time = {(time_t)moment, (long)((moment - (double)(time_t)moment) * 1e9)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static uint8_t *load(FILE *file, size_t frames) {
    uint8_t *memory = malloc(frames * FRAME_SIZE);
    if (memory == NULL || fread(memory, FRAME_SIZE, frames, file) != frames) abort();
    return memory;
}

static zarr_frame frame_of(const uint8_t *frames, size_t number) {
    return (zarr_frame){.data = frames + number % FRAMES * FRAME_SIZE, .size = FRAME_SIZE};
}

static zarr_stream *open_stream(uint32_t levels) {
    zarr_stream *stream;
    desc.levels = levels;
    REQUIRE(zarr_stream_open(&stream, store, "film", &desc, &last_error));
    return stream;
}

static double time_stream(const uint8_t *frames, size_t count, uint32_t levels) {
    const double start = now();
    zarr_stream *stream = open_stream(levels);
    for (size_t i = 0; i < count; i++) {
        const zarr_frame frame = frame_of(frames, i);
        REQUIRE(zarr_stream_add(stream, &frame, &last_error));
    }
    REQUIRE(zarr_stream_close(stream, &last_error));
    return now() - start;
}

static double time_bulk_write(const uint8_t *frames) {
    zarr_array_desc whole = desc.array;
    zarr_array *array;
    whole.shape[0] = FRAMES;
    const double start = now();
    REQUIRE(zarr_array_create(&array, store, "film", &whole, &last_error));
    REQUIRE(zarr_write(array, NULL, frames, (size_t)FRAMES * FRAME_SIZE, NULL, &last_error));
    zarr_array_close(array);
    return now() - start;
}

/* The pause keeps a real-time process clear of the kernel's throttle. */
static void start_over(void) {
    REQUIRE(zarr_delete(store, "film", NULL, &last_error));
    sleep_until(now() + 0.2);
}

/* Prints the seconds of a bulk write, of one level and of three, for each round. */
static void race(const uint8_t *frames, uint64_t rounds) {
    for (uint64_t round = 0; round < rounds; round++) {
        if (round > 0) start_over();
        printf("%f ", time_bulk_write(frames));
        start_over();
        printf("%f ", time_stream(frames, FRAMES, 1));
        start_over();
        printf("%f\n", time_stream(frames, FRAMES, 3));
    }
}

static void print_line_of(const char *path, const char *label) {
    char line[256];
    FILE *file = fopen(path, "r");
    while (file != NULL && fgets(line, sizeof line, file) != NULL)
        if (strncmp(line, label, strlen(label)) == 0) printf("%llu ", strtoull(line + strlen(label), NULL, 10));
    if (file != NULL) fclose(file);
}

/* Prints the bytes written, then the peak of resident KiB, which includes the one frame that this holds. */
static void measure_memory(FILE *file) {
    static uint8_t pixels[FRAME_SIZE];
    zarr_stream *stream = open_stream(3);
    while (fread(pixels, sizeof pixels, 1, file) == 1)
        REQUIRE(zarr_stream_add(stream, &(zarr_frame){.data = pixels, .size = sizeof pixels}, &last_error));
    REQUIRE(zarr_stream_close(stream, &last_error));
    print_line_of("/proc/self/io", "wchar:");
    print_line_of("/proc/self/status", "VmHWM:");
}

static void *work(void *queue) {
    zarr_stream_queue_work(queue, NULL);
    return NULL;
}

/* Into as much memory as the queue has, while nothing else runs. */
static void time_copies(const uint8_t *frames) {
    uint8_t *ring = malloc((size_t)QUEUED * FRAME_SIZE);
    void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    for (size_t i = 0; ring != NULL && i < QUEUED + FRAMES; i++) {
        const double start = now();
        copy(ring + i % QUEUED * FRAME_SIZE, frame_of(frames, i).data, FRAME_SIZE);
        if (i >= QUEUED) printf("%f ", now() - start);
    }
    free(ring);
}

/* Prints lines: the seconds for a frame at the top rate, for each copy, and for each push at a percentage of that rate.
 * Then the most frames that were queued. */
static void measure_latency(const uint8_t *frames, uint64_t percent) {
    zarr_stream_queue *queue;
    zarr_stream_info info;
    size_t most_queued = 0;
    pthread_t worker;
    const double shortest = time_stream(frames, PUSHES / 2, 1) / PUSHES * 2;
    start_over();
    printf("%f\n", shortest);
    time_copies(frames);
    putchar('\n');
    zarr_stream *stream = open_stream(1);
    REQUIRE(zarr_stream_queue_open(&queue, stream, &(zarr_stream_queue_options){.frames = QUEUED}, &last_error));
    if (pthread_create(&worker, NULL, work, queue) != 0) abort();
    const double first = now();
    for (size_t i = 0; i < PUSHES; i++) {
        const zarr_frame frame = frame_of(frames, i);
        sleep_until(first + (double)i * shortest * 100 / (double)percent);
        const double start = now();
        REQUIRE(zarr_stream_queue_push(queue, &frame, &last_error));
        printf("%f ", now() - start);
        const size_t queued = zarr_stream_queue_get_info(queue, &info);
        if (queued > most_queued) most_queued = queued;
    }
    printf("\n%zu\n", most_queued);
    zarr_stream_queue_end(queue);
    pthread_join(worker, NULL);
    REQUIRE(zarr_stream_queue_close(queue, &last_error));
    REQUIRE(zarr_stream_close(stream, &last_error));
}

int main(int count, char **arguments) {
    FILE *file = count == 6 ? fopen(arguments[2], "rb") : NULL;
    if (file == NULL) return EXIT_FAILURE;
    const uint64_t number = strtoull(arguments[5], NULL, 10);
    desc.array.chunks[0] = strtoull(arguments[4], NULL, 10);
    REQUIRE(zarr_store_open_dir(&store, arguments[3], &(zarr_store_options){.threads = 2}, &last_error));
    if (strcmp(arguments[1], "memory") == 0) {
        desc.array.shards[0] = number;
        measure_memory(file);
    } else {
        uint8_t *frames = load(file, FRAMES);
        (strcmp(arguments[1], "race") == 0 ? race : measure_latency)(frames, number);
        free(frames);
    }
    fclose(file);
    zarr_store_close(store, NULL);
    return EXIT_SUCCESS;
}
