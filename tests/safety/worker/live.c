/* A writer recreates the group "live" `generations` times, and each time grows two arrays to `rows` rows. A reader
 * keeps reopening them and reading what is new. Row N holds N + 0.5, and the text "row N". */
#include "worker.h"

#include <inttypes.h>
#include <math.h>

enum { MAX_ROWS = 1000, LABEL_SIZE = 32 };

static size_t label_of(uint64_t row, char *label) {
    return (size_t)snprintf(label, LABEL_SIZE, "row %" PRIu64, row);
}

void live_writer(void) {
    const zarr_array_desc numbers = {.dtype = ZARR_FLOAT64, .rank = 1, .chunks = {2}, .fill_json = "\"NaN\""};
    const zarr_array_desc strings = {.dtype = ZARR_STRING, .rank = 1, .chunks = {3}};
    zarr_store *store = open_store((zarr_store_options){0});
    for (int generation = 1; generation <= setting("generations"); generation++) {
        char attributes[LABEL_SIZE], label[LABEL_SIZE];
        zarr_array *values, *labels;
        snprintf(attributes, sizeof attributes, "{\"generation\": %d}", generation);
        const zarr_group_desc group = {.attributes = attributes, .if_exists = ZARR_OVERWRITE};
        must(zarr_group_create(store, "live", &group, &error));
        must(zarr_array_create(&values, store, "live/values", &numbers, &error));
        must(zarr_array_create(&labels, store, "live/labels", &strings, &error));
        for (int row = 0; row < setting("rows"); row++) {
            const double value = row + 0.5;
            const uint64_t offsets[] = {0, label_of((uint64_t)row, label)};
            must(zarr_append(values, &value, sizeof value, NULL, NULL, &error));
            must(zarr_append_items(labels, &(zarr_items){label, (size_t)offsets[1], offsets, 1}, NULL, NULL, &error));
        }
        zarr_array_close(values);
        zarr_array_close(labels);
    }
}

/* False for the clean refusals that a reader meets while the group is recreated. */
static bool found(zarr_status status) {
    if (status != ZARR_ERR_NOT_FOUND && status != ZARR_ERR_STALE) must(status);
    return status == ZARR_OK;
}

static int64_t generation_of(zarr_store *store) {
    zarr_node *group;
    int64_t generation = 0;
    if (!found(zarr_node_open(&group, store, "live", NULL, &error))) return 0;
    must(zarr_attr_get_int(group, "generation", &generation, &error));
    zarr_node_close(group);
    return generation;
}

/* These return whether the read succeeded, and count the rows that read as fill. */
static bool check_values(zarr_array *array, const zarr_region *fresh, int *gaps) {
    double values[MAX_ROWS];
    if (!found(zarr_read(array, fresh, values, (size_t)fresh->count[0] * sizeof *values, NULL, &error))) return false;
    for (uint64_t i = 0; i < fresh->count[0]; i++) {
        *gaps += isunordered(values[i], 0.0) != 0;
        expect(isunordered(values[i], 0.0) || values[i] == (double)(fresh->start[0] + i) + 0.5, "a value is wrong");
    }
    return true;
}

static bool check_labels(zarr_array *array, const zarr_region *fresh, int *gaps) {
    zarr_items items;
    if (!found(zarr_read_items(array, fresh, &items, NULL, &error))) return false;
    for (size_t i = 0; i < items.count; i++) {
        char label[LABEL_SIZE];
        const size_t size = (size_t)(items.offsets[i + 1] - items.offsets[i]);
        *gaps += size == 0;
        expect(size == 0 || (size == label_of(fresh->start[0] + i, label) &&
                             memcmp((const char *)items.data + items.offsets[i], label, size) == 0),
               "a label is wrong");
    }
    zarr_items_free(array, &items);
    return true;
}

/* Returns how many rows have been read, `seen` included. */
static uint64_t read_news(zarr_store *store, bool labels, uint64_t seen, int *gaps) {
    zarr_array *array;
    if (!found(zarr_array_open(&array, store, labels ? "live/labels" : "live/values", NULL, &error))) return 0;
    const uint64_t length = zarr_array_length(array, 0), start = seen <= length ? seen : 0;
    const zarr_region fresh = {.start = {start}, .count = {length - start}};
    expect(length <= MAX_ROWS, "the array is too long");
    const bool read = (labels ? check_labels : check_values)(array, &fresh, gaps);
    zarr_array_close(array);
    return read ? length : 0;
}

/* Ends at the last state, or with once=1 after one look, and prints the lengths. A gap is excused only if the group
 * was recreated during the read, since a replacement of the same layout and length cannot be told from the old. */
void live_reader(void) {
    zarr_store *store = open_store((zarr_store_options){.read_only = true});
    const uint64_t rows = (uint64_t)setting("rows");
    uint64_t values = 0, labels = 0;
    pause_at("ready");
    for (bool finished = false; !finished;) {
        const int64_t generation = generation_of(store);
        int gaps = 0;
        values = read_news(store, false, values, &gaps);
        labels = read_news(store, true, labels, &gaps);
        const bool recreated = generation == 0 || generation != generation_of(store);
        expect(gaps == 0 || recreated, "the shape ran ahead of the data");
        finished = setting("once") || (generation == setting("generations") && values == rows && labels == rows);
    }
    printf("%" PRIu64 " %" PRIu64 "\n", values, labels);
}
