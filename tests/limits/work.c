/* Does one piece of work for tests/limits/run.py: work NAME STORE COUNT.
 * Prints its CPU seconds and the most bytes that the library held. */
#include "zarr.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static zarr_store *store;
static zarr_error error;
static size_t count, held, peak;
static clock_t started;

static void *allocate(void *context, size_t size) {
    size_t *memory = malloc(size + 2 * sizeof *memory);
    (void)context;
    if (memory == NULL) return NULL;
    held += *memory = size;
    if (held > peak) peak = held;
    return memory + 2;
}

static void release(void *context, void *memory) {
    (void)context;
    held -= ((size_t *)memory)[-2];
    free((size_t *)memory - 2);
}

static void expect(bool holds) {
    if (holds) return;
    fprintf(stderr, "a wrong result; the last error was '%s'\n", error.message);
    exit(EXIT_FAILURE);
}

static void get_attributes(void) {
    zarr_node *node;
    char name[40];
    expect(!zarr_node_open(&node, store, "", NULL, &error));
    for (size_t i = 0; i < count; i++) {
        uint64_t value = 0;
        snprintf(name, sizeof name, "attribute %zu", i);
        expect(!zarr_attr_get_uint(node, name, &value, &error) && value == i);
    }
    zarr_node_close(node);
}

static void set_attribute(void) {
    expect(!zarr_attr_set_int(store, "", "one more", 1, NULL, &error));
}

static uint32_t open_node(void *arrays, const zarr_walk_entry *entry) {
    zarr_node *node;
    zarr_array *array;
    expect(!zarr_node_open(&node, store, entry->path, NULL, &error));
    zarr_node_close(node);
    if (entry->kind != ZARR_NODE_ARRAY) return ZARR_WALK_CONTINUE;
    expect(!zarr_array_open(&array, store, entry->path, NULL, &error) && zarr_array_length(array, 1) == 2);
    zarr_array_close(array);
    ++*(size_t *)arrays;
    return ZARR_WALK_CONTINUE;
}

static void open_all(void) {
    size_t arrays = 0;
    expect(!zarr_walk(store, "", open_node, &arrays, NULL, &error) && arrays == count);
}

static void consolidate(void) {
    expect(!zarr_consolidate(store, "", NULL, &error));
}

static void append(void) {
    zarr_array *array;
    expect(!zarr_array_open(&array, store, "g0/a0", NULL, &error));
    expect(!zarr_append(array, (float[]){1, 2}, sizeof(float[2]), NULL, NULL, &error));
    zarr_array_close(array);
}

static void read_strings(zarr_array **array, zarr_items *items) {
    expect(!zarr_array_open(array, store, "", NULL, &error) && !zarr_read_items(*array, NULL, items, NULL, &error));
    expect(items->count == count &&
           strtoul((const char *)items->data + items->offsets[count - 2], NULL, 10) == count - 2);
}

static void strings(bool writing) {
    zarr_array *array;
    zarr_items items;
    read_strings(&array, &items);
    if (writing) {
        const size_t before = held;
        started = clock();
        peak = held;
        expect(!zarr_write_items(array, NULL, &items, NULL, &error));
        peak -= before;
    }
    zarr_items_free(array, &items);
    zarr_array_close(array);
}

static void be_refused(void) {
    zarr_node *node;
    expect(zarr_node_open(&node, store, "", NULL, &error) == ZARR_ERR_LIMIT);
}

int main(int argc, char **argv) {
    expect(argc == 4);
    const char *work = argv[1];
    const zarr_allocator counting = {NULL, allocate, release, NULL};
    const zarr_store_options options = {
        .allocator = &counting, .no_sync = true, .use_consolidated = strcmp(work, "open-consolidated") == 0};
    count = strtoul(argv[3], NULL, 10);
    started = clock();
    expect(!zarr_store_open_dir(&store, argv[2], &options, &error));
    if (strcmp(work, "get-attributes") == 0) get_attributes();
    else if (strcmp(work, "set-attribute") == 0) set_attribute();
    else if (strcmp(work, "open") == 0 || options.use_consolidated) open_all();
    else if (strcmp(work, "consolidate") == 0) consolidate();
    else if (strcmp(work, "append") == 0) append();
    else if (strstr(work, "-strings") != NULL) strings(strcmp(work, "write-strings") == 0);
    else be_refused();
    expect(!zarr_store_close(store, &error));
    printf("%f %zu\n", (double)(clock() - started) / CLOCKS_PER_SEC, peak);
    return 0;
}
