/* The role that commits to a dataset of a time and `variables` variables. Of `workers` workers, each takes its share of
 * `batches` batches of `size` rows, numbered from `first`. Row i of batch N has the time N * size + i, and variable k
 * holds 32 times that plus k. It prints where each batch landed.
 *
 *     dataset=PATH, format=N, chunk_rows=N
 *     labelled=1     every other commit sets the group's attribute "label" to its batch's number
 *     conditional=1  commits with if_length, and repeats a commit that failed
 *     one_by_one=1   the protection is off: it appends to each array in turn */
#include "worker.h"

#include <inttypes.h>

enum { MAX_VARIABLES = 20, MAX_BATCH = 16, MAX_FAILURES = 200 };

typedef struct row {
    int64_t time;
    double values[MAX_VARIABLES];
} row;

static zarr_dataset *declare(zarr_store *store) {
    static char names[MAX_VARIABLES][8];
    zarr_variable variables[1 + MAX_VARIABLES] = {{ZARR_MEMBER(row, time), .dtype = ZARR_INT64}};
    const zarr_dataset_desc desc = {.variables = variables,
                                    .variable_count = 1 + (size_t)setting("variables"),
                                    .row_size = sizeof(row),
                                    .chunk_rows = (uint64_t)setting("chunk_rows"),
                                    .format = (uint32_t)setting("format"),
                                    .if_exists = ZARR_OPEN_EXISTING};
    const char *path = text_setting("dataset");
    zarr_dataset *dataset;
    for (unsigned k = 0; k < MAX_VARIABLES; k++) {
        snprintf(names[k], sizeof *names, "v%u", k);
        variables[1 + k] = (zarr_variable){names[k], offsetof(row, values) + k * sizeof(double), .dtype = ZARR_FLOAT64};
    }
    must(zarr_dataset_create(&dataset, store, path != NULL ? path : "", &desc, &error));
    return dataset;
}

static uint64_t append_one_by_one(zarr_dataset *dataset, const row *rows, size_t count) {
    uint64_t position = 0;
    const char *name;
    zarr_array *array;
    for (size_t i = 0; (array = zarr_dataset_variable(dataset, i, &name, NULL)) != NULL; i++) {
        const size_t offset = i == 0 ? 0 : offsetof(row, values) + strtoul(name + 1, NULL, 10) * sizeof(double);
        char column[MAX_BATCH][sizeof(double)];
        for (size_t at = 0; at < count; at++) memcpy(column[at], (const char *)&rows[at] + offset, sizeof *column);
        must(zarr_append(array, column, count * sizeof *column, &position, NULL, &error));
    }
    return position;
}

/* A refusal after a failure means that someone's rows are at that place, and their time tells whose. */
static uint64_t commit_conditionally(zarr_dataset *dataset, const zarr_commit *commit) {
    uint64_t place = zarr_dataset_length(dataset), found;
    const zarr_options options = {.if_length = &place};
    bool in_doubt = false;
    for (int failures = 0;;) {
        row first;
        zarr_status status = zarr_dataset_commit(dataset, commit, &found, &options, &error);
        if (status == ZARR_OK) return place;
        if (status == ZARR_ERR_CONDITION && in_doubt) {
            status = zarr_dataset_read(dataset, place, 1, &first, sizeof first, NULL, &error);
            if (status == ZARR_OK && first.time == ((const row *)commit->rows)->time) return place;
            if (status == ZARR_OK) status = ZARR_ERR_CONDITION;
        }
        in_doubt = status != ZARR_ERR_CONDITION && (in_doubt || status == ZARR_ERR_OUTCOME_UNKNOWN);
        if (status == ZARR_ERR_CONDITION) place = found;
        else if (++failures == MAX_FAILURES) must(status);
    }
}

static void commit_own_batches(void *dataset, int index) {
    const int size = setting("size"), first = setting("first");
    expect(size <= MAX_BATCH, "the batch is too long");
    for (int batch = first + index; batch < first + setting("batches"); batch += setting("workers")) {
        row rows[MAX_BATCH];
        char label[32];
        uint64_t position;
        for (int i = 0; i < size; i++) {
            rows[i].time = (int64_t)batch * size + i;
            for (int k = 0; k < MAX_VARIABLES; k++) rows[i].values[k] = (double)(32 * rows[i].time + k);
        }
        snprintf(label, sizeof label, "{\"label\": %d}", batch);
        const zarr_commit commit = {.rows = rows,
                                    .size = (size_t)size * sizeof *rows,
                                    .attributes = setting("labelled") && batch % 2 == 0 ? label : NULL};
        if (setting("one_by_one")) position = append_one_by_one(dataset, rows, (size_t)size);
        else if (setting("conditional")) position = commit_conditionally(dataset, &commit);
        else must(zarr_dataset_commit(dataset, &commit, &position, NULL, &error));
        printf("%d %" PRIu64 "\n", batch, position);
        fflush(stdout);
    }
}

void commit_batches(void) {
    zarr_dataset *dataset = declare(open_store((zarr_store_options){0}));
    pause_at("ready");
    run_workers(setting("fork") ? setting("workers") : 0, commit_own_batches, dataset);
}
