/* Damaged dumps and packets. The first byte picks the kind of input:
 *
 *   - Damage, as a list of places and bytes, to a dump or to packets that the library made. What is read must be true,
 *     and each row that is missing must be in a gap or beyond what the receiver says that it has.
 *   - Any bytes as a dump, or as packets, with their checks made right, so that they reach what lies behind those. */
#define ZARR_RING_IMPLEMENTATION
#include "harness.h"
#include "zarr_ring.h"

enum { DAMAGED_DUMP, DAMAGED_PACKETS, FORGED_DUMP, FORGED_PACKETS, KINDS };
enum { SECTOR = 512, SECTORS = 4, ROWS = 300 };

typedef struct row {
    uint32_t number;
    uint32_t square;
} row;
static const zarr_variable variables[] = {
    {ZARR_MEMBER(row, number), .dtype = ZARR_UINT32},
    {ZARR_MEMBER(row, square), .dtype = ZARR_UINT32, .missing = "7", .units = "m"}};
static const zarr_dataset_desc declaration = {.variables = variables, .variable_count = 2, .row_size = sizeof(row)};

static uint8_t good_dump[SECTOR * SECTORS], good_packets[8192];
static size_t packets_size;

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

static void make_good_inputs(void) {
    static uint8_t work[32768 + 8192];
    const zarr_flash flash = {good_dump, read_flash, program_flash, erase_flash, SECTOR, SECTORS, 1, 0, false};
    zarr_ring ring;
    zarr_ring_cursor cursor;
    row rows[40];
    EXPECT_OK(
        zarr_ring_format(&ring, &flash, &declaration, 1, &(zarr_ring_options){false, work, sizeof work}, &last_error));
    for (uint32_t next = 0, step = 0, count; next < ROWS; next += count, step++) {
        count = step % 12 == 11 ? 40 : step % 12 == 5 ? 3 : 1;
        for (uint32_t i = 0; i < count; i++) rows[i] = (row){next + i, (next + i) / 16 * ((next + i) / 16)};
        EXPECT_OK(zarr_ring_append(&ring, rows, count * sizeof *rows, &last_error));
    }
    EXPECT_OK(zarr_ring_seek(&cursor, &ring, 0, &last_error));
    for (size_t size = 1; size > 0; packets_size += size)
        EXPECT_OK(zarr_ring_next_packet(&cursor, good_packets + packets_size, 70, &size, &last_error));
}

void make_seeds(void) {
    if (packets_size == 0) make_good_inputs();
    add_seed(&(uint8_t){DAMAGED_DUMP}, 1, sample_bytes(), 12);
    add_seed(&(uint8_t){DAMAGED_PACKETS}, 1, sample_bytes(), 12);
    add_seed(&(uint8_t){FORGED_DUMP}, 1, good_dump, sizeof good_dump);
    add_seed(&(uint8_t){64 + DAMAGED_DUMP}, 1, sample_bytes(), 12);
    add_seed(&(uint8_t){64 + FORGED_DUMP}, 1, good_dump, sizeof good_dump);
    add_seed(&(uint8_t){FORGED_PACKETS}, 1, good_packets, packets_size);
}

/* Each four bytes are a place, a length, and what is written there. */
static void damage(uint8_t *bytes, size_t size, const uint8_t *list, size_t list_size) {
    for (size_t at = 0; at + 4 <= list_size && at < 64; at += 4) {
        const size_t place = load32(list + at) % 65536 % size, length = list[at + 2] < 200 ? 1U : list[at + 2] - 199U;
        memset(bytes + place, list[at + 3], length * length < size - place ? length * length : size - place);
    }
}

static void forge_headers_and_records(uint8_t *dump, size_t size) {
    for (uint8_t *sector = dump; sector + SECTOR <= dump + size; sector += SECTOR) {
        const size_t piece = (size_t)zarri_ring_load(sector + 50, 2) % 256;
        zarri_ring_store(sector + 44, 4, zarri_ring_crc(0, sector + 56, piece));
        zarri_ring_store(sector + 56 + piece, 4, zarri_ring_crc(0, sector + 56, piece));
        zarri_ring_store(sector + 52, 4, zarri_ring_crc(0, sector, 52));
        for (size_t at = 60 + piece, length; at + 16 <= SECTOR; at += length) {
            uint8_t place[16];
            length = sector[at] % 2 == 0 ? 4 + sizeof(row) : 16 + (size_t)zarri_ring_load(sector + at + 1, 3);
            if (sector[at] % 2 == 0 || at + length > SECTOR) continue;
            memcpy(place, sector + 24, 8);
            memcpy(place + 8, sector + 4, 4);
            zarri_ring_store(place + 12, 4, at);
            const uint32_t check = zarri_ring_crc(zarri_ring_crc(0, place, 16), sector + at, 12);
            zarri_ring_store(sector + at + 12, 4, zarri_ring_crc(check, sector + at + 16, length - 16));
        }
    }
}

/* All get the tag of the first, or of its body if that is a whole declaration. */
static void forge_packets(uint8_t *bytes, size_t size) {
    uint32_t tag = 0;
    for (size_t at = 0, length; at + 28 <= size; at += length) {
        length = (size_t)zarri_ring_load(bytes + at + 2, 2);
        if (length < 19 || length > size - at) return;
        const bool is_whole = length > 28 && zarri_ring_load(bytes + 18, 3) == length - 28;
        if (at == 0) tag = is_whole ? zarri_ring_crc(0, bytes + 24, length - 28) : load32(bytes + 5);
        zarri_ring_wrap(bytes + at, length - 4, bytes[at + 1] % 16, tag, zarri_ring_load(bytes + at + 9, 6));
    }
}

static void count_gap(void *lost, const zarr_ring_gap *gap) {
    *(uint64_t *)lost += gap->count;
}

/* Returns how many rows there are. They must be true, and in order. */
static uint64_t check_rows(zarr_store *store) {
    row rows[ROWS + 40];
    zarr_dataset *dataset;
    EXPECT_OK(zarr_dataset_open(&dataset, store, "", &declaration, &last_error));
    const uint64_t count = zarr_dataset_length(dataset);
    EXPECT_OK(zarr_dataset_read(dataset, 0, count, rows, sizeof rows, NULL, &last_error));
    for (size_t i = 0; i < count; i++)
        EXPECT(rows[i].square == rows[i].number / 16 * (rows[i].number / 16) &&
               (i == 0 || rows[i].number > rows[i - 1].number));
    zarr_dataset_close(dataset);
    return count;
}

static void read_first_values(zarr_store *store) {
    static uint8_t values[MAX_BYTES];
    zarr_dataset *dataset;
    if (!succeeded(zarr_dataset_open(&dataset, store, "", NULL, &last_error))) return;
    succeeded(
        zarr_read_rows(zarr_dataset_variable(dataset, 0, NULL, NULL), 0, 1, values, sizeof values, NULL, &last_error));
    zarr_dataset_close(dataset);
}

/* Far quicker than a store. */
static void use_cursors(const uint8_t *bytes, size_t size, bool is_true) {
    static row rows[ZARR_RING_MAX_SECTOR / sizeof(row)];
    zarr_ring *ring;
    zarr_ring_cursor cursor;
    uint64_t first = 0;
    size_t count = 1;
    if (!succeeded(zarr_ring_open_dump(&ring, bytes, size, NULL, &last_error)) || ring == NULL) return;
    EXPECT_OK(zarr_ring_seek(&cursor, ring, 0, &last_error));
    while (count > 0 && succeeded(zarr_ring_read(&cursor, rows, sizeof rows, &first, &count, &last_error)))
        for (size_t i = 0; is_true && i < count; i++)
            EXPECT(rows[i].number == first + i && rows[i].square == rows[i].number / 16 * (rows[i].number / 16));
    EXPECT(count == 0 && (!is_true || last_error.status == ZARR_OK));
    EXPECT_OK(zarr_ring_seek(&cursor, ring, 0, &last_error));
    do EXPECT_OK(zarr_ring_next_packet(&cursor, rows, 40, &count, &last_error));
    while (count > 0);
    zarr_ring_close(ring);
}

static void use_dump(const uint8_t *bytes, size_t size, zarr_store *target, bool is_true) {
    zarr_ring *ring;
    zarr_store *view;
    zarr_ring_info info;
    zarr_receiver_info drained;
    uint64_t lost = 0;
    if (!succeeded(zarr_ring_open_dump(&ring, bytes, size, NULL, &last_error)) || ring == NULL) return;
    zarr_ring_get_info(ring, &info);
    const zarr_ring_view_options options = {.chunk_rows = 64, .on_gap = count_gap, .gap_context = &lost};
    const bool opens = succeeded(zarr_store_open_ring(&view, ring, &options, NULL, &last_error));
    const bool drains =
        succeeded(zarr_ring_drain(ring, target, "", &(zarr_receiver_options){.chunk_rows = 64}, &drained, &last_error));
    if (is_true) {
        EXPECT(opens && drains && check_rows(view) + lost == info.next_row - info.first_row);
        EXPECT(check_rows(target) + drained.lost_rows == info.next_row && drained.lost_rows == lost + info.first_row);
    } else if (opens) {
        read_first_values(view);
    }
    zarr_store_close(view, NULL);
    zarr_ring_close(ring);
}

static void use_packets(const uint8_t *bytes, size_t size, zarr_store *target, bool is_true) {
    zarr_receiver *receiver;
    zarr_receiver_info info;
    EXPECT_OK(zarr_receiver_open(&receiver, target, "", &(zarr_receiver_options){.chunk_rows = 64}, &last_error));
    bool taken = succeeded(zarr_receiver_write(receiver, bytes + size / 3, size - size / 3, &last_error));
    taken &= succeeded(zarr_receiver_write(receiver, bytes, size, &last_error));
    taken &= succeeded(zarr_receiver_flush(receiver, &last_error));
    zarr_receiver_get_info(receiver, &info);
    if (is_true) EXPECT(taken && (info.identity == 0 || check_rows(target) + info.lost_rows == info.next_row));
    zarr_receiver_close(receiver);
}

void fuzz(const uint8_t *data, size_t size) {
    zarr_store *target;
    if (size < 2) return;
    if (packets_size == 0) make_good_inputs();
    const int kind = data[0] % KINDS;
    const size_t length = kind == DAMAGED_DUMP ? sizeof good_dump : kind == DAMAGED_PACKETS ? packets_size : size - 1;
    const uint8_t *source = kind == DAMAGED_DUMP ? good_dump : kind == DAMAGED_PACKETS ? good_packets : data + 1;
    uint8_t *bytes = memcpy(allocate(length), source, length);
    if (kind == FORGED_DUMP) forge_headers_and_records(bytes, length);
    else if (kind == FORGED_PACKETS) forge_packets(bytes, length);
    else damage(bytes, length, data + 1, size - 1);
    EXPECT_OK(zarr_store_open_memory(&target, NULL, &last_error));
    if (kind == DAMAGED_PACKETS || kind == FORGED_PACKETS) use_packets(bytes, length, target, kind == DAMAGED_PACKETS);
    else if (data[0] < 64) use_dump(bytes, length, target, kind == DAMAGED_DUMP);
    else use_cursors(bytes, length, kind == DAMAGED_DUMP);
    zarr_store_close(target, NULL);
    free(bytes);
}
