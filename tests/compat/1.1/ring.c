/* The flash ring, as release 1.1 offered it. `ring write FOLDER` made stores/ring, which `ring check FOLDER` opens. */
#define CHECK_IMPLEMENTATION
#include "check.h"
#define ZARR_RING_IMPLEMENTATION
#include "zarr_ring.h"

enum { SECTOR = 512, SECTORS = 6, ROWS = 700, RECEIVED = 650 };

typedef struct row {
    uint32_t time;
    int16_t wind[2];
} row;
static const uint64_t wind_shape[] = {2};
static const char *const wind_dims[] = {"axis"};
static const zarr_variable variables[] = {
    {ZARR_MEMBER(row, time), .dtype = ZARR_UINT32, .units = "seconds since 2026-01-01"},
    {ZARR_MEMBER(row, wind), .dtype = ZARR_INT16, .missing = "-1", .rank = 1, .shape = wind_shape, .dims = wind_dims}};
static const zarr_dataset_desc declaration = {
    .variables = variables, .variable_count = 2, .row_size = sizeof(row), .attributes = "{\"site\":\"roof\"}"};

static const char *folder;
static uint8_t flash_bytes[SECTOR * SECTORS], packets[16384], work[65536];

static zarr_status read_flash(void *context, uint32_t address, void *into, size_t size) {
    memcpy(into, (uint8_t *)context + address, size);
    return ZARR_OK;
}

static zarr_status program_flash(void *context, uint32_t address, const void *data, size_t size) {
    memcpy((uint8_t *)context + address, data, size);
    return ZARR_OK;
}

static zarr_status erase_flash(void *context, uint32_t address) {
    memset((uint8_t *)context + address, 0xff, SECTOR);
    return ZARR_OK;
}

static const zarr_flash flash = {flash_bytes, read_flash, program_flash, erase_flash, SECTOR, SECTORS, 4, 256, false};
static const zarr_ring_options options = {.work = work, .work_size = sizeof work};

static const char *path_of(const char *name) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/ring/%s", folder, name);
    return path;
}

static size_t transfer(const char *name, const char *mode, void *bytes, size_t size) {
    FILE *file = fopen(path_of(name), mode);
    if (file == NULL) exit(EXIT_FAILURE);
    size = *mode == 'r' ? fread(bytes, 1, size, file) : fwrite(bytes, 1, size, file);
    fclose(file);
    return size;
}

static zarr_ring_info info_of(const zarr_ring *ring) {
    zarr_ring_info info;
    zarr_ring_get_info(ring, &info);
    return info;
}

static void log_rows(zarr_ring *ring, uint32_t count) {
    row rows[50];
    for (uint32_t i = 0, time = (uint32_t)info_of(ring).next_row; i < count; i++, time++)
        rows[i] = (row){time, {(int16_t)(time / 20), 3}};
    REQUIRE(zarr_ring_append(ring, rows, count * sizeof *rows, &last_error));
}

/* Every kind of record, in a ring that has wrapped and ends with a torn one. */
static void write_stores(void) {
    zarr_ring ring;
    zarr_ring_cursor cursor;
    zarr_store *store;
    size_t used = 0;
    REQUIRE(zarr_store_open_dir(&store, path_of("received.zarr"), NULL, &last_error));
    REQUIRE(zarr_ring_format(&ring, &flash, &declaration, 0x0123456789abcdef, &options, &last_error));
    while (info_of(&ring).next_row < ROWS) {
        for (uint32_t count = 0; count < 7; count++) log_rows(&ring, count == 3 ? 42 : count == 5 ? 3 : 1);
        if (info_of(&ring).next_row <= RECEIVED) REQUIRE(zarr_ring_drain(&ring, store, "", NULL, NULL, &last_error));
    }
    REQUIRE(zarr_ring_seek(&cursor, &ring, 0, &last_error));
    for (size_t size = 1; size > 0; used += size)
        REQUIRE(zarr_ring_next_packet(&cursor, packets + used, 51, &size, &last_error));
    log_rows(&ring, 1);
    const row torn = {ROWS, {ROWS / 20, 3}};
    memset((uint8_t *)memmem(flash_bytes, sizeof flash_bytes, &torn, sizeof torn) + 4, 0xff, 4);
    transfer("flash.bin", "wb", flash_bytes, sizeof flash_bytes);
    transfer("packets.bin", "wb", packets, used);
    zarr_store_close(store, NULL);
}

static void check_dataset(zarr_store *store, uint64_t first, uint64_t end) {
    static row rows[ROWS + 1];
    zarr_dataset *dataset;
    REQUIRE(zarr_dataset_open(&dataset, store, "", &declaration, &last_error));
    CHECK_EQUAL("length", zarr_dataset_length(dataset), end - first);
    REQUIRE(zarr_dataset_read(dataset, 0, end - first, rows, sizeof rows, NULL, &last_error));
    for (uint64_t time = first; time < end; time++)
        CHECK("a row", rows[time - first].time == time && rows[time - first].wind[0] == (int16_t)(time / 20));
    zarr_dataset_close(dataset);
    REQUIRE(zarr_store_close(store, &last_error));
}

static void test_the_flash_mounts_and_takes_more(void) {
    zarr_ring ring;
    zarr_ring_cursor cursor;
    row rows[4];
    uint64_t first;
    size_t count;
    transfer("flash.bin", "rb", flash_bytes, sizeof flash_bytes);
    CHECK("work", zarr_ring_work_size(SECTOR) <= sizeof work);
    REQUIRE(zarr_ring_mount(&ring, &flash, &declaration, &options, &last_error));
    const zarr_ring_info info = info_of(&ring);
    CHECK("its state", info.identity == 0x0123456789abcdef && info.acknowledged == RECEIVED && info.ends_torn);
    REQUIRE(zarr_ring_erase_ahead(&ring, 1, &last_error));
    log_rows(&ring, 1);
    REQUIRE(zarr_ring_acknowledge(&ring, ROWS, &last_error));
    REQUIRE(zarr_ring_seek(&cursor, &ring, ROWS - 1, &last_error));
    REQUIRE(zarr_ring_read(&cursor, rows, sizeof rows, &first, &count, &last_error));
    CHECK("its end", first == ROWS - 1 && count == 2 && rows[0].time == ROWS - 1 && rows[1].time == ROWS);
}

static void test_the_dump_is_a_store(void) {
    zarr_ring *dump;
    zarr_store *store;
    transfer("flash.bin", "rb", flash_bytes, sizeof flash_bytes);
    REQUIRE(zarr_ring_open_dump(&dump, flash_bytes, sizeof flash_bytes, NULL, &last_error));
    REQUIRE(zarr_store_open_ring(&store, dump, NULL, NULL, &last_error));
    CHECK("it has wrapped", info_of(dump).first_row > 0 && info_of(dump).first_row < RECEIVED);
    check_dataset(store, info_of(dump).first_row, ROWS);
    zarr_ring_close(dump);
}

static void test_the_packets_complete_the_dataset(void) {
    uint8_t reply[ZARR_RING_REPLY_SIZE];
    zarr_store *store;
    zarr_receiver *receiver;
    zarr_receiver_info info;
    zarr_ring *ring;
    zarr_ring_cursor cursor;
    REQUIRE(zarr_store_open_dir(&store, path_of("received.zarr"), NULL, &last_error));
    REQUIRE(zarr_receiver_open(&receiver, store, "", NULL, &last_error));
    REQUIRE(
        zarr_receiver_write(receiver, packets, transfer("packets.bin", "rb", packets, sizeof packets), &last_error));
    REQUIRE(zarr_receiver_flush(receiver, &last_error));
    zarr_receiver_get_info(receiver, &info);
    CHECK("appended", info.next_row == ROWS && info.appended_rows == ROWS - RECEIVED && info.damaged_bytes == 0);
    REQUIRE(zarr_ring_open_file(&ring, path_of("flash.bin"), NULL, NULL, &last_error));
    REQUIRE(zarr_ring_seek(&cursor, ring, 0, &last_error));
    CHECK("a reply", zarr_receiver_reply(receiver, reply));
    REQUIRE(zarr_ring_take_reply(&cursor, reply, sizeof reply, &last_error));
    REQUIRE(zarr_ring_refresh(ring, &last_error));
    CHECK_EQUAL("acknowledged", info_of(ring).acknowledged, ROWS);
    zarr_ring_close(ring);
    zarr_receiver_close(receiver);
    check_dataset(store, 0, ROWS);
}

static void test_a_file_is_drained(void) {
    zarr_ring *ring;
    zarr_store *store;
    REQUIRE(zarr_ring_create_file(&ring, path_of("new.ring"), 8192, &declaration, NULL, &last_error));
    REQUIRE(zarr_store_open_memory(&store, NULL, &last_error));
    log_rows(ring, 5);
    REQUIRE(zarr_ring_drain(ring, store, "", NULL, NULL, &last_error));
    check_dataset(store, 0, 5);
    zarr_ring_close(ring);
}

int main(int argc, char **argv) {
    if (argc != 3) return EXIT_FAILURE;
    folder = argv[2];
    if (strcmp(argv[1], "write") == 0) {
        write_stores();
        return EXIT_SUCCESS;
    }
    RUN(test_the_flash_mounts_and_takes_more);
    RUN(test_the_dump_is_a_store);
    RUN(test_the_packets_complete_the_dataset);
    RUN(test_a_file_is_drained);
    return finish_tests();
}
