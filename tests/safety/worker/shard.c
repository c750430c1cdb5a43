/* Roles that work on the sharded int32 array "sharded", whose chunks have 10 values. */
#include "worker.h"

#include <inttypes.h>

enum { CHUNK = 10, HANDED_VALUES = 100, MAX_IMAGE = 1 << 16 };

static void write_chunk(zarr_array *array, int chunk) {
    int32_t values[CHUNK];
    for (int i = 0; i < CHUNK; i++) values[i] = chunk * CHUNK + i;
    const zarr_region region = {.start = {(uint64_t)chunk * CHUNK}, .count = {CHUNK}};
    must(zarr_write(array, &region, values, sizeof values, NULL, &error));
}

/* Waits for a line before each write, so that fast and slow writers overlap. */
void write_chunks(void) {
    zarr_array *array = open_array(open_store((zarr_store_options){0}), "sharded");
    for (int chunk = setting("index"); chunk < setting("chunks"); chunk += setting("workers")) {
        pause_at("ready");
        write_chunk(array, chunk);
    }
}

static void print_values(void *store, int index) {
    zarr_array *array = open_array(store, "sharded");
    const size_t length = (size_t)zarr_array_length(array, 0);
    int32_t *values = allocate(length * sizeof *values);
    (void)index;
    must(zarr_read(array, NULL, values, length * sizeof *values, NULL, &error));
    for (size_t i = 0; i < length; i++) printf("%" PRId32 "\n", values[i]);
    free(values);
}

void print_array(void) {
    print_values(open_store((zarr_store_options){0}), 0);
}

static zarr_status hide_shards(void *context, store_call call, const char *key) {
    (void)context;
    return call == CALL_OPEN && strstr(key, "/c/") != NULL ? ZARR_ERR_NOT_FOUND : ZARR_OK;
}

/* Writes 0..99 a chunk at a time. by=fork has a child print them, by=bytes prints the memory store's image, and
 * by=directory leaves them there. With forgetful=1 the protection is off: a write does not find the old shard. */
void hand_over_shards(void) {
    const zarr_array_desc desc = {.dtype = ZARR_INT32,
                                  .rank = 1,
                                  .shape = {HANDED_VALUES},
                                  .chunks = {CHUNK},
                                  .shards = {(uint64_t)setting("shard")}};
    static char image[MAX_IMAGE];
    const char *by = text_setting("by");
    spy forgetful = {.before = hide_shards};
    zarr_store *store, *written;
    zarr_array *array;
    size_t size;
    if (strcmp(by, "directory") == 0) store = open_store((zarr_store_options){0});
    else must(zarr_store_open_memory(&store, NULL, &error));
    written = store;
    if (setting("forgetful")) must(spy_open(&written, &forgetful, store, NULL, &error));
    must(zarr_array_create(&array, written, "sharded", &desc, &error));
    for (int chunk = 0; chunk < HANDED_VALUES / CHUNK; chunk++) write_chunk(array, chunk);
    if (strcmp(by, "fork") == 0) run_workers(1, print_values, store);
    if (strcmp(by, "bytes") != 0) return;
    must(zarr_store_to_bytes(store, image, sizeof image, &size, &error));
    expect(fwrite(image, 1, size, stdout) == size, "cannot send the image");
}

/* Prints the values in the image on standard input. */
void receive_shards(void) {
    static char image[MAX_IMAGE];
    zarr_store *store;
    must(zarr_store_from_bytes(&store, image, fread(image, 1, sizeof image, stdin), NULL, &error));
    print_values(store, 0);
}
