/* Roles that append. Of `workers` workers, each takes its share of `batches` batches of `size` values. */
#include "worker.h"

#include <inttypes.h>

/* Batch N holds the numbers from N * size on. Prints where each landed. */
static void append_own_batches(void *array, int index) {
    const int size = setting("size");
    int32_t *values = allocate((size_t)size * sizeof *values);
    for (int batch = index; batch < setting("batches"); batch += setting("workers")) {
        uint64_t position;
        for (int i = 0; i < size; i++) values[i] = batch * size + i;
        must(zarr_append(array, values, (size_t)size * sizeof *values, &position, NULL, &error));
        printf("%d %" PRIu64 "\n", batch, position);
        fflush(stdout);
    }
    free(values);
}

void append_batches(void) {
    const zarr_array_desc desc = {.dtype = ZARR_INT32, .rank = 1, .chunks = {4096}, .if_exists = ZARR_OPEN_EXISTING};
    const char *path = text_setting("array");
    zarr_array *array;
    must(zarr_array_create(&array, open_store((zarr_store_options){0}), path != NULL ? path : "log", &desc, &error));
    pause_at("ready");
    run_workers(setting("fork") ? setting("workers") : 0, append_own_batches, array);
}

static uint32_t scramble(uint32_t number) {
    number *= UINT32_C(2654435761);
    return (number ^ number >> 15) * UINT32_C(2246822519) >> 16;
}

/* The values are finite float16 that do not compress. The first of a batch gives its number. */
static void append_to_each_array(void *store, int index) {
    const zarr_array_desc desc = {.dtype = ZARR_FLOAT16, .rank = 1, .chunks = {65535}, .if_exists = ZARR_OPEN_EXISTING};
    const uint32_t size = (uint32_t)setting("size"), arrays = (uint32_t)setting("arrays");
    uint16_t *values = allocate(size * sizeof *values);
    uint32_t *order = allocate(arrays * sizeof *order);
    for (uint32_t batch = (uint32_t)index; batch < (uint32_t)setting("batches");
         batch += (uint32_t)setting("workers")) {
        for (uint32_t i = 0; i < arrays; i++) {
            const uint32_t other = scramble(batch * arrays + i) % (i + 1);
            order[i] = i;
            order[i] = order[other];
            order[other] = i;
        }
        for (uint32_t i = 0; i < arrays; i++) {
            char path[32];
            zarr_array *array;
            snprintf(path, sizeof path, "many/%" PRIu32, order[i]);
            for (uint32_t at = 0; at < size; at++)
                values[at] = (uint16_t)(at == 0 ? batch : scramble((batch * arrays + order[i]) * size + at) & 0xbfff);
            must(zarr_array_create(&array, store, path, &desc, &error));
            must(zarr_append(array, values, size * sizeof *values, NULL, NULL, &error));
            zarr_array_close(array);
        }
    }
    free(order);
    free(values);
}

void append_to_many(void) {
    zarr_store *store = open_store((zarr_store_options){0});
    pause_at("ready");
    run_workers(setting("fork") ? setting("workers") : 0, append_to_each_array, store);
}
