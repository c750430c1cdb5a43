/* A pointer into ROM, as release 1.1 offered it. */
#define CHECK_IMPLEMENTATION
#include "check.h"
#define ZARR_ROM_IMPLEMENTATION
#include "zarr_rom.h"

static void test_a_chunk_is_used_where_it_lies(void) {
    static const char metadata[] =
        "{\"zarr_format\": 2, \"shape\": [8], \"chunks\": [4], \"dtype\": \"|u1\", \"order\": \"C\", "
        "\"compressor\": null, \"filters\": null, \"fill_value\": 0}";
    static const uint8_t chunk[] = {5, 6, 7, 8};
    static const zarr_rom_entry entries[] = {{".zarray", metadata, sizeof metadata - 1}, {"1", chunk, sizeof chunk}};
    static const zarr_rom rom = {entries, COUNT(entries)};
    zarr_store *store;
    zarr_array *array;
    const void *values;
    size_t size;
    REQUIRE(zarr_store_open_rom(&store, &rom, NULL, &last_error));
    REQUIRE(zarr_array_open(&array, store, "", NULL, &last_error));
    REQUIRE(zarr_view_chunk(array, 1, (uint64_t[]){6}, &values, &size, &last_error));
    CHECK("no copy", values == chunk && size == sizeof chunk);
    zarr_array_close(array);
    REQUIRE(zarr_store_close(store, &last_error));
}

int main(void) {
    RUN(test_a_chunk_is_used_where_it_lies);
    return finish_tests();
}
