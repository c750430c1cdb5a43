/* Cuts the power under a ring, and holds what it then reads against a plain model.
 *
 *     cuts every         at every program and erase of a workload, in every way, and again at each of the recovery's
 *     cuts soak COUNT    that many seeded cuts for each program unit, with failing sectors and programs too
 *     cuts stuck COUNT   that many devices with up to 60 cuts each, beside sectors that cannot be erased
 *     cuts seeds SEED... those of these devices alone
 *     cuts weak COUNT    that many of the smallest rings, in which most cuts leave a write that comes and goes */
#define CHECK_IMPLEMENTATION
#include "check.h"
#include "nor.h"
#include "readings.h"

enum { MAX_ROWS = 6000, MAX_BATCH = 40, IDENTITY = 7 };
static const uint32_t units[] = {1, 8, 32};

/* Each attempt to log a row gets a time of its own, so no row can pass for another. */
typedef struct attempt {
    uint32_t number, batch_first, batch_count;
} attempt;

typedef struct numbered {
    uint32_t time; /* 0 until it is acknowledged, or has been sent. It must then never change. */
    bool is_acknowledged;
    uint32_t sector, erases, epoch; /* Where it was written, and when. */
} numbered;

typedef struct model {
    uint64_t random;
    zarr_ring_options options;
    uint32_t next_time, end, received, sent, faults;
    attempt attempts[MAX_ROWS];
    numbered rows[MAX_ROWS];
} model;

typedef struct device {
    nor chip;
    zarr_ring ring;
    model truth;
} device;

static uint8_t work[8192];
static uint64_t cuts_made, rows_judged;

static void expect(device *one, bool holds, const char *what) {
    if (holds || one->chip.is_dead) return;
    if (one->truth.faults++ == 0) CHECK(what, holds);
}

static uint32_t below(device *one, uint32_t limit) {
    return next_random(&one->truth.random) % limit;
}

static zarr_ring_info info_of(const zarr_ring *ring) {
    zarr_ring_info info;
    zarr_ring_get_info(ring, &info);
    return info;
}

static void fix(device *one, uint64_t number, uint32_t time) {
    numbered *row = &one->truth.rows[number];
    expect(one, row->time == 0 || row->time == time, "a number is not used again");
    row->time = time;
    if (number >= one->truth.end) one->truth.end = (uint32_t)number + 1;
}

static void log_rows(device *one, uint32_t count) {
    model *truth = &one->truth;
    const zarr_ring_info before = info_of(&one->ring);
    const uint64_t erases = one->chip.erases, failures = one->chip.failures;
    const uint32_t time = truth->next_time;
    reading rows[MAX_BATCH];
    if (count > before.batch_rows) count = before.batch_rows;
    for (uint32_t i = 0; i < count; i++) {
        rows[i] = reading_at(truth->next_time);
        truth->attempts[truth->next_time++] = (attempt){(uint32_t)before.next_row + i, time, count};
    }
    const zarr_status status = zarr_ring_append(&one->ring, rows, count * sizeof *rows, NULL);
    const bool is_healthy = one->chip.failures == failures && one->chip.failures == 0;
    expect(one, one->chip.failures > failures || one->chip.erases - erases <= 1, "an append erases once at most");
    expect(one, status == ZARR_OK || !is_healthy || (status == ZARR_ERR_NO_SPACE && truth->options.refuse_when_full),
           "a healthy ring logs");
    if (status != ZARR_OK) return;
    const uint32_t sector = one->chip.last_program / one->chip.flash.sector_size;
    for (uint32_t i = 0; i < count; i++) {
        fix(one, before.next_row + i, time + i);
        truth->rows[before.next_row + i] =
            (numbered){time + i, true, sector, one->chip.sectors[sector].erases, one->chip.sectors[sector].epoch};
    }
}

static bool is_true_row(device *one, const reading *row, uint64_t number) {
    const model *truth = &one->truth;
    const bool was_tried = row->time > 0 && row->time < truth->next_time && is_reading_at(row, row->time);
    const bool is_true = was_tried && truth->attempts[row->time].number == number &&
                         (truth->rows[number].time == 0 || truth->rows[number].time == row->time);
    expect(one, is_true, "no wrong row is read");
    rows_judged++;
    return is_true;
}

/* As a link would: what a cursor gives has left the device. Returns the row at which the cursor stopped. */
static uint32_t send_rows(device *one) {
    zarr_ring_cursor cursor;
    reading rows[MAX_BATCH];
    uint64_t first = 0;
    size_t count = 1;
    expect(one, zarr_ring_seek(&cursor, &one->ring, one->truth.received, NULL) == ZARR_OK, "a sent row stays logged");
    while (count > 0 && cursor.ring != NULL &&
           zarr_ring_read(&cursor, rows, sizeof rows, &first, &count, NULL) == ZARR_OK) {
        for (size_t i = 0; i < count; i++)
            if (is_true_row(one, &rows[i], first + i)) fix(one, first + i, rows[i].time);
        if (count > 0) one->truth.sent = (uint32_t)(first + count);
    }
    return (uint32_t)first;
}

static void acknowledge(device *one) {
    if (one->truth.sent > one->truth.received) one->truth.received = one->truth.sent;
    zarr_ring_acknowledge(&one->ring, one->truth.received, NULL);
}

static void take_step(device *one) {
    const uint32_t choice = below(one, 20);
    if (choice < 11) log_rows(one, 1);
    else if (choice < 15) log_rows(one, 2 + below(one, choice == 14 ? MAX_BATCH - 1 : 5));
    else if (choice < 17) send_rows(one);
    else if (choice < 19) acknowledge(one);
    else zarr_ring_erase_ahead(&one->ring, 1 + below(one, 8), NULL);
}

/* An acknowledged row may go only with the erase of its sector, oldest first; and in a ring that refuses when full,
 * only once it was received. */
static void judge_missing(device *one, const bool *is_present) {
    const model *truth = &one->truth;
    uint32_t oldest_kept = UINT32_MAX;
    for (uint32_t number = 0; number < truth->end; number++) {
        const numbered *row = &truth->rows[number];
        if (!row->is_acknowledged) continue;
        const bool was_erased = one->chip.sectors[row->sector].erases != row->erases;
        if (!was_erased && row->epoch < oldest_kept) oldest_kept = row->epoch;
        if (is_present[number]) continue;
        expect(one, was_erased && row->epoch <= oldest_kept, "no acknowledged row is lost");
        expect(one, !truth->options.refuse_when_full || number < truth->received,
               "no row is dropped before it is received");
    }
}

/* A ring that has never logged a row may be lost to torn writes, and is formatted again. */
static bool is_still_empty(const device *one, zarr_status status) {
    return status == ZARR_ERR_NOT_FOUND && one->truth.end == 0;
}

/* Reads as from a dump, which changes nothing. */
static void judge(device *one) {
    static bool is_present[MAX_ROWS];
    zarr_flash flash = one->chip.flash;
    zarr_ring ring;
    zarr_ring_cursor cursor;
    reading rows[MAX_BATCH];
    uint64_t first = 0;
    size_t count = 1;
    flash.program = NULL;
    memset(is_present, 0, one->truth.next_time);
    const zarr_status status = zarr_ring_mount(&ring, &flash, &readings, &one->truth.options, NULL);
    expect(one, status == ZARR_OK || is_still_empty(one, status), "it mounts");
    if (zarr_ring_seek(&cursor, &ring, 0, NULL) != ZARR_OK) return;
    const uint64_t end = info_of(&ring).next_row;
    expect(one, end >= one->truth.end && end < one->truth.next_time, "numbers go on behind the last fixed one");
    expect(one, info_of(&ring).acknowledged <= one->truth.received, "no more is acknowledged than was received");
    while (count > 0 && one->truth.faults == 0) {
        expect(one, zarr_ring_read(&cursor, rows, sizeof rows, &first, &count, NULL) == ZARR_OK, "it reads");
        for (size_t i = 0; i < count; i++) {
            if (!(is_present[first + i] = is_true_row(one, &rows[i], first + i))) continue;
            const attempt *tried = &one->truth.attempts[rows[i].time];
            expect(one, first + i + tried->batch_first + tried->batch_count - rows[i].time <= end,
                   "a batch lands whole");
        }
    }
    judge_missing(one, is_present);
    expect(one, one->chip.violations == 0, "no unit is programmed twice");
}

static void boot(device *one, nor_weakness weakness) {
    cuts_made += one->chip.is_dead;
    nor_power_on(&one->chip);
    one->chip.weakness = weakness;
    judge(one);
    zarr_status status = zarr_ring_mount(&one->ring, &one->chip.flash, &readings, &one->truth.options, NULL);
    if (is_still_empty(one, status))
        status = zarr_ring_format(&one->ring, &one->chip.flash, &readings, IDENTITY, &one->truth.options, NULL);
    expect(one, status == ZARR_OK || (one->truth.end == 0 && one->chip.failures > 0), "it mounts");
}

static void run(device *one, uint32_t steps, uint32_t cut_in, nor_tear tear) {
    one->chip.cut_in = cut_in;
    one->chip.tear = tear;
    while (steps-- > 0 && !one->chip.is_dead && one->truth.faults == 0) take_step(one);
}

static void start(device *one, uint64_t seed, bool refuses, bool compresses) {
    memset(&one->truth, 0, sizeof one->truth);
    one->truth.random = one->chip.random = seed;
    one->truth.next_time = 1;
    one->truth.options = (zarr_ring_options){refuses, compresses ? work : NULL, sizeof work};
    REQUIRE(zarr_ring_format(&one->ring, &one->chip.flash, &readings, IDENTITY, &one->truth.options, &last_error));
}

/* Only what has been used is copied. The ring is mounted anew. */
static void copy_device(device *to, const device *from) {
    const size_t used = to->truth.next_time > from->truth.next_time ? to->truth.next_time : from->truth.next_time;
    nor_copy(&to->chip, &from->chip);
    memcpy(&to->truth, &from->truth, offsetof(model, attempts) + used * sizeof(attempt));
    memcpy(to->truth.rows, from->truth.rows, used * sizeof(numbered));
}

/* Returns false once the recovery ends before that cut. */
static bool cut_recovery(device *second, const device *first, uint32_t cut_in, uint32_t variant) {
    copy_device(second, first);
    boot(second, variant % 2 ? WEAK_READS_WHOLE : WEAK_READS_TORN);
    second->chip.cut_in = cut_in;
    second->chip.tear = (nor_tear)(variant / 4 % TEAR_COUNT);
    if (variant / 2 % 2) send_rows(second);
    for (uint32_t count = 1; count <= 2 && !second->chip.is_dead; count++) log_rows(second, count);
    const bool was_cut = second->chip.is_dead;
    for (uint32_t round = 0; round < 2; round++) {
        boot(second, (variant + round) % 2 ? WEAK_READS_TORN : WEAK_READS_WHOLE);
        if (round == 0) run(second, 4, 0, TEAR_NOTHING);
    }
    return was_cut && second->truth.faults == 0;
}

static void test_a_cut_at_every_operation(void) {
    static device first, second;
    uint32_t variant = 0;
    for (size_t i = 0; i < 2 * COUNT(units); i++) {
        nor_open(&second.chip, 512, 4, units[i / 2], 64);
        for (uint32_t cut = 0, was_cut = true; was_cut && second.truth.faults == 0; cut++) {
            nor_open(&first.chip, 512, 4, units[i / 2], 64);
            start(&first, i, i % 2, i % 2);
            run(&first, 90, 1 + cut / TEAR_COUNT, (nor_tear)(cut % TEAR_COUNT));
            was_cut = first.chip.is_dead;
            if (!was_cut) CHECK("the workload wraps", info_of(&first.ring).first_row > 0);
            for (uint32_t cut_in = 1; cut_recovery(&second, &first, cut_in, variant += 7); cut_in++) continue;
            nor_close(&first.chip);
        }
        nor_close(&second.chip);
    }
    CHECK_EQUAL("faults", second.truth.faults, 0);
}

/* Every cut in a format leaves the old ring with its numbers, no ring, or the new one. */
static void test_a_cut_in_a_format(void) {
    static device one;
    for (uint32_t cut = 0, was_cut = true; was_cut || cut % (4 * TEAR_COUNT) != 0; cut++) {
        nor_open(&one.chip, 256, 8, 8, 0);
        start(&one, cut % 4, false, false);
        run(&one, 30 + 13 * (cut % 4), 0, TEAR_NOTHING);
        one.chip.cut_in = 1 + cut / 4 / TEAR_COUNT;
        one.chip.tear = (nor_tear)(cut / 4 % TEAR_COUNT);
        zarr_ring_format(&one.ring, &one.chip.flash, &readings, IDENTITY + 1, NULL, NULL);
        cuts_made += was_cut = one.chip.is_dead;
        nor_power_on(&one.chip);
        const zarr_status status = zarr_ring_mount(&one.ring, &one.chip.flash, &readings, NULL, NULL);
        const zarr_ring_info info = info_of(&one.ring);
        if (status != ZARR_OK) CHECK_EQUAL("no ring", status, ZARR_ERR_NOT_FOUND);
        else CHECK_EQUAL("its next row", info.next_row, info.identity == IDENTITY ? one.truth.end : 0);
        start(&one, 1, false, false);
        run(&one, 20, 0, TEAR_NOTHING);
        boot(&one, WEAK_READS_WHOLE);
        nor_close(&one.chip);
    }
}

static uint64_t soak_cuts, device_count;
static char **chosen_seeds;

static void soak_one_device(uint64_t seed, uint32_t unit) {
    static device one;
    static const uint32_t sector_sizes[] = {512, 512, 768, 1024};
    uint64_t choices = seed;
    const uint32_t choice = next_random(&choices), count = 2 + choice / 4 % 5;
    nor_open(&one.chip, count > 4 && unit < 32 && choice % 4 == 0 ? 256 : sector_sizes[choice % 4], count, unit,
             choice / 32 % 2 ? 64 : 0);
    if ((one.chip.flash.erases_to_zero = choice / 64 % 4 == 0)) memset(one.chip.bytes, 0, nor_size(&one.chip));
    start(&one, choices, choice / 256 % 2, choice / 512 % 2);
    if (choice / 1024 % 4 == 0) one.chip.glitch_odds = 40;
    for (uint32_t round = 0; round < 40 && one.truth.next_time < MAX_ROWS / 2 && one.truth.faults == 0; round++) {
        if (round == 10 && count > 3 && choice / 4096 % 4 == 0)
            one.chip.sectors[below(&one, count)].fault = (nor_fault)(1 + below(&one, FAULT_READ_FAILS - 1));
        run(&one, 30, 1 + below(&one, below(&one, 2) ? 4 : 30), (nor_tear)below(&one, TEAR_COUNT));
        boot(&one, (nor_weakness)below(&one, WEAK_COUNT));
    }
    if (one.truth.faults > 0) printf("seed %llu, unit %u\n", (unsigned long long)seed, (unsigned)unit);
    CHECK_EQUAL("faults", one.truth.faults, 0);
    nor_close(&one.chip);
}

/* A sector that cannot be erased outlives the next, whose header may have voided a torn record in it. To meet that
 * often, half of the cuts leave weak bits, and other sectors are stuck after each. */
static void cut_beside_stuck_sectors(uint32_t seed) {
    static device one;
    const uint32_t count = 5 + seed % 4;
    nor_open(&one.chip, 512, count, units[seed % COUNT(units)], 0);
    start(&one, seed, seed / 4 % 4 == 0, seed / 16 % 2);
    if (seed / 32 % 2) one.chip.glitch_odds = 40;
    for (uint32_t round = 0; round < 60 && one.truth.next_time < MAX_ROWS / 2 && one.truth.faults == 0; round++) {
        for (uint32_t i = 0; i < count; i++)
            one.chip.sectors[i].fault = below(&one, 4) == 0 ? FAULT_ERASE_FAILS : FAULT_NONE;
        const uint32_t tear = below(&one, 2) ? TEAR_WEAK + below(&one, 2) : below(&one, TEAR_COUNT);
        run(&one, 30, 1 + below(&one, below(&one, 2) ? 4 : 12), (nor_tear)tear);
        boot(&one, (nor_weakness)below(&one, WEAK_COUNT));
    }
    if (one.truth.faults > 0) printf("seed %u\n", (unsigned)seed);
    CHECK_EQUAL("faults", one.truth.faults, 0);
    nor_close(&one.chip);
}

static void test_cuts_beside_stuck_sectors(void) {
    for (uint32_t seed = 0; seed < device_count; seed++) cut_beside_stuck_sectors(seed);
}

/* Packets also tell of rows that cannot be read, and the receiver then passes over their numbers. */
static void send_rows_and_gaps(device *one) {
    const uint32_t end = send_rows(one);
    if (one->chip.is_dead) return;
    if (end > one->truth.sent) one->truth.sent = end;
    if (end > one->truth.end) one->truth.end = end;
}

/* A ring that refuses when full may have to free several sectors. */
static bool logs_again(device *one) {
    const uint64_t end = info_of(&one->ring).next_row;
    for (uint32_t tries = 0; tries < one->chip.flash.sector_count && info_of(&one->ring).next_row == end; tries++) {
        send_rows_and_gaps(one);
        acknowledge(one);
        log_rows(one, 1);
    }
    return info_of(&one->ring).next_row > end;
}

/* Long runs of writes that may read as blank, with few sectors to turn to. Some of those refuse to erase or program. */
static void cut_with_weak_writes(uint32_t seed) {
    static device one;
    static const nor_fault faults[] = {FAULT_NONE, FAULT_ERASE_FAILS, FAULT_PROGRAM_FAILS};
    const uint32_t count = 2 + seed % 4, unit = units[seed % COUNT(units)], fault_kinds = 1 + seed / 12 % COUNT(faults);
    nor_open(&one.chip, 512, count, unit, 0);
    start(&one, seed, seed / 36 % 2, false);
    for (uint32_t round = 0; round < 100 && one.truth.next_time < MAX_ROWS / 2 && one.truth.faults == 0; round++) {
        for (uint32_t i = 0; i < count; i++)
            one.chip.sectors[i].fault = below(&one, 3) == 0 ? faults[below(&one, fault_kinds)] : FAULT_NONE;
        one.chip.tear = below(&one, 8) > 0 ? TEAR_WEAK_BLANK : (nor_tear)below(&one, TEAR_COUNT);
        one.chip.cut_in = 1 + below(&one, below(&one, 2) ? 1 : 6);
        if (below(&one, 2)) send_rows_and_gaps(&one);
        run(&one, 10, one.chip.cut_in, one.chip.tear);
        for (uint32_t i = 0; i < count; i++) one.chip.sectors[i].fault = FAULT_NONE;
        boot(&one, below(&one, 2) ? WEAK_READS_WHOLE : (nor_weakness)below(&one, WEAK_COUNT));
    }
    /* It may refuse only if the head has no room left for a seal's two writes. */
    const uint32_t records = one.ring.head.sequence % count * 512 + one.ring.records_offset;
    const bool may_refuse = nor_erased_units(&one.chip, records) < 2;
    if (one.truth.faults == 0) expect(&one, logs_again(&one) || may_refuse, "it logs once the cuts are over");
    if (one.truth.faults > 0) printf("seed %u\n", (unsigned)seed);
    CHECK_EQUAL("faults", one.truth.faults, 0);
    nor_close(&one.chip);
}

static void test_runs_of_weak_writes(void) {
    for (uint32_t seed = 0; seed < device_count; seed++) cut_with_weak_writes(seed);
}

static void test_chosen_devices(void) {
    for (char **seed = chosen_seeds; *seed != NULL; seed++)
        cut_beside_stuck_sectors((uint32_t)strtoul(*seed, NULL, 10));
}

static void test_seeded_cuts(void) {
    uint64_t seed = 0;
    for (size_t i = 0; i < COUNT(units); i++)
        for (const uint64_t end = cuts_made + soak_cuts; cuts_made < end;) soak_one_device(++seed, units[i]);
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "soak") == 0) {
        soak_cuts = strtoull(argv[2], NULL, 10);
        RUN(test_seeded_cuts);
    } else if (argc == 3 && strcmp(argv[1], "stuck") == 0) {
        device_count = strtoull(argv[2], NULL, 10);
        RUN(test_cuts_beside_stuck_sectors);
    } else if (argc == 3 && strcmp(argv[1], "weak") == 0) {
        device_count = strtoull(argv[2], NULL, 10);
        RUN(test_runs_of_weak_writes);
    } else if (argc >= 3 && strcmp(argv[1], "seeds") == 0) {
        chosen_seeds = argv + 2;
        RUN(test_chosen_devices);
    } else {
        RUN(test_a_cut_at_every_operation);
        RUN(test_a_cut_in_a_format);
    }
    printf("%llu cuts, %llu rows judged\n", (unsigned long long)cuts_made, (unsigned long long)rows_judged);
    return finish_tests();
}
