/* A memory store as bytes, and back. */
#include "fixture.h"
#include "model.h"

static char image[1 << 13];
static size_t image_size;

static model make_image(void) {
    fixture stores;
    fixture_open(&stores, IN_MEMORY, NULL);
    const model stored = prepare_array(stores.direct, &layouts[SHARDED]);
    REQUIRE(zarr_store_to_bytes(stores.direct, image, sizeof image, &image_size, &last_error));
    fixture_close(&stores);
    return stored;
}

static void test_the_copy_holds_the_same_and_gives_the_same_bytes(void) {
    static char again[sizeof image];
    const model stored = make_image();
    zarr_store *copy;
    model seen;
    size_t size = 0;
    REQUIRE(zarr_store_from_bytes(&copy, image, image_size, NULL, &last_error));
    CHECK("read", observe(copy, &seen, &last_error) == ZARR_OK && same_state(&seen, &stored));
    CHECK_FAILS("no room", zarr_store_to_bytes(copy, again, image_size - 1, &size, &last_error), ZARR_ERR_BUFFER, "");
    CHECK("no room", size == image_size && last_error.needed == image_size && again[0] == 0);
    CHECK_OK("room", zarr_store_to_bytes(copy, again, size, &size, &last_error));
    CHECK("room", memcmp(again, image, image_size) == 0);
    CHECK("change", grows_clean(copy, &layouts[SHARDED], &stored, MAX_ROWS));
    REQUIRE(zarr_store_close(copy, &last_error));
}

static void test_any_cut_or_flipped_byte_is_refused(void) {
    zarr_store *copy;
    make_image();
    for (size_t at = 0; at < image_size; at++) {
        CHECK_FAILS("cut", zarr_store_from_bytes(&copy, image, at, NULL, &last_error), ZARR_ERR_CORRUPT, "bytes");
        image[at] ^= 1;
        CHECK_FAILS("flip", zarr_store_from_bytes(&copy, image, image_size, NULL, &last_error), ZARR_ERR_CORRUPT, "");
        image[at] ^= 1;
        CHECK("no store", copy == NULL);
    }
}

static void test_a_failed_allocation_leaks_nothing(void) {
    make_image();
    for (long number = 1;; number++) {
        metered_heap heap = {.first_failure = number, .last_failure = number};
        const zarr_allocator allocator = metered_allocator(&heap);
        zarr_store *copy;
        const zarr_status status =
            zarr_store_from_bytes(&copy, image, image_size, &(zarr_store_options){.allocator = &allocator}, NULL);
        CHECK_EQUAL("status", status, heap.requests >= number ? ZARR_ERR_MEMORY : ZARR_OK);
        REQUIRE(zarr_store_close(copy, &last_error));
        CHECK_EQUAL("leaked bytes", heap.live_bytes, 0);
        if (heap.requests < number) break;
    }
}

static void test_only_a_memory_store_has_an_image(void) {
    fixture stores;
    fixture_open(&stores, IN_DIRECTORY, NULL);
    CHECK_FAILS("directory", zarr_store_to_bytes(stores.direct, image, sizeof image, &image_size, &last_error),
                ZARR_ERR_TYPE, "memory store");
    fixture_close(&stores);
}

int main(void) {
    RUN(test_the_copy_holds_the_same_and_gives_the_same_bytes);
    RUN(test_any_cut_or_flipped_byte_is_refused);
    RUN(test_a_failed_allocation_leaks_nothing);
    RUN(test_only_a_memory_store_has_an_image);
    return finish_tests();
}
