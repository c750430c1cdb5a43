/* Chunks of variable-length items. An input is four bytes of choices and a chunk. The reader must agree with a plain
 * one, also on what is damaged, and writing one item must leave the others as they were. */
#include "harness.h"

enum { HEAD = 4, MAX_ITEMS = 32, AS_TEXT = 2 };

typedef struct item {
    const uint8_t *data;
    size_t size;
} item;

static size_t item_count(const uint8_t *choices) {
    return 1 + choices[1] % MAX_ITEMS;
}

static zarr_array *create(zarr_store *store, const uint8_t *choices) {
    return (choices[0] & AS_TEXT) != 0 ? create_line(store, ZARR_STRING, item_count(choices), "[\"vlen-utf8\"]")
                                       : create_line(store, ZARR_BYTES, item_count(choices), "[\"vlen-bytes\"]");
}

static bool decode_plainly(const uint8_t *in, size_t size, item *items, size_t count) {
    size_t at = 4;
    if (size < 4 || load32(in) != count) return false;
    for (size_t i = 0; i < count; at += 4 + items[i++].size) {
        if (at + 4 > size) return false;
        items[i] = (item){in + at + 4, load32(in + at)};
    }
    return at == size;
}

/* With no `want`, the read must fail. */
static void check_read(zarr_array *array, size_t start, size_t count, size_t step, const item *want) {
    const zarr_region region = {.start = {start}, .count = {count}, .step = {step}};
    zarr_items items;
    EXPECT(succeeded(zarr_read_items(array, &region, &items, NULL, &last_error)) == (want != NULL));
    EXPECT(items.count == (want != NULL ? count : 0));
    for (size_t i = 0; want != NULL && i < count; i++) {
        const item *one = &want[start + i * step];
        EXPECT(items.offsets[i + 1] - items.offsets[i] == one->size && items.offsets[i + 1] <= items.data_size);
        EXPECT(memcmp((const uint8_t *)items.data + items.offsets[i], one->data, one->size) == 0);
    }
    zarr_items_free(array, &items);
}

/* Writes the input's last bytes as one item. Text that is not UTF-8 is refused. */
static void check_write(zarr_array *array, const uint8_t *data, size_t size, item *want) {
    const size_t count = item_count(data), at = data[2] % count, length = data[3] % size;
    const zarr_items one = {data + size - length, length, (uint64_t[]){0, length}, 1};
    const zarr_region region = {.start = {at}, .count = {1}};
    const zarr_status status = zarr_write_items(array, &region, &one, NULL, &last_error);
    if (want == NULL) return;
    if (succeeded(status)) want[at] = (item){one.data, length};
    else EXPECT(status == ZARR_ERR_ARGUMENT && (data[0] & AS_TEXT) != 0);
    check_read(array, 0, count, 1, want);
}

void fuzz(const uint8_t *data, size_t size) {
    if (size < HEAD || size > MAX_BYTES / 2) return;
    zarr_store *store = open_store(data[0] & READ_BY_RANGES, (zarr_store_options){0});
    zarr_array *array = create(store, data);
    const size_t count = item_count(data), start = data[2] % count, step = 1 + data[3] % 3;
    item items[MAX_ITEMS], *want = decode_plainly(data + HEAD, size - HEAD, items, count) ? items : NULL;
    put(store, "c/0", data + HEAD, size - HEAD);
    check_read(array, 0, count, 1, want);
    check_read(array, start, (count - start - 1) / step + 1, step, want);
    check_write(array, data, size, want);
    zarr_array_close(array);
    zarr_store_close(store, NULL);
}

void make_seeds(void) {
    static const char text[] = "north\xc3\xa9\xf0\x9f\x8c\x8dsouth-south-west";
    static const uint64_t offsets[] = {0, 5, 5, 7, 11, 27, 27, 27, 27};
    for (uint8_t i = 0; i < 8; i++) {
        const uint8_t choices[HEAD] = {i % 4, i, i / 2, i};
        zarr_store *store = open_store(0, (zarr_store_options){0});
        zarr_array *array = create(store, choices);
        const zarr_items items = {text, sizeof text - 1, offsets, item_count(choices)};
        EXPECT_OK(zarr_write_items(array, NULL, &items, NULL, &last_error));
        add_stored_seed(choices, HEAD, store, "c/0");
        zarr_array_close(array);
        zarr_store_close(store, NULL);
    }
}
