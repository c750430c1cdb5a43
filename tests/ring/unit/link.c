/* Packets, replies, the receiver and draining. */
#include "unit.h"

static nor chip;
static zarr_ring ring;
static uint64_t random_state = 1;

static uint32_t below(uint32_t limit) {
    return next_random(&random_state) % limit;
}

static zarr_store *new_store(const zarr_store_options *options) {
    zarr_store *store;
    REQUIRE(zarr_store_open_memory(&store, options, &last_error));
    return store;
}

/* Sends up to `most` packets in any order, of which one in `odds` is lost, one cut short and one damaged. The reply may
 * be damaged too. */
static void exchange(zarr_ring_cursor *cursor, zarr_receiver *receiver, uint32_t most, uint32_t odds) {
    uint8_t packets[8][200], reply[ZARR_RING_REPLY_SIZE];
    size_t sizes[8] = {0};
    for (uint32_t i = 0; i < most; i++)
        REQUIRE(zarr_ring_next_packet(cursor, packets[i], 32 + below(below(2) ? 10 : 168), &sizes[i], &last_error));
    for (uint32_t i = 0, start = below(most); i < most + below(2); i++) {
        const uint32_t chosen = (start + i) % most, size = (uint32_t)sizes[chosen], fate = below(odds);
        if (size > 0 && fate == 1) packets[chosen][below(size)] ^= (uint8_t)(1 << below(8));
        if (size > 0 && fate != 2)
            REQUIRE(zarr_receiver_write(receiver, packets[chosen], fate == 3 ? below(size) : size, &last_error));
    }
    REQUIRE(zarr_receiver_flush(receiver, &last_error));
    if (!zarr_receiver_reply(receiver, reply)) return;
    const bool is_damaged = below(odds) == 1;
    reply[below(sizeof reply)] ^= is_damaged ? 4 : 0;
    CHECK_EQUAL("the reply", zarr_ring_take_reply(cursor, reply, sizeof reply, NULL),
                is_damaged ? ZARR_ERR_CORRUPT : ZARR_OK);
}

static void test_each_row_arrives_once_whoever_restarts(void) {
    for (uint32_t window = 1; window <= 8; window += 7) {
        const zarr_ring_options options = {true, compressing.work, compressing.work_size};
        zarr_store *store = new_store(NULL);
        zarr_receiver *receiver = NULL;
        zarr_ring_cursor cursor;
        start_ring(&chip, &ring, 1024, 3, &options);
        for (int round = 0;
             round < 5000 && (info_of(&ring).next_row < 400 || info_of(&ring).acknowledged < info_of(&ring).next_row);
             round++) {
            if (round == 0 || below(40) == 0) {
                zarr_receiver_close(receiver);
                REQUIRE(zarr_receiver_open(&receiver, store, "a/log", &(zarr_receiver_options){.reorder_bytes = 600},
                                           &last_error));
            }
            if (round == 0 || below(40) == 0) {
                REQUIRE(zarr_ring_mount(&ring, &chip.flash, &readings, &options, &last_error));
                REQUIRE(zarr_ring_seek(&cursor, &ring, info_of(&ring).acknowledged, &last_error));
            }
            if (info_of(&ring).next_row < 400) log_batch(&ring, below(4) ? 1 : 40);
            exchange(&cursor, receiver, window, 12);
        }
        CHECK("the ring wrapped", info_of(&ring).first_row > 0);
        check_dataset(store, "a/log", 0, (uint32_t)info_of(&ring).next_row);
        zarr_receiver_close(receiver);
        zarr_store_close(store, NULL);
        nor_close(&chip);
    }
}

static void test_rows_larger_than_a_packet(void) {
    static const uint64_t shape[] = {10, 15};
    static const char *const dims[] = {"y", "x"};
    static const zarr_variable image = {.name = "image", .dtype = ZARR_UINT16, .rank = 2, .shape = shape, .dims = dims};
    static const zarr_dataset_desc desc = {.variables = &image, .variable_count = 1, .row_size = 300, .dim = "frame"};
    uint16_t frames[5][150], found[5][150];
    zarr_store *stores[2] = {new_store(NULL)};
    zarr_receiver *receiver;
    zarr_ring_cursor cursor;
    for (size_t i = 0; i < sizeof frames / 2; i++) frames[i / 150][i % 150] = (uint16_t)below(65536);
    nor_open(&chip, 2048, 2, 16, 0);
    REQUIRE(zarr_ring_format(&ring, &chip.flash, &desc, 5, &compressing, &last_error));
    REQUIRE(zarr_ring_append(&ring, frames, 4 * sizeof *frames, &last_error));
    REQUIRE(zarr_ring_append(&ring, frames + 4, sizeof *frames, &last_error));
    REQUIRE(zarr_ring_seek(&cursor, &ring, 0, &last_error));
    REQUIRE(zarr_receiver_open(&receiver, stores[0], NULL, NULL, &last_error));
    for (int round = 0; round < 500 && info_of(&ring).acknowledged < 5; round++) exchange(&cursor, receiver, 3, 12);
    zarr_receiver_close(receiver);
    REQUIRE(zarr_store_open_ring(&stores[1], &ring, &(zarr_ring_view_options){.chunk_rows = 2}, NULL, &last_error));
    for (size_t i = 0; i < COUNT(stores); i++) {
        zarr_array *array;
        REQUIRE(zarr_array_open(&array, stores[i], "image", NULL, &last_error));
        CHECK_OK("read", zarr_read(array, NULL, memset(found, 0, sizeof found), sizeof found, NULL, &last_error));
        CHECK("the frames", memcmp(found, frames, sizeof found) == 0);
        zarr_array_close(array);
        zarr_store_close(stores[i], NULL);
    }
    nor_close(&chip);
}

static void note_gap(void *lost, const zarr_ring_gap *gap) {
    CHECK("it was dropped", !gap->damaged);
    *(uint64_t *)lost += gap->count;
}

static void test_rows_that_left_in_time_outlive_their_gap(void) {
    uint8_t late[4096], packet[4096];
    size_t late_size, size = 1;
    uint64_t lost = 0;
    zarr_store *store = new_store(NULL);
    zarr_receiver *receiver;
    zarr_ring_cursor cursor;
    start_ring(&chip, &ring, 512, 2, NULL);
    log_singly(&ring, 10);
    REQUIRE(zarr_ring_seek(&cursor, &ring, 4, &last_error));
    REQUIRE(zarr_receiver_open(&receiver, store, "", &(zarr_receiver_options){.on_gap = note_gap, .gap_context = &lost},
                               &last_error));
    for (int i = 0; i < 2; i++) REQUIRE(zarr_ring_next_packet(&cursor, late, sizeof late, &late_size, &last_error));
    log_singly(&ring, 100);
    REQUIRE(zarr_receiver_write(receiver, late, late_size, &last_error));
    REQUIRE(zarr_ring_seek(&cursor, &ring, 0, &last_error));
    while (size > 0) {
        REQUIRE(zarr_ring_next_packet(&cursor, packet, sizeof packet, &size, &last_error));
        REQUIRE(zarr_receiver_write(receiver, packet, size, &last_error));
    }
    REQUIRE(zarr_receiver_flush(receiver, &last_error));
    zarr_receiver_info info;
    zarr_receiver_get_info(receiver, &info);
    CHECK_EQUAL("lost", lost, info_of(&ring).first_row - 6);
    CHECK("the rest", info.lost_rows == lost && info.appended_rows == 110 - lost && info.next_row == 110);
    zarr_receiver_close(receiver);
    zarr_store_close(store, NULL);
    nor_close(&chip);
}

static void test_draining_a_full_ring_within_a_pool(void) {
    static uint8_t memory[1 << 20];
    const zarr_allocator pool = zarr_pool(memory, sizeof memory);
    zarr_store *store = new_store(&(zarr_store_options){.allocator = &pool});
    const zarr_receiver_options options = {.commit_bytes = 300, .chunk_rows = 64};
    zarr_receiver_info info;
    start_ring(&chip, &ring, 512, 4, &refusing);
    for (int round = 0; round < 3; round++) {
        const uint64_t before = info_of(&ring).next_row;
        while (log_batch(&ring, 1) == ZARR_OK) continue;
        for (int reboots = 0; reboots <= round; reboots++) {
            count_true_rows(&ring);
            REQUIRE(zarr_ring_mount(&ring, &chip.flash, &readings, &refusing, &last_error));
        }
        CHECK_OK("drain", zarr_ring_drain(&ring, store, "", &options, &info, &last_error));
        CHECK("all of it",
              info.appended_rows == info_of(&ring).next_row - before && info_of(&ring).acknowledged == info.next_row);
        check_dataset(store, "", 0, (uint32_t)info.next_row);
    }
    REQUIRE(zarr_ring_format(&ring, &chip.flash, &readings, info.identity, NULL, &last_error));
    CHECK_FAILS("the same identity again", zarr_ring_drain(&ring, store, "", NULL, NULL, &last_error), ZARR_ERR_RANGE,
                "newer");
    REQUIRE(zarr_ring_format(&ring, &chip.flash, &readings, 3, NULL, &last_error));
    CHECK_FAILS("another", zarr_ring_drain(&ring, store, "", NULL, NULL, &last_error), ZARR_ERR_EXISTS, "new_ring");
    zarr_store_close(store, NULL);
    nor_close(&chip);
}

static int allocations_left;

static void *allocate_until_none_is_left(void *context, size_t size) {
    (void)context;
    return allocations_left-- == 0 ? NULL : malloc(size);
}

static void test_any_allocation_may_fail(void) {
    const zarr_allocator failing = {NULL, allocate_until_none_is_left, heap_allocator()->release, NULL};
    const zarr_store_options options = {.allocator = &failing};
    start_ring(&chip, &ring, 1024, 4, &compressing);
    log_singly(&ring, 3);
    REQUIRE(log_batch(&ring, 50));
    for (int nth = 0; nth == 0 || allocations_left < 0; nth += 1 + nth / 16) {
        zarr_ring *dump = NULL;
        zarr_store *view = NULL;
        allocations_left = -1;
        zarr_store *store = new_store(&options);
        allocations_left = nth;
        zarr_status status = zarr_ring_open_dump(&dump, chip.bytes, nor_size(&chip), &failing, &last_error);
        if (status == ZARR_OK) status = zarr_ring_drain(dump, store, "", NULL, NULL, &last_error);
        if (status == ZARR_OK) status = zarr_store_open_ring(&view, dump, NULL, &options, &last_error);
        CHECK("its status", status == ZARR_OK || status == ZARR_ERR_MEMORY || status == ZARR_ERR_OUTCOME_UNKNOWN);
        const int left = allocations_left;
        allocations_left = -1;
        CHECK_OK("a second try", zarr_ring_drain(&ring, store, "", NULL, NULL, &last_error));
        check_dataset(store, "", 0, 53);
        zarr_store_close(view, NULL);
        zarr_store_close(store, NULL);
        zarr_ring_close(dump);
        allocations_left = left;
    }
    nor_close(&chip);
}

void run_link_tests(void) {
    RUN(test_each_row_arrives_once_whoever_restarts);
    RUN(test_rows_larger_than_a_packet);
    RUN(test_rows_that_left_in_time_outlive_their_gap);
    RUN(test_draining_a_full_ring_within_a_pool);
    RUN(test_any_allocation_may_fail);
}
