/* zarr.h's entries in the races of datasets: a time and 20 variables, as one dataset or array by array. */
#include "bench.h"
#include "zarr.h"

enum { VARIABLES = 20 };

typedef struct row {
    int64_t time;
    float values[VARIABLES];
} row;

typedef struct bench_dataset {
    zarr_store *store;
    zarr_dataset *dataset;
    zarr_error error;
} bench_dataset;

static void check(const bench_dataset *self, zarr_status status) {
    bench_require(status == ZARR_OK, self->error.message);
}

bench_dataset *bench_dataset_open(const char *path, bool sync, bool single_writer) {
    char names[VARIABLES][8];
    zarr_variable variables[1 + VARIABLES] = {{ZARR_MEMBER(row, time), .dtype = ZARR_INT64}};
    const zarr_dataset_desc desc = {variables, 1 + VARIABLES, sizeof(row), .if_exists = ZARR_OPEN_EXISTING};
    bench_dataset *self = calloc(1, sizeof *self);
    bench_require(self != NULL, "out of memory");
    for (unsigned k = 0; k < VARIABLES; k++) {
        snprintf(names[k], sizeof *names, "v%02u", k);
        variables[1 + k] = (zarr_variable){names[k], offsetof(row, values) + k * sizeof(float), .dtype = ZARR_FLOAT32};
    }
    check(self,
          zarr_store_open_dir(&self->store, path,
                              &(zarr_store_options){.no_sync = !sync, .single_writer = single_writer}, &self->error));
    check(self, zarr_dataset_create(&self->dataset, self->store, "", &desc, &self->error));
    return self;
}

void bench_dataset_close(bench_dataset *self) {
    zarr_dataset_close(self->dataset);
    check(self, zarr_store_close(self->store, &self->error));
    free(self);
}

void bench_dataset_commit(bench_dataset *self, const row *rows, size_t count, size_t rows_each) {
    for (size_t i = 0; i < count; i += rows_each)
        check(self, zarr_dataset_append(self->dataset, rows + i, rows_each * sizeof *rows, NULL, NULL, &self->error));
}

/* What one writer can do without datasets. The time goes last, and each variable is first cut back to it, in case the
 * step before was interrupted. */
void bench_dataset_by_hand(bench_dataset *self, const row *rows, size_t count) {
    const zarr_options deferring = {.defer_consolidated = true};
    zarr_array *time = zarr_dataset_variable(self->dataset, 0, NULL, NULL);
    for (const row *next = rows; next < rows + count; next++) {
        const uint64_t length = zarr_array_length(time, 0);
        for (size_t k = 0; k < VARIABLES; k++) {
            zarr_array *array = zarr_dataset_variable(self->dataset, 1 + k, NULL, NULL);
            check(self, zarr_resize(array, &length, 1, &deferring, &self->error));
            check(self, zarr_append(array, &next->values[k], sizeof(float), NULL, &deferring, &self->error));
        }
        check(self, zarr_append(time, &next->time, sizeof next->time, NULL, &deferring, &self->error));
        check(self, zarr_consolidate(self->store, "", NULL, &self->error));
    }
}
