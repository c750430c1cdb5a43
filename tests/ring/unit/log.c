/* Logging, on parts that misbehave and under firmware that changes. */
#include "unit.h"

static nor chip;
static zarr_ring ring;

static zarr_status mount(const zarr_ring_options *options) {
    return zarr_ring_mount(&ring, &chip.flash, &readings, options, &last_error);
}

static void spoil_all(nor_fault fault) {
    for (uint32_t i = 0; i < chip.flash.sector_count; i++) chip.sectors[i].fault = fault;
}

static void test_a_part_that_cannot_hold_a_ring_is_refused(void) {
    static const nor_fault faults[] = {FAULT_ERASE_LEAVES_ANY_BITS, FAULT_ERASE_FAILS, FAULT_PROGRAM_IS_IGNORED,
                                       FAULT_PROGRAM_FAILS, FAULT_READ_FAILS};
    for (size_t i = 0; i < COUNT(faults); i++) {
        nor_open(&chip, 1024, 4, 4, 0);
        spoil_all(faults[i]);
        CHECK_FAILS("format", zarr_ring_format(&ring, &chip.flash, &readings, 1, NULL, &last_error), ZARR_ERR_IO,
                    "fails");
        CHECK_FAILS("append", log_batch(&ring, 1), ZARR_ERR_ARGUMENT, "not mounted");
        CHECK_EQUAL("mount", mount(NULL), faults[i] == FAULT_READ_FAILS ? ZARR_ERR_IO : ZARR_ERR_NOT_FOUND);
        nor_close(&chip);
    }
}

static void test_a_part_that_erases_to_zero(void) {
    zarr_ring *dump;
    nor_open(&chip, 1024, 4, 4, 0);
    chip.flash.erases_to_zero = true;
    zarr_flash misdescribed = chip.flash;
    misdescribed.erases_to_zero = false;
    CHECK_FAILS("taken for 0xff", zarr_ring_format(&ring, &misdescribed, &readings, 1, NULL, &last_error), ZARR_ERR_IO,
                "");
    REQUIRE(zarr_ring_format(&ring, &chip.flash, &readings, 1, NULL, &last_error));
    log_singly(&ring, 100);
    REQUIRE(mount(NULL));
    CHECK_EQUAL("rows", count_true_rows(&ring), 100);
    REQUIRE(zarr_ring_open_dump(&dump, chip.bytes, nor_size(&chip), NULL, &last_error));
    CHECK_EQUAL("its dump's rows", info_of(dump).next_row, 100);
    zarr_ring_close(dump);
    nor_close(&chip);
}

static void test_a_driver_that_stops_programming_wipes_little(void) {
    start_ring(&chip, &ring, 512, 16, NULL);
    log_singly(&ring, 500);
    const uint64_t held = count_true_rows(&ring);
    spoil_all(FAULT_PROGRAM_IS_IGNORED);
    for (int i = 0; i < 50; i++) CHECK("it is not acknowledged", log_batch(&ring, 1) != ZARR_OK);
    CHECK("four sectors at most are gone", count_true_rows(&ring) >= held * 11 / 16);
    spoil_all(FAULT_NONE);
    log_singly(&ring, 1);
    REQUIRE(mount(NULL));
    CHECK_EQUAL("it goes on", info_of(&ring).next_row, 501);
    CHECK_EQUAL("without a gap", count_true_rows(&ring), 501 - info_of(&ring).first_row);
    nor_close(&chip);
}

static void test_bad_sectors_are_skipped(void) {
    for (nor_fault fault = FAULT_ERASE_FAILS; fault <= FAULT_READ_FAILS; fault++) {
        start_ring(&chip, &ring, 512, 8, NULL);
        log_singly(&ring, 150);
        chip.sectors[2].fault = chip.sectors[3].fault = chip.sectors[7].fault = fault;
        log_singly(&ring, 500);
        REQUIRE(mount(NULL));
        CHECK_EQUAL("rows", count_true_rows(&ring), 650 - info_of(&ring).first_row);
        CHECK("the good sectors are in use", info_of(&ring).first_row < 650 - 4 * 19);
        nor_close(&chip);
    }
}

static void test_another_geometry_is_refused_and_can_be_formatted(void) {
    static const uint32_t others[][3] = {{2048, 4, 1},  {512, 16, 1}, {1024, 4, 1},
                                         {1024, 16, 1}, {1024, 8, 4}, {1536, 4, 1}};
    for (size_t i = 0; i < 3 * COUNT(others); i++) {
        nor next;
        start_ring(&chip, &ring, 1024, 8, NULL);
        log_singly(&ring, (uint32_t[]){1, 200, 777}[i % 3]);
        nor_open(&next, others[i / 3][0], others[i / 3][1], others[i / 3][2], 0);
        memcpy(next.bytes, chip.bytes, nor_size(&next) < nor_size(&chip) ? nor_size(&next) : nor_size(&chip));
        CHECK_FAILS("mount", zarr_ring_mount(&ring, &next.flash, &readings, NULL, &last_error), ZARR_ERR_EXISTS,
                    "other sectors");
        CHECK_EQUAL("changes", next.erases + next.programs, 0);
        REQUIRE(zarr_ring_format(&ring, &next.flash, &readings, 2, NULL, &last_error));
        log_singly(&ring, 30);
        REQUIRE(zarr_ring_mount(&ring, &next.flash, &readings, NULL, &last_error));
        CHECK_EQUAL("the new ring's rows", count_true_rows(&ring), 30);
        nor_close(&next);
        nor_close(&chip);
    }
}

static void test_another_declaration_is_refused_but_another_struct_is_not(void) {
    zarr_variable variables[COUNT(reading_variables)];
    zarr_dataset_desc desc = readings;
    start_ring(&chip, &ring, 1024, 4, NULL);
    const uint64_t changes = chip.erases + chip.programs;
    desc.variables = memcpy(variables, reading_variables, sizeof variables);
    variables[1].units = "degF";
    CHECK_FAILS("units", zarr_ring_mount(&ring, &chip.flash, &desc, NULL, &last_error), ZARR_ERR_TYPE, "declaration");
    variables[1].units = "degC";
    variables[0].dtype = ZARR_INT32;
    CHECK_FAILS("type", zarr_ring_mount(&ring, &chip.flash, &desc, NULL, &last_error), ZARR_ERR_TYPE, "declaration");
    variables[0] = reading_variables[0];
    variables[0].offset = sizeof(reading);
    desc.row_size += sizeof(uint32_t);
    desc.chunk_rows = 5;
    desc.dim = "time";
    CHECK_OK("offsets", zarr_ring_mount(&ring, &chip.flash, &desc, NULL, &last_error));
    CHECK_EQUAL("changes", chip.erases + chip.programs, changes);
    nor_close(&chip);
}

static void test_wrong_arguments_change_nothing(void) {
    static const uint64_t too_long[] = {300};
    static const struct {
        zarr_variable variable;
        zarr_status want;
    } cases[] = {{{.name = "text", .dtype = ZARR_STRING}, ZARR_ERR_ARGUMENT},
                 {{.name = "record", .dtype = ZARR_RECORD, .value_size = 4}, ZARR_ERR_ARGUMENT},
                 {{.name = "outside", .dtype = ZARR_INT32, .offset = 1997}, ZARR_ERR_ARGUMENT},
                 {{.name = "mistyped", .dtype = ZARR_INT32, .size = 8}, ZARR_ERR_ARGUMENT},
                 {{.dtype = ZARR_INT32}, ZARR_ERR_ARGUMENT},
                 {{.name = "json", .dtype = ZARR_INT32, .attributes = "{units: 1}"}, ZARR_ERR_ARGUMENT},
                 {{.name = "large", .dtype = ZARR_INT32, .rank = 1, .shape = too_long}, ZARR_ERR_LIMIT}};
    static const uint32_t geometries[][4] = {{1000, 4, 1, 0}, {1024, 1, 1, 0},  {1024, 4, 3, 0}, {1024, 4, 64, 0},
                                             {1024, 4, 8, 4}, {1024, 4, 1, 96}, {0, 4, 1, 0},    {1024, 1 << 22, 1, 0}};
    nor_open(&chip, 1024, 4, 1, 0);
    for (size_t i = 0; i < COUNT(cases); i++) {
        const zarr_dataset_desc desc = {.variables = &cases[i].variable, .variable_count = 1, .row_size = 2000};
        CHECK_FAILS("a variable", zarr_ring_format(&ring, &chip.flash, &desc, 1, NULL, &last_error), cases[i].want, "");
    }
    for (size_t i = 0; i < COUNT(geometries); i++) {
        const uint32_t *sizes = geometries[i];
        const zarr_flash flash = {&chip,    chip.flash.read, chip.flash.program, chip.flash.erase,
                                  sizes[0], sizes[1],        sizes[2],           sizes[3],
                                  false};
        CHECK_FAILS("a geometry", zarr_ring_format(&ring, &flash, &readings, 1, NULL, &last_error), ZARR_ERR_ARGUMENT,
                    "sizes");
    }
    CHECK_FAILS("identity", zarr_ring_format(&ring, &chip.flash, &readings, 0, NULL, &last_error), ZARR_ERR_ARGUMENT,
                "identity");
    CHECK_FAILS("NULL", zarr_ring_mount(NULL, &chip.flash, &readings, NULL, &last_error), ZARR_ERR_ARGUMENT, "NULL");
    CHECK_EQUAL("changes", chip.erases + chip.programs, 0);
    REQUIRE(zarr_ring_format(&ring, &chip.flash, &readings, 1, &(zarr_ring_options){false, compressing.work, 100},
                             &last_error));
    CHECK_FAILS("half a row", zarr_ring_append(&ring, &(reading){0}, 9, &last_error), ZARR_ERR_BUFFER, "whole rows");
    CHECK_FAILS("work", log_batch(&ring, 20), ZARR_ERR_BUFFER, "work memory");
    CHECK_EQUAL("its need", last_error.needed, zarr_ring_work_size(20 * READING_BYTES));
    CHECK_FAILS("acknowledge", zarr_ring_acknowledge(&ring, 1, &last_error), ZARR_ERR_RANGE, "not logged");
    CHECK_EQUAL("rows", info_of(&ring).next_row, 0);
    nor_close(&chip);
}

static void test_a_single_long_row_needs_work_memory_too(void) {
    static const uint64_t shape[] = {100};
    static const char *const dims[] = {"bin"};
    const zarr_variable spectrum = {.name = "spectrum", .dtype = ZARR_INT32, .rank = 1, .shape = shape, .dims = dims};
    static const int32_t row[100];
    static uint8_t too_small[100];
    const zarr_dataset_desc desc = {.variables = &spectrum, .variable_count = 1, .row_size = sizeof row, .dim = "time"};
    const zarr_ring_options options = {false, too_small, sizeof too_small};
    nor_open(&chip, 1024, 4, 1, 0);
    REQUIRE(zarr_ring_format(&ring, &chip.flash, &desc, 1, &options, &last_error));
    CHECK_FAILS("append", zarr_ring_append(&ring, row, sizeof row, &last_error), ZARR_ERR_BUFFER, "work memory");
    CHECK_EQUAL("its need", last_error.needed, zarr_ring_work_size(sizeof row));
    nor_close(&chip);
}

static void test_a_ring_that_is_rebooted_exactly_full(void) {
    for (uint32_t reboots = 1; reboots <= 3; reboots++) {
        start_ring(&chip, &ring, 512, 4, &refusing);
        while (log_batch(&ring, 1) == ZARR_OK) continue;
        const uint64_t full = info_of(&ring).next_row;
        CHECK_FAILS("full", last_error.status, ZARR_ERR_NO_SPACE, "unacknowledged");
        uint64_t sent = 0;
        for (uint32_t i = 0; i < reboots; i++) {
            REQUIRE(mount(&refusing));
            CHECK_FAILS("still full", log_batch(&ring, 1), ZARR_ERR_NO_SPACE, "");
            sent = count_true_rows(&ring);
        }
        CHECK("what leaves", reboots == 1 ? sent == full : sent >= full * 2 / 3);
        CHECK_OK("too few to free a sector", zarr_ring_acknowledge(&ring, 2, &last_error));
        CHECK_FAILS("so it is full", zarr_ring_erase_ahead(&ring, 1, &last_error), ZARR_ERR_NO_SPACE, "");
        CHECK_OK("acknowledge", zarr_ring_acknowledge(&ring, sent, &last_error));
        REQUIRE(mount(&refusing));
        CHECK_EQUAL("it is remembered", info_of(&ring).acknowledged, sent);
        log_singly(&ring, 30);
        CHECK_EQUAL("rows", count_true_rows(&ring), full + 30 - info_of(&ring).first_row);
        nor_close(&chip);
    }
}

static void test_a_number_that_left_is_not_used_again(void) {
    for (uint32_t count = 1; count <= 3; count += 2) {
        start_ring(&chip, &ring, 1024, 4, NULL);
        log_singly(&ring, 5);
        chip.cut_in = 1;
        chip.tear = TEAR_WEAK;
        CHECK_FAILS("cut", log_batch(&ring, count), ZARR_ERR_OUTCOME_UNKNOWN, "may or may not");
        nor_power_on(&chip);
        chip.weakness = WEAK_READS_WHOLE;
        REQUIRE(mount(NULL));
        CHECK_EQUAL("the torn record leaves", count_true_rows(&ring), 5 + count);
        chip.weakness = WEAK_READS_TORN;
        REQUIRE(mount(NULL));
        CHECK_EQUAL("its numbers stay used", info_of(&ring).next_row, 5 + count);
        log_singly(&ring, 1);
        CHECK_EQUAL("later rows survive", count_true_rows(&ring), 6);
        nor_close(&chip);
    }
}

/* Leaves 5 rows and a torn one in the first sector. The second starts with another row of that number. */
static void void_a_weak_record(void) {
    const reading never_logged = reading_at(999);
    start_ring(&chip, &ring, 1024, 4, NULL);
    log_singly(&ring, 5);
    chip.cut_in = 1;
    chip.tear = TEAR_WEAK;
    CHECK("cut", zarr_ring_append(&ring, &never_logged, sizeof never_logged, NULL) != ZARR_OK);
    nor_power_on(&chip);
    chip.weakness = WEAK_READS_TORN;
    REQUIRE(mount(NULL));
    log_singly(&ring, 1);
    CHECK_EQUAL("its sector", chip.last_program / 1024, 1);
    chip.weakness = WEAK_READS_WHOLE;
}

static void test_a_stuck_sector_does_not_revive_a_voided_record(void) {
    for (int tear = 0; tear < TEAR_COUNT; tear++) {
        void_a_weak_record();
        while (chip.last_program / 1024 < 3) log_singly(&ring, 1);
        chip.sectors[0].fault = FAULT_ERASE_FAILS;
        chip.cut_in = 2;
        chip.tear = (nor_tear)tear;
        CHECK("cut", zarr_ring_erase_ahead(&ring, 1000, NULL) != ZARR_OK && chip.sectors[1].erases == 2);
        nor_power_on(&chip);
        zarr_flash read_only = chip.flash;
        read_only.program = NULL;
        REQUIRE(zarr_ring_mount(&ring, &read_only, &readings, NULL, &last_error));
        CHECK("the later sectors are read", count_true_rows(&ring) >= 40);
        nor_close(&chip);
    }
}

static void test_a_damaged_header_does_not_revive_a_voided_record(void) {
    void_a_weak_record();
    log_singly(&ring, 80);
    chip.bytes[1024 + 9] ^= 1;
    REQUIRE(mount(NULL));
    CHECK_EQUAL("rows", count_true_rows(&ring), 86);
    nor_close(&chip);
}

/* Cuts the power at that program or erase of an append, and mounts again. */
static void cut_append(uint32_t time, uint32_t cut_in, nor_tear tear, nor_weakness weakness) {
    const reading row = reading_at(time);
    chip.cut_in = cut_in;
    chip.tear = tear;
    CHECK("cut", zarr_ring_append(&ring, &row, sizeof row, NULL) != ZARR_OK && chip.is_dead);
    nor_power_on(&chip);
    chip.weakness = weakness;
    REQUIRE(mount(NULL));
}

/* The steps of an append that opens one of up to four sectors. The piece takes three programs after the header's. */
enum { AT_ERASE = 1, AT_HEADER, AT_PIECE, AT_RECORD = AT_PIECE + 3 };

static void test_a_sector_that_looks_empty_still_voids_a_record(void) {
    start_ring(&chip, &ring, 1024, 4, NULL);
    log_singly(&ring, 5);
    cut_append(999, 1, TEAR_WEAK, WEAK_READS_TORN);
    cut_append(5, AT_RECORD, TEAR_WEAK_BLANK, WEAK_READS_TORN);
    CHECK_EQUAL("its place", chip.last_program, 1024 + ring.records_offset);
    /* The voided record reads as whole, and the later one as blank. */
    for (size_t at = 0; at < 1024; at++) chip.states[at] = chip.states[0];
    REQUIRE(mount(NULL));
    CHECK_EQUAL("the next row", info_of(&ring).next_row, 5);
    log_singly(&ring, 2);
    CHECK_EQUAL("rows", count_true_rows(&ring), 7);
    nor_close(&chip);
}

static void test_the_only_header_that_has_the_next_row_is_kept(void) {
    start_ring(&chip, &ring, 1024, 3, NULL);
    while (chip.last_program / 1024 < 1) log_singly(&ring, 1);
    const uint32_t logged = (uint32_t)info_of(&ring).next_row;
    cut_append(logged, 1, TEAR_ANY_BITS, WEAK_READS_TORN);
    cut_append(logged, AT_RECORD, TEAR_WEAK_BLANK, WEAK_READS_WHOLE);
    chip.sectors[0].fault = FAULT_ERASE_FAILS;
    REQUIRE(zarr_ring_erase_ahead(&ring, 1000, &last_error));
    CHECK_EQUAL("the newest complete record is erased", chip.sectors[1].erases, 2);
    chip.weakness = WEAK_READS_TORN;
    REQUIRE(mount(NULL));
    cut_append(logged, AT_HEADER, TEAR_NOTHING, WEAK_READS_TORN);
    CHECK_EQUAL("the next row", info_of(&ring).next_row, logged);
    nor_close(&chip);
}

/* Leaves 5 rows and a torn one in the first of two sectors. All that fixes that row's number is the second sector's
 * header, and its piece is torn too. Both read as whole for now. */
static void tear_a_record_and_the_next_piece(const zarr_ring_options *options) {
    start_ring(&chip, &ring, 1024, 2, options);
    log_singly(&ring, 5);
    cut_append(5, 1, TEAR_WEAK_BLANK, WEAK_READS_WHOLE);
    ring.free_offset = 1024;
    cut_append(6, AT_RECORD - 1, TEAR_WEAK_BLANK, WEAK_READS_WHOLE);
}

static void test_numbers_that_left_a_full_ring_outlast_torn_seals(void) {
    for (uint32_t cut = 0; cut < 2 * TEAR_COUNT; cut++) {
        tear_a_record_and_the_next_piece(&refusing);
        cut_append(6, 1 + cut % 2, (nor_tear)(cut / 2), WEAK_READS_WHOLE);
        REQUIRE(mount(&refusing));
        CHECK_EQUAL("rows that leave", count_true_rows(&ring), 6);
        chip.weakness = WEAK_READS_TORN;
        REQUIRE(mount(NULL));
        cut_append(6, AT_HEADER, TEAR_NOTHING, WEAK_READS_TORN);
        CHECK_EQUAL("the next row", info_of(&ring).next_row, 6);
        nor_close(&chip);
    }
}

static void test_a_ring_refuses_to_rely_on_a_head_that_takes_no_seal(void) {
    uint64_t first = 0;
    size_t count = 0;
    zarr_ring_cursor cursor;
    tear_a_record_and_the_next_piece(NULL);
    chip.sectors[1].fault = FAULT_PROGRAM_FAILS;
    const uint64_t erases = chip.erases;
    CHECK_FAILS("append", log_batch(&ring, 1), ZARR_ERR_IO, "could repeat row numbers");
    REQUIRE(zarr_ring_seek(&cursor, &ring, 0, &last_error));
    CHECK_FAILS("read", zarr_ring_read(&cursor, &(reading){0}, sizeof(reading), &first, &count, &last_error),
                ZARR_ERR_IO, "could repeat row numbers");
    CHECK_EQUAL("erases", chip.erases, erases);
    nor_close(&chip);
}

static void test_a_ring_goes_on_past_a_head_that_takes_no_seal(void) {
    start_ring(&chip, &ring, 1024, 4, &refusing);
    while (chip.last_program / 1024 < 2) log_singly(&ring, 1);
    const uint32_t logged = (uint32_t)info_of(&ring).next_row;
    ring.free_offset = 1024;
    cut_append(logged, AT_RECORD, TEAR_NOTHING, WEAK_READS_WHOLE);
    chip.sectors[3].fault = FAULT_PROGRAM_FAILS;
    REQUIRE(mount(&refusing));
    CHECK_EQUAL("the last settled sector's row is held back", count_true_rows(&ring), logged - 1);
    CHECK_OK("acknowledge", zarr_ring_acknowledge(&ring, logged - 1, &last_error));
    log_singly(&ring, 1);
    CHECK_EQUAL("rows", count_true_rows(&ring), logged + 1 - info_of(&ring).first_row);
    nor_close(&chip);
}

static void test_a_sector_after_a_head_that_takes_no_seal_is_not_erased(void) {
    start_ring(&chip, &ring, 1024, 4, NULL);
    log_singly(&ring, 5);
    ring.free_offset = 1024;
    cut_append(5, AT_RECORD, TEAR_NOTHING, WEAK_READS_TORN);
    chip.sectors[1].fault = FAULT_PROGRAM_FAILS;
    const uint32_t refused_seals = (1024 - ring.records_offset) / chip.flash.program_size;
    cut_append(5, refused_seals + AT_RECORD, TEAR_WEAK_BLANK, WEAK_READS_TORN);
    CHECK_EQUAL("the torn record's place", chip.last_program, 2 * 1024 + ring.records_offset);
    log_singly(&ring, 1);
    CHECK_EQUAL("the erases of its sector", chip.sectors[2].erases, 1);
    CHECK_EQUAL("rows", count_true_rows(&ring), 6);
    nor_close(&chip);
}

static zarr_status program_and_fail_after_a_piece(void *context, uint32_t address, const void *data, size_t size) {
    const zarr_status status = chip.flash.program(context, address, data, size);
    return address + size == 2 * 1024 + ring.records_offset ? ZARR_ERR_IO : status;
}

static void test_no_row_goes_before_a_sector_that_was_opened(void) {
    start_ring(&chip, &ring, 1024, 4, NULL);
    log_singly(&ring, 5);
    cut_append(5, 1, TEAR_ANY_BITS, WEAK_READS_TORN);
    chip.sectors[1].fault = chip.sectors[3].fault = FAULT_ERASE_FAILS;
    ring.flash.program = program_and_fail_after_a_piece;
    CHECK_FAILS("append", log_batch(&ring, 1), ZARR_ERR_IO, "fails");
    spoil_all(FAULT_NONE);
    ring.flash.program = chip.flash.program;
    log_singly(&ring, 3);
    REQUIRE(mount(NULL));
    CHECK_EQUAL("rows", count_true_rows(&ring), 8);
    nor_close(&chip);
}

/* Some of these declarations end with a piece so short that it shares a program with the header. */
static void test_an_opened_sector_is_known_whatever_its_piece(void) {
    for (int digits = 1; digits <= 16; digits++) {
        char attributes[32];
        zarr_dataset_desc desc = readings;
        snprintf(attributes, sizeof attributes, "{\"a\":\"%0*d\"}", digits, 7);
        desc.attributes = attributes;
        nor_open(&chip, 512, 64, 1, 0);
        REQUIRE(zarr_ring_format(&ring, &chip.flash, &desc, 1, NULL, &last_error));
        for (uint32_t sectors = 0; sectors < 16; sectors++) {
            log_singly(&ring, 1);
            ring.free_offset = 512;
            log_singly(&ring, 1);
            const uint32_t sector = chip.last_program / 512;
            /* As if that record had been torn, and read as blank. */
            memset(&chip.bytes[chip.last_program], 0xff, 512 - chip.last_program % 512);
            REQUIRE(zarr_ring_mount(&ring, &chip.flash, &desc, NULL, &last_error));
            CHECK_EQUAL("the head", ring.head.sequence % 64, sector);
            log_singly(&ring, 1);
        }
        nor_close(&chip);
    }
}

static void test_a_run_of_cuts_does_not_use_up_the_ring(void) {
    for (uint32_t i = 0; i < AT_RECORD * TEAR_COUNT; i++) {
        start_ring(&chip, &ring, 1024, 4, NULL);
        log_singly(&ring, 5);
        cut_append(5, 1, TEAR_ANY_BITS, WEAK_READS_TORN);
        const uint32_t cut_in = AT_ERASE + i % AT_RECORD;
        const nor_tear tear = (nor_tear)(i / AT_RECORD);
        for (int cuts = 0; cuts < 20 && info_of(&ring).next_row == 5; cuts++)
            cut_append(5, ring.free_offset < 1024 ? 1 : cut_in, tear, WEAK_READS_TORN);
        CHECK("three sectors at most were opened", chip.sectors[3].erases == 0 && chip.sectors[0].erases == 1);
        CHECK("the rows stay", count_true_rows(&ring) >= 5);
        nor_close(&chip);
    }
}

static void test_a_sector_with_a_torn_piece_takes_no_rows(void) {
    zarr_ring *dump;
    start_ring(&chip, &ring, 1024, 2, NULL);
    log_singly(&ring, 5);
    cut_append(5, 1, TEAR_ANY_BITS, WEAK_READS_TORN);
    cut_append(5, AT_PIECE, TEAR_ANY_BITS, WEAK_READS_TORN);
    log_singly(&ring, 1);
    memset(chip.bytes, 0xff, 1024);
    REQUIRE(zarr_ring_open_dump(&dump, chip.bytes, nor_size(&chip), NULL, &last_error));
    CHECK_EQUAL("the second sector explains itself", info_of(dump).next_row, 6);
    zarr_ring_close(dump);
    nor_close(&chip);
}

static void test_a_lost_sector_that_voided_nothing_costs_only_its_rows(void) {
    uint64_t lost = 0;
    start_ring(&chip, &ring, 512, 6, NULL);
    while (chip.last_program / 512 < 4) {
        log_singly(&ring, 1);
        lost += chip.last_program / 512 == 2;
    }
    memset(&chip.bytes[1024], 0, 512);
    REQUIRE(mount(NULL));
    CHECK_EQUAL("rows", count_true_rows(&ring), info_of(&ring).next_row - lost);
    nor_close(&chip);
}

static void test_a_reset_before_each_row_costs_no_wear(void) {
    start_ring(&chip, &ring, 4096, 4, NULL);
    for (int i = 0; i < 600; i++) {
        REQUIRE(mount(NULL));
        log_singly(&ring, 1);
    }
    CHECK_EQUAL("sectors", chip.erases, 3);
    nor_close(&chip);
}

static void test_an_append_of_many_sectors(void) {
    for (int compresses = 0; compresses < 2; compresses++) {
        start_ring(&chip, &ring, 1024, 64, compresses ? &compressing : NULL);
        for (int i = 0; i < 3; i++) CHECK_OK("append", log_batch(&ring, 1000));
        CHECK_EQUAL("rows", count_true_rows(&ring), 3000);
        CHECK("it fills the sectors, of which the rows alone are 44", chip.erases <= (compresses ? 46 : 55));
        nor_close(&chip);
    }
}

static void test_numbers_pass_32_bits(void) {
    const uint64_t first = (UINT64_C(1) << 32) - 30;
    start_ring(&chip, &ring, 512, 4, NULL);
    ring.next_row = first; /* As if 136 years had passed. */
    ring.free_offset = 512;
    log_singly(&ring, 40);
    REQUIRE(log_batch(&ring, 5));
    REQUIRE(zarr_ring_acknowledge(&ring, first + 35, &last_error));
    REQUIRE(mount(NULL));
    CHECK("next", info_of(&ring).next_row == first + 45 && info_of(&ring).acknowledged == first + 35);
    CHECK_EQUAL("rows", count_true_rows(&ring), 45);
    nor_close(&chip);
}

void run_log_tests(void) {
    RUN(test_a_part_that_cannot_hold_a_ring_is_refused);
    RUN(test_a_part_that_erases_to_zero);
    RUN(test_a_driver_that_stops_programming_wipes_little);
    RUN(test_bad_sectors_are_skipped);
    RUN(test_another_geometry_is_refused_and_can_be_formatted);
    RUN(test_another_declaration_is_refused_but_another_struct_is_not);
    RUN(test_wrong_arguments_change_nothing);
    RUN(test_a_single_long_row_needs_work_memory_too);
    RUN(test_a_ring_that_is_rebooted_exactly_full);
    RUN(test_a_number_that_left_is_not_used_again);
    RUN(test_a_stuck_sector_does_not_revive_a_voided_record);
    RUN(test_a_damaged_header_does_not_revive_a_voided_record);
    RUN(test_a_sector_that_looks_empty_still_voids_a_record);
    RUN(test_the_only_header_that_has_the_next_row_is_kept);
    RUN(test_numbers_that_left_a_full_ring_outlast_torn_seals);
    RUN(test_a_ring_refuses_to_rely_on_a_head_that_takes_no_seal);
    RUN(test_a_ring_goes_on_past_a_head_that_takes_no_seal);
    RUN(test_a_sector_after_a_head_that_takes_no_seal_is_not_erased);
    RUN(test_no_row_goes_before_a_sector_that_was_opened);
    RUN(test_an_opened_sector_is_known_whatever_its_piece);
    RUN(test_a_run_of_cuts_does_not_use_up_the_ring);
    RUN(test_a_sector_with_a_torn_piece_takes_no_rows);
    RUN(test_a_lost_sector_that_voided_nothing_costs_only_its_rows);
    RUN(test_a_reset_before_each_row_costs_no_wear);
    RUN(test_an_append_of_many_sectors);
    RUN(test_numbers_pass_32_bits);
}
