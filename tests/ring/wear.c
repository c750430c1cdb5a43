/* What logging costs the flash, as the table in docs/ring.md. It fails if a figure is over its budget.
 *
 *     wear [SAMPLES]     SAMPLES is a file of int32 values, in the host's byte order */
#define CHECK_IMPLEMENTATION
#include "check.h"
#include "nor.h"
#include "readings.h"

typedef struct setup {
    uint32_t sector_size, sector_count, unit, batch;
} setup;

typedef struct cost {
    double programmed, erased; /* For each byte logged. */
    uint64_t rows, mount_bytes, most_erases, most_programmed, most_read;
} cost;

static uint64_t larger(uint64_t one, uint64_t other) {
    return one > other ? one : other;
}

static uint64_t mount_reads(nor *chip, zarr_ring *ring) {
    const uint64_t before = chip->read_bytes;
    REQUIRE(zarr_ring_mount(ring, &chip->flash, &readings, NULL, &last_error));
    return chip->read_bytes - before;
}

/* The second lap is measured, from one erase of a sector to its next. The rows are the fewest that it held. */
static cost measure(setup how, bool erases_ahead) {
    cost found = {.rows = UINT64_MAX};
    nor chip, lap = {0};
    zarr_ring ring;
    zarr_ring_info info = {0};
    reading rows[256];
    uint64_t lap_row = 0;
    nor_open(&chip, how.sector_size, how.sector_count, how.unit, 256);
    REQUIRE(zarr_ring_format(&ring, &chip.flash, &readings, 1, NULL, &last_error));
    found.mount_bytes = mount_reads(&chip, &ring);
    while (chip.erases <= 2 * how.sector_count) {
        for (uint32_t i = 0; i < how.batch; i++) rows[i] = reading_at((uint32_t)info.next_row + i);
        if (erases_ahead) REQUIRE(zarr_ring_erase_ahead(&ring, how.batch, &last_error));
        const nor before = chip;
        REQUIRE(zarr_ring_append(&ring, rows, how.batch * sizeof *rows, &last_error));
        found.most_erases = larger(found.most_erases, chip.erases - before.erases);
        found.most_programmed = larger(found.most_programmed, chip.programmed_bytes - before.programmed_bytes);
        found.most_read = larger(found.most_read, chip.read_bytes - before.read_bytes);
        zarr_ring_get_info(&ring, &info);
        if (lap_row == 0 && chip.erases > how.sector_count) {
            lap = chip;
            lap_row = info.next_row;
        }
        if (lap_row > 0 && info.next_row - info.first_row < found.rows) found.rows = info.next_row - info.first_row;
        if (lap_row > 0 && info.next_row % (how.sector_size * how.sector_count / 500) == 0)
            found.mount_bytes = larger(found.mount_bytes, mount_reads(&chip, &(zarr_ring){0}));
    }
    const double logged = (double)(info.next_row - lap_row) * READING_BYTES;
    found.programmed = (double)(chip.programmed_bytes - lap.programmed_bytes) / logged;
    found.erased = (double)(chip.erases - lap.erases) * how.sector_size / logged;
    CHECK_EQUAL("no unit is programmed twice", chip.violations, 0);
    nor_close(&chip);
    return found;
}

static void test_wear(void) {
    static const setup setups[] = {{4096, 2048, 1, 1}, {4096, 256, 1, 16}, {1024, 128, 4, 1},   {2048, 128, 8, 1},
                                   {8192, 32, 16, 1},  {131072, 4, 32, 1}, {131072, 4, 32, 16}, {256, 512, 1, 1}};
    puts("| Sectors | Unit | Rows in an append | Programmed | Erased | Rows held | Mount reads | Append programs, "
         "reads |");
    for (const setup *how = setups; how < setups + COUNT(setups); how++) {
        const cost found = measure(*how, false);
        printf("| %u of %u | %u | %u | %.2f | %.2f | %llu | %llu | %llu, %llu |\n", (unsigned)how->sector_count,
               (unsigned)how->sector_size, (unsigned)how->unit, (unsigned)how->batch, found.programmed, found.erased,
               (unsigned long long)found.rows, (unsigned long long)found.mount_bytes,
               (unsigned long long)found.most_programmed, (unsigned long long)found.most_read);
        CHECK_EQUAL("erases in one append", found.most_erases, 1);
        if (how != setups) continue;
        CHECK("wear", found.programmed <= 1.35 && found.erased <= 1.35);
        CHECK("capacity", found.rows >= 400000);
        CHECK("a mount's reads", found.mount_bytes < 65536);
    }
}

static void test_no_append_erases_after_erasing_ahead(void) {
    for (uint32_t batch = 1; batch <= 64; batch *= 8) {
        const cost ahead = measure((setup){4096, 16, 1, batch}, true),
                   plain = measure((setup){4096, 16, 1, batch}, false);
        CHECK_EQUAL("erases in one append", ahead.most_erases, 0);
        CHECK("it wears no more", ahead.erased <= plain.erased * 1.03);
    }
}

static const char *samples_path;

static void test_the_seismometer(void) {
    enum { BATCH = 256, SECTORS = 64, SECTOR_SIZE = 4096 };
    static const zarr_variable sample = {.name = "sample", .dtype = ZARR_INT32};
    static const zarr_dataset_desc desc = {.variables = &sample, .variable_count = 1, .row_size = 4, .dim = "time"};
    static int32_t samples[1000000], found[BATCH];
    static uint8_t work[6 * sizeof found + 1536];
    FILE *file = fopen(samples_path, "rb");
    const size_t count = file != NULL ? fread(samples, sizeof *samples, COUNT(samples), file) : 0;
    if (file != NULL) fclose(file);
    nor chip;
    zarr_ring ring;
    zarr_ring_cursor cursor;
    zarr_ring_info info;
    uint64_t least = UINT64_MAX, first = 0;
    nor_open(&chip, SECTOR_SIZE, SECTORS, 1, 256);
    REQUIRE(
        zarr_ring_format(&ring, &chip.flash, &desc, 1, &(zarr_ring_options){false, work, sizeof work}, &last_error));
    REQUIRE(zarr_ring_seek(&cursor, &ring, 0, &last_error));
    for (size_t at = 0, got = 0; at + BATCH <= count; at += BATCH) {
        REQUIRE(zarr_ring_append(&ring, samples + at, sizeof found, &last_error));
        REQUIRE(zarr_ring_read(&cursor, found, sizeof found, &first, &got, &last_error));
        CHECK("it reads back", first == at && got == BATCH && memcmp(found, samples + at, sizeof found) == 0);
        zarr_ring_get_info(&ring, &info);
        if (info.first_row > 0 && info.next_row - info.first_row < least) least = info.next_row - info.first_row;
    }
    const double at_least = (double)least * 4 / SECTORS / SECTOR_SIZE;
    printf("%zu samples: a full ring holds %.2f times its size on average, and never less than %.2f\n", count,
           (double)count * 4 / SECTOR_SIZE / (double)chip.erases, at_least);
    CHECK("the ring was full", least != UINT64_MAX);
    CHECK("capacity", at_least >= 2.2);
    nor_close(&chip);
}

int main(int argc, char **argv) {
    RUN(test_wear);
    RUN(test_no_append_erases_after_erasing_ahead);
    if ((samples_path = argc > 1 ? argv[1] : NULL) != NULL) RUN(test_the_seismometer);
    return finish_tests();
}
