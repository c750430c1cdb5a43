/* zarr.h's entries in the races, on the public API alone. */
#include "bench.h"
#include "zarr.h"

/* Keeps each allocation's size, and the alignment that malloc gave. */
enum { SIZE_PREFIX = 16 };

struct bench_array {
    zarr_store *store;
    zarr_array *array;
    size_t used;
    size_t peak;
};

static void check(zarr_status status, const zarr_error *error) {
    bench_require(status == ZARR_OK, error->message);
}

static void *counting_allocate(void *context, size_t size) {
    bench_array *array = context;
    size_t *memory = malloc(SIZE_PREFIX + size);
    if (memory == NULL) return NULL;
    *memory = size;
    const size_t used = __atomic_add_fetch(&array->used, size, __ATOMIC_RELAXED);
    size_t peak = __atomic_load_n(&array->peak, __ATOMIC_RELAXED);
    while (used > peak &&
           !__atomic_compare_exchange_n(&array->peak, &peak, used, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
    return memory + SIZE_PREFIX / sizeof *memory;
}

static void counting_release(void *context, void *given) {
    bench_array *array = context;
    size_t *memory = (size_t *)given - SIZE_PREFIX / sizeof *memory;
    __atomic_sub_fetch(&array->used, *memory, __ATOMIC_RELAXED);
    free(memory);
}

bench_array *bench_open(const char *path, uint32_t threads, bool sync, bool counts_memory) {
    zarr_error error;
    bench_array *array = calloc(1, sizeof *array);
    bench_require(array != NULL, "out of memory");
    const zarr_allocator allocator = {.context = array, .allocate = counting_allocate, .release = counting_release};
    const zarr_store_options options = {
        .allocator = counts_memory ? &allocator : NULL, .threads = threads, .no_sync = !sync};
    check(zarr_store_open_dir(&array->store, path, &options, &error), &error);
    check(zarr_array_open(&array->array, array->store, "", NULL, &error), &error);
    array->peak = array->used;
    return array;
}

void bench_close(bench_array *array) {
    zarr_error error;
    zarr_array_close(array->array);
    check(zarr_store_close(array->store, &error), &error);
    free(array);
}

/* The most that calls have held at once since the array was opened, beyond the handles. */
size_t bench_working_memory(const bench_array *array) {
    return array->peak - array->used;
}

void bench_read(bench_array *array, void *out, size_t size) {
    zarr_error error;
    check(zarr_read(array->array, NULL, out, size, NULL, &error), &error);
}

void bench_read_as_float32(bench_array *array, void *out, size_t size) {
    zarr_error error;
    check(zarr_read(array->array, NULL, out, size, &(zarr_options){.as_dtype = ZARR_FLOAT32}, &error), &error);
}

void bench_read_box(bench_array *array, uint32_t rank, const uint64_t *start, const uint64_t *count,
                    const uint64_t *step, void *out, size_t size) {
    zarr_error error;
    check(zarr_read_box(array->array, rank, start, count, step, out, size, NULL, &error), &error);
}

/* Of an array of two axes. */
void bench_read_rows(bench_array *array, const uint64_t *rows, size_t count, size_t columns, uint8_t *out,
                     size_t row_size) {
    zarr_error error;
    const uint64_t shape[] = {1, columns};
    uint64_t(*starts)[2] = calloc(count, sizeof *starts);
    zarr_request *requests = malloc(count * sizeof *requests);
    bench_require(starts != NULL && requests != NULL, "out of memory");
    for (size_t i = 0; i < count; i++) {
        starts[i][0] = rows[i];
        requests[i] = (zarr_request){array->array, starts[i], shape, NULL, out + i * row_size, row_size};
    }
    check(zarr_read_many(requests, count, NULL, &error), &error);
    free(requests);
    free(starts);
}

void bench_write(bench_array *array, const void *data, size_t size) {
    zarr_error error;
    check(zarr_write(array->array, NULL, data, size, NULL, &error), &error);
}

void bench_read_boxes(bench_array *array, const uint64_t *corners, size_t count, uint64_t edge, uint8_t *out,
                      size_t box_size) {
    zarr_error error;
    zarr_region box = {.count = {edge, edge, edge}};
    for (size_t i = 0; i < count; i++) {
        for (size_t axis = 0; axis < BENCH_RANK; axis++) box.start[axis] = corners[i * BENCH_RANK + axis];
        check(zarr_read(array->array, &box, out + i * box_size, box_size, NULL, &error), &error);
    }
}

void bench_append(bench_array *array, const uint8_t *batches, size_t count, size_t batch_size) {
    zarr_error error;
    for (size_t i = 0; i < count; i++)
        check(zarr_append(array->array, batches + i * batch_size, batch_size, NULL, NULL, &error), &error);
}

void bench_stream(bench_array *array, const uint8_t *frames, size_t count, size_t frame_size) {
    zarr_error error;
    zarr_appender *appender;
    check(zarr_appender_open(&appender, array->array, NULL, &error), &error);
    for (size_t i = 0; i < count; i++)
        check(zarr_appender_write(appender, frames + i * frame_size, frame_size, &error), &error);
    check(zarr_appender_close(appender, &error), &error);
}

void bench_reopen(bench_array *array, size_t count) {
    zarr_error error;
    for (size_t i = 0; i < count; i++) {
        zarr_array_close(array->array);
        check(zarr_array_open(&array->array, array->store, "", NULL, &error), &error);
    }
}
