/* Threads that commit to one dataset handle, refresh it and read it. */
#include "fixture.h"

#include <pthread.h>

enum { THREADS = 4, BATCHES = 20, BATCH_ROWS = 3, ROWS = THREADS * BATCHES * BATCH_ROWS };

typedef struct row {
    int32_t time, twice;
    double half;
} row;

typedef struct writer {
    pthread_t thread;
    zarr_dataset *dataset;
    uint64_t positions[BATCHES];
    int32_t index;
    bool right;
} writer;

static row row_of(int32_t time) {
    return (row){time, 2 * time, time / 2.0};
}

static int32_t first_time(const writer *self, int32_t batch) {
    return 1 + (batch * THREADS + self->index) * BATCH_ROWS;
}

/* Whether the handle shows whole batches, and at least `least` rows. */
static bool reads_whole_batches(zarr_dataset *dataset, uint64_t least, row rows[ROWS]) {
    const uint64_t length = zarr_dataset_length(dataset);
    bool right = length >= least && length % BATCH_ROWS == 0 &&
                 zarr_dataset_read(dataset, 0, length, rows, ROWS * sizeof *rows, NULL, NULL) == ZARR_OK;
    for (uint64_t i = 0; right && i < length; i++) {
        const row want = row_of(rows[i - i % BATCH_ROWS].time + (int32_t)(i % BATCH_ROWS));
        right = rows[i].time == want.time && rows[i].twice == want.twice && rows[i].half == want.half;
    }
    return right;
}

static void *commit_and_read(void *context) {
    writer *self = context;
    row rows[ROWS];
    self->right = true;
    for (int32_t batch = 0; self->right && batch < BATCHES; batch++) {
        const zarr_commit commit = {rows, BATCH_ROWS * sizeof *rows, .attributes = batch % 3 ? NULL : "{\"a\": 1}"};
        for (int32_t i = 0; i < BATCH_ROWS; i++) rows[i] = row_of(first_time(self, batch) + i);
        self->right = zarr_dataset_commit(self->dataset, &commit, &self->positions[batch], NULL, NULL) == ZARR_OK &&
                      zarr_dataset_refresh(self->dataset, NULL, NULL) == ZARR_OK &&
                      reads_whole_batches(self->dataset, self->positions[batch] + BATCH_ROWS, rows);
    }
    return NULL;
}

static void share_a_handle(zarr_store *store, uint32_t format) {
    static const zarr_variable variables[] = {{ZARR_MEMBER(row, time), .dtype = ZARR_INT32},
                                              {ZARR_MEMBER(row, twice), .dtype = ZARR_INT32},
                                              {ZARR_MEMBER(row, half), .dtype = ZARR_FLOAT64}};
    const zarr_dataset_desc desc = {variables, COUNT(variables), sizeof(row), .chunk_rows = 64, .format = format};
    writer writers[THREADS];
    row rows[ROWS] = {{0}};
    zarr_dataset *dataset;
    REQUIRE(zarr_dataset_create(&dataset, store, "site/mast", &desc, &last_error));
    for (int32_t i = 0; i < THREADS; i++) {
        writers[i] = (writer){.dataset = dataset, .index = i};
        if (pthread_create(&writers[i].thread, NULL, commit_and_read, &writers[i]) != 0) abort();
    }
    for (int i = 0; i < THREADS; i++) pthread_join(writers[i].thread, NULL);
    CHECK("all rows", reads_whole_batches(dataset, ROWS, rows));
    for (const writer *each = writers; each < writers + THREADS; each++) {
        CHECK("what a thread saw", each->right);
        for (int32_t batch = 0; batch < BATCHES; batch++)
            CHECK_EQUAL("a batch's place", rows[each->positions[batch]].time, first_time(each, batch));
    }
    zarr_dataset_close(dataset);
}

static void test_threads_share_a_dataset(void) {
    for (uint32_t format = 2; format <= 3; format++) {
        for (int in_memory = 0; in_memory < 2; in_memory++) {
            fixture stores;
            fixture_open(&stores, in_memory ? IN_MEMORY : IN_DIRECTORY, NULL);
            share_a_handle(stores.direct, format);
            fixture_close(&stores);
        }
    }
}

int main(void) {
    RUN(test_threads_share_a_dataset);
    return finish_tests();
}
