/* A weather station. It logs to the chip's own flash, and sends its rows over the serial line to
 *
 *     zarr ingest station.zarr --reply </dev/ttyACM0 >/dev/ttyACM0
 *
 * It may be reset at any moment, and the line may lose, double or damage anything. Build with a board, ZARR_NO_OS,
 * ZARR_TINY and ZARR_RING_NO_DATASETS; it needs no heap, and nothing of zarr.h's implementation. */
#define ZARR_RING_IMPLEMENTATION
#include "zarr_ring.h"

#include "board.h"

#include <stdio.h>
#include <string.h>

enum { ROWS_PER_UPLOAD = 40, PACKET_SIZE = 96, PACKETS_PER_REPLY = 16, REPLY_WAIT_MS = 300 };

typedef struct reading {
    uint32_t sample;
    uint32_t uptime;
    float pressure;
    int16_t temperature;
} reading;

static const zarr_variable variables[] = {
    {ZARR_MEMBER(reading, sample), .dtype = ZARR_UINT32},
    {ZARR_MEMBER(reading, uptime), .dtype = ZARR_UINT32, .units = "ms"},
    {ZARR_MEMBER(reading, pressure), .dtype = ZARR_FLOAT32, .units = "hPa"},
    {ZARR_MEMBER(reading, temperature), .dtype = ZARR_INT16, .units = "degC", .missing = "-32768",
     .attributes = "{\"scale_factor\":0.01}"},
};
static const zarr_dataset_desc declaration = {
    .variables = variables, .variable_count = sizeof variables / sizeof variables[0], .row_size = sizeof(reading)};

static zarr_ring ring;
static zarr_ring_cursor cursor;

static zarr_ring_info ring_info(void) {
    zarr_ring_info info;
    zarr_ring_get_info(&ring, &info);
    return info;
}

/* Stands in for a sensor, which fails now and then. */
static reading measure(uint32_t sample) {
    return (reading){sample, board_milliseconds(), (float)(990 + sample % 40),
                     (int16_t)(sample % 50 == 0 ? INT16_MIN : 2000 + (int)(sample % 300))};
}

/* Returns false if no intact reply comes in time. */
static bool await_reply(void) {
    uint8_t last[ZARR_RING_REPLY_SIZE] = {0};
    for (const uint32_t start = board_milliseconds(); board_milliseconds() - start < REPLY_WAIT_MS;) {
        const int byte = board_receive();
        if (byte < 0) continue;
        memmove(last, last + 1, sizeof last - 1);
        last[sizeof last - 1] = (uint8_t)byte;
        if (zarr_ring_take_reply(&cursor, last, sizeof last, NULL) == ZARR_OK) return true;
    }
    return false;
}

/* A reply moves the cursor to what is missing. Without one, it starts again behind the acknowledged rows. */
static void upload(void) {
    uint8_t packet[PACKET_SIZE];
    size_t size = 0;
    while (board_receive() >= 0) continue;
    for (int sent = 0; sent < PACKETS_PER_REPLY; sent++) {
        if (zarr_ring_next_packet(&cursor, packet, sizeof packet, &size, NULL) != ZARR_OK || size == 0) break;
        board_send(packet, size);
    }
    if (!await_reply()) zarr_ring_seek(&cursor, &ring, ring_info().acknowledged, NULL);
}

int main(void) {
    const zarr_ring_options options = {.refuse_when_full = true};
    board_start();
    zarr_status status = zarr_ring_mount(&ring, &board_flash, &declaration, &options, NULL);
    if (status == ZARR_ERR_NOT_FOUND)
        status = zarr_ring_format(&ring, &board_flash, &declaration, board_random(), &options, NULL);
    if (status != ZARR_OK) return status;
    zarr_ring_seek(&cursor, &ring, ring_info().acknowledged, NULL);
    for (;;) {
        const reading row = measure((uint32_t)ring_info().next_row);
        status = zarr_ring_append(&ring, &row, sizeof row, NULL);
        if (status == ZARR_OK) printf("logged %lu at %lu ms\n", (unsigned long)row.sample, (unsigned long)row.uptime);
        if (status != ZARR_OK || ring_info().next_row - ring_info().acknowledged >= ROWS_PER_UPLOAD) upload();
    }
}
