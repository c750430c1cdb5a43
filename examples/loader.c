/* Feeds a training loop with shuffled batches: loader PATH. The group there has a table "features" and a list "labels",
 * of any number types. A thread reads the next batch while this one is used. */
#define ZARR_IMPLEMENTATION
#include "zarr.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCH = 256 };

typedef struct batch {
    zarr_array *feature_array, *label_array;
    const uint64_t *rows;
    size_t count, width;
    float *features, labels[BATCH];
    zarr_error error;
} batch;

static void *load(void *argument) {
    batch *next = argument;
    const zarr_options options = {.as_dtype = ZARR_FLOAT32, .threads = ZARR_ALL_CORES};
    const uint64_t one_row[] = {1, ZARR_TO_END};
    uint64_t starts[BATCH][2] = {{0}};
    zarr_request requests[2 * BATCH];
    for (size_t i = 0; i < next->count; i++) {
        float *row = next->features + i * next->width;
        starts[i][0] = next->rows[i];
        requests[2 * i] = (zarr_request){next->feature_array, starts[i], one_row, NULL, row, next->width * sizeof *row};
        requests[2 * i + 1] =
            (zarr_request){next->label_array, starts[i], one_row, NULL, &next->labels[i], sizeof *row};
    }
    zarr_read_many(requests, 2 * next->count, &options, &next->error);
    return NULL;
}

/* This is where a model would learn. It prints each sample's label and the sum of its features. */
static void train(const batch *ready) {
    for (size_t i = 0; i < ready->count; i++) {
        double sum = 0;
        for (size_t n = 0; n < ready->width; n++) sum += ready->features[i * ready->width + n];
        printf("%.9g %.9g\n", ready->labels[i], sum);
    }
}

static void shuffle(uint64_t *order, size_t count) {
    uint64_t state = 1;
    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        const size_t other = (size_t)((state >> 16) % (i + 1));
        order[i] = other == i ? i : order[other];
        order[other] = i;
    }
}

/* The two batches take turns at being loaded and used. */
static zarr_status run_epoch(batch *both, const uint64_t *order, size_t samples, zarr_error *error) {
    for (size_t first = 0, turn = 0; first < samples + BATCH; first += BATCH, turn ^= 1) {
        batch *next = &both[turn];
        pthread_t loader;
        next->rows = first < samples ? order + first : order;
        next->count = first >= samples ? 0 : samples - first < BATCH ? samples - first : BATCH;
        if (pthread_create(&loader, NULL, load, next) != 0)
            return zarr_error_set(error, ZARR_ERR_IO, NULL, "no thread");
        train(&both[turn ^ 1]);
        pthread_join(loader, NULL);
        *error = next->error;
        if (error->status != ZARR_OK) break;
    }
    return error->status;
}

static zarr_status feed(zarr_array *features, zarr_array *labels, zarr_error *error) {
    zarr_array_info table, list;
    zarr_array_get_info(features, &table);
    zarr_array_get_info(labels, &list);
    if (table.rank != 2 || list.rank != 1 || table.shape[0] != list.shape[0])
        return zarr_error_set(error, ZARR_ERR_ARGUMENT, "labels", "there must be one for each row of a table");
    const size_t samples = (size_t)table.shape[0], width = (size_t)table.shape[1];
    uint64_t *order = calloc(samples + 1, sizeof *order);
    batch both[2];
    for (int i = 0; i < 2; i++)
        both[i] = (batch){features, labels, .width = width, .features = calloc(width + 1, BATCH * sizeof(float))};
    const bool has_memory = order != NULL && both[0].features != NULL && both[1].features != NULL;
    if (has_memory) shuffle(order, samples);
    const zarr_status status = has_memory ? run_epoch(both, order, samples, error)
                                          : zarr_error_set(error, ZARR_ERR_MEMORY, NULL, "out of memory");
    free(order);
    free(both[0].features);
    free(both[1].features);
    return status;
}

int main(int argc, char **argv) {
    zarr_store *store = NULL;
    zarr_array *features = NULL, *labels = NULL;
    zarr_error error;
    const bool failed = zarr_store_open_dir(&store, argc > 1 ? argv[1] : "samples.zarr", NULL, &error) ||
                        zarr_array_open(&features, store, "features", NULL, &error) ||
                        zarr_array_open(&labels, store, "labels", NULL, &error) || feed(features, labels, &error);
    if (failed) fprintf(stderr, "%s\n", error.message);
    zarr_array_close(features);
    zarr_array_close(labels);
    zarr_store_close(store, NULL);
    return failed;
}
