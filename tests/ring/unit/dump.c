/* Dumps, files, and a ring as a store. The program is linked with --wrap for pwrite64 and fdatasync. */
#include "unit.h"

#include <errno.h>
#include <sys/types.h>

static nor chip;
static zarr_ring ring;

static void test_a_long_declaration_survives_wrapping(void) {
    static char attributes[1500];
    zarr_dataset_desc desc = readings;
    snprintf(attributes, sizeof attributes, "{\"history\":\"%01400d\"}", 7);
    desc.attributes = attributes;
    nor_open(&chip, 256, 64, 8, 0);
    chip.sectors[5].fault = FAULT_PROGRAM_FAILS;
    REQUIRE(zarr_ring_format(&ring, &chip.flash, &desc, 9, NULL, &last_error));
    for (int i = 0; i < 300; i++) {
        zarr_ring *dump;
        REQUIRE(zarr_ring_open_dump(&dump, chip.bytes, nor_size(&chip), NULL, &last_error));
        CHECK_TEXT("attributes", info_of(dump).desc->attributes, attributes);
        zarr_ring_close(dump);
        log_singly(&ring, 3);
    }
    CHECK("it wrapped twice", chip.erases > 128);
    nor_close(&chip);
}

/* Reads a dump's packed rows, of which the time comes first. */
static uint64_t count_rows_of_dump(zarr_ring *dump) {
    zarr_ring_cursor cursor;
    uint8_t rows[50][READING_BYTES];
    uint64_t first = 0, total = 0;
    REQUIRE(zarr_ring_seek(&cursor, dump, 0, &last_error));
    for (size_t count = 1; count > 0; total += count) {
        REQUIRE(zarr_ring_read(&cursor, rows, sizeof rows, &first, &count, &last_error));
        for (size_t i = 0; i < count; i++) {
            reading row;
            for (size_t k = 0; k < COUNT(reading_variables); k++)
                memcpy((uint8_t *)&row + reading_variables[k].offset, rows[i] + info_of(dump).desc->variables[k].offset,
                       reading_variables[k].size);
            CHECK("a true row", is_reading_at(&row, (uint32_t)(first + i)));
        }
    }
    return total;
}

static void test_a_flipped_bit_costs_its_record_at_most(void) {
    enum { BATCH = 4 };
    start_ring(&chip, &ring, 768, 4, NULL);
    while (info_of(&ring).first_row == 0) {
        log_singly(&ring, 6);
        REQUIRE(log_batch(&ring, BATCH));
    }
    log_singly(&ring, 8);
    const uint64_t held = count_true_rows(&ring);
    uint64_t least = held;
    for (size_t at = 0; at < nor_size(&chip); at++) {
        zarr_ring *dump;
        chip.bytes[at] ^= (uint8_t)(1 << at % 8);
        REQUIRE(zarr_ring_open_dump(&dump, chip.bytes, nor_size(&chip), NULL, &last_error));
        const uint64_t found = count_rows_of_dump(dump);
        /* One short record between two long ones has nothing to vouch for it, if the first has lost its header. */
        CHECK("the other rows are read", found + BATCH + 1 >= held);
        if (found < least) least = found;
        zarr_ring_close(dump);
        chip.bytes[at] ^= (uint8_t)(1 << at % 8);
    }
    CHECK("damage was met", least <= held - BATCH);
    nor_close(&chip);
}

static void test_a_later_format_is_refused(void) {
    zarr_ring *dump;
    start_ring(&chip, &ring, 1024, 2, NULL);
    uint32_t check = UINT32_MAX;
    chip.bytes[22] = 2;
    for (int bit = 0; bit < 52 * 8; bit++)
        check = check >> 1 ^ ((check ^ (uint32_t)chip.bytes[bit / 8] >> bit % 8) % 2 ? 0x82f63b78 : 0);
    for (int i = 0; i < 4; i++) chip.bytes[52 + i] = (uint8_t)(~check >> 8 * i);
    CHECK_FAILS("mount", zarr_ring_mount(&ring, &chip.flash, &readings, NULL, &last_error), ZARR_ERR_UNSUPPORTED,
                "later");
    CHECK_FAILS("dump", zarr_ring_open_dump(&dump, chip.bytes, 2048, NULL, &last_error), ZARR_ERR_UNSUPPORTED, "later");
    nor_close(&chip);
}

static bool count_chunk(void *count, const char *key, const zarr_region *region) {
    (void)key, (void)region;
    return ++*(int *)count > 0;
}

static void test_a_ring_as_a_store(void) {
    zarr_store *store;
    zarr_array *times;
    uint32_t time = 0;
    int chunks = 0;
    start_ring(&chip, &ring, 1024, 8, &compressing);
    while (info_of(&ring).first_row == 0) REQUIRE(log_batch(&ring, info_of(&ring).next_row % 3 ? 1 : 50));
    const zarr_ring_info info = info_of(&ring);
    REQUIRE(zarr_store_open_ring(&store, &ring, &(zarr_ring_view_options){.chunk_rows = 37}, NULL, &last_error));
    log_singly(&ring, 1);
    check_dataset(store, "", (uint32_t)info.first_row, (uint32_t)info.next_row);
    REQUIRE(zarr_array_open(&times, store, "time", NULL, &last_error));
    REQUIRE(zarr_list_chunks(times, NULL, 0, count_chunk, &chunks, NULL, &last_error));
    CHECK_EQUAL("chunks", chunks, (info.next_row - info.first_row + 36) / 37);
    CHECK_FAILS("a change", zarr_attr_set_int(store, "", "a", 1, NULL, &last_error), ZARR_ERR_PERMISSION, "");
    while (info_of(&ring).first_row == info.first_row) log_singly(&ring, 1);
    CHECK_FAILS("after a wrap", zarr_read_rows(times, 0, 1, &time, sizeof time, NULL, &last_error), ZARR_ERR_STALE,
                "lost rows");
    zarr_array_close(times);
    zarr_store_close(store, NULL);
    nor_close(&chip);
}

static void test_a_full_ring_is_a_store_with_all_its_rows(void) {
    zarr_store *store;
    start_ring(&chip, &ring, 512, 4, &refusing);
    while (log_batch(&ring, 1) == ZARR_OK) continue;
    for (int boots = 0; boots < 3; boots++) {
        REQUIRE(zarr_ring_mount(&ring, &chip.flash, &readings, &refusing, &last_error));
        REQUIRE(zarr_store_open_ring(&store, &ring, NULL, NULL, &last_error));
        check_dataset(store, "", 0, (uint32_t)info_of(&ring).next_row);
        zarr_store_close(store, NULL);
    }
    nor_close(&chip);
}

static int writes, syncs;
static bool sync_fails;
ssize_t __real_pwrite64(int file, const void *bytes, size_t size, int64_t at);
ssize_t __wrap_pwrite64(int file, const void *bytes, size_t size, int64_t at);
int __wrap_fdatasync(int file);

ssize_t __wrap_pwrite64(int file, const void *bytes, size_t size, int64_t at) {
    writes++;
    return __real_pwrite64(file, bytes, size, at);
}

int __wrap_fdatasync(int file) {
    (void)file;
    syncs++;
    errno = EIO;
    return sync_fails ? -1 : 0;
}

static void test_a_ring_in_a_file(void) {
    char path[512];
    zarr_ring *writer, *reader, *second;
    snprintf(path, sizeof path, "%s/log.ring", scratch_folder);
    REQUIRE(zarr_ring_create_file(&writer, path, 65536, &readings, NULL, &last_error));
    REQUIRE(zarr_ring_open_file(&reader, path, &readings, &(zarr_ring_file_options){.read_only = true}, &last_error));
    CHECK_FAILS("a second writer",
                zarr_ring_open_file(&second, path, NULL, &(zarr_ring_file_options){.lock_timeout_ms = 1}, &last_error),
                ZARR_ERR_TIMEOUT, "another writer");
    CHECK_FAILS("a reader's append", log_batch(reader, 1), ZARR_ERR_PERMISSION, "read-only");
    writes = syncs = 0;
    log_singly(writer, 300);
    CHECK_EQUAL("syncs", syncs, 300);
    CHECK("writes, with one new sector", writes > 300 && writes <= 300 + 2);
    sync_fails = true;
    CHECK_FAILS("a failed sync", log_batch(writer, 1), ZARR_ERR_OUTCOME_UNKNOWN, strerror(EIO));
    sync_fails = false;
    log_singly(writer, 1);
    REQUIRE(zarr_ring_refresh(reader, &last_error));
    CHECK_EQUAL("the reader's rows", count_true_rows(reader), 302);
    zarr_ring_close(writer);
    zarr_dataset_desc again = readings;
    again.if_exists = ZARR_OVERWRITE;
    REQUIRE(zarr_ring_create_file(&writer, path, 65536, &again, NULL, &last_error));
    CHECK_FAILS("after a format", zarr_ring_refresh(reader, &last_error), ZARR_ERR_STALE, "formatted");
    zarr_ring_close(writer);
    zarr_ring_close(reader);
}

void run_dump_tests(void) {
    RUN(test_a_long_declaration_survives_wrapping);
    RUN(test_a_flipped_bit_costs_its_record_at_most);
    RUN(test_a_later_format_is_refused);
    RUN(test_a_ring_as_a_store);
    RUN(test_a_full_ring_is_a_store_with_all_its_rows);
    RUN(test_a_ring_in_a_file);
}
